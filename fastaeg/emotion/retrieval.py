"""Finding clips by emotion, in an array of thetas."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastaeg.arrays import Array
from fastaeg.emotion.aeg import AEG, as_theta
from fastaeg.emotion.result import Emotion
from fastaeg.errors import InputError
from fastaeg.solvers import planar, ranking

_CHECKED_ROWS = 64


@dataclass(frozen=True, eq=False)
class Example:
    """A query for clips like the one with this theta, (K,)."""

    theta: ArrayLike


Query: TypeAlias = ArrayLike | Emotion | tuple[ArrayLike, ArrayLike] | Example


def search(
    theta: ArrayLike, aeg: AEG, query: Query, *, n: int = 10, method: str = "gaussian"
) -> tuple[Array, Array]:
    """Return the indices and scores of the `n` rows of `theta` that suit `query` best, best first.

    Args:
        theta: (clips, K). A float32 or float64 array is read in place.
        aeg: a general or a personal model.
        query: a point (valence, arousal); a Gaussian, as an `Emotion` or (mean, covariance); or an `Example`.
            A bare theta is an example too, unless K is 2: two numbers are always a point.
        method: "gaussian" scores a clip's predicted Gaussian, by the log-density of a point or else by minus
            the symmetric KL divergence. "folding_in" turns the query into a theta, and scores by cosine.

    >>> aeg = AEG().fit([[1, 0], [0, 1]], [[0.5, 0.5], [0.7, 0.3], [-0.6, -0.4]], [0, 0, 1])
    >>> search([[0.9, 0.1], [0.2, 0.8]], aeg, (-0.5, -0.5))[0].tolist()
    [1, 0]
    """
    if method not in ("gaussian", "folding_in"):
        raise InputError(f"method must be gaussian or folding_in, got {method!r}")
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"n must be a whole number, 1 or more; got {n!r}")
    if not isinstance(aeg, AEG):
        raise InputError(f"aeg must be an AEG, such as a model's aeg_; got {type(aeg).__name__}")
    components = aeg.components()
    count = components.shape[1]
    target, example = _read_query(query, components)
    if (
        isinstance(theta, np.ndarray)
        and theta.dtype in (np.float32, np.float64)
        and theta.shape[1:] == (count,)
    ):
        rows = theta
    else:
        rows = as_theta(theta, count)
    if not len(rows):
        return np.empty(0, np.intp), np.empty(0)
    if method == "gaussian":
        indices, scores = ranking.by_gaussian(rows, components, target, n)
    else:
        indices, scores = ranking.by_cosine(
            rows, ranking.fold_in(components, target) if example is None else example, n
        )
    # Checking every row would cost more than the search. The hits include any row that scored NaN.
    checked = np.concatenate([indices, np.arange(0, len(rows), -(-len(rows) // _CHECKED_ROWS))])
    try:
        as_theta(rows[checked])
    except InputError:
        as_theta(rows)  # raises again, with the row's number in the whole array
    return indices, scores


def _read_query(query: Query, components: Array) -> tuple[Array, Array | None]:
    """Return the query as a point, (2,), or a Gaussian, (5,); and its theta if it is an example."""
    count = components.shape[1]
    if isinstance(query, Emotion):
        query = ((query.valence, query.arousal), query.covariance)
    if isinstance(query, tuple | list) and len(query) == 2 and hasattr(query[1], "__len__"):
        return _gaussian(_point(query[0]), _numbers(query[1])), None
    values = _numbers(query.theta if isinstance(query, Example) else query)
    if not isinstance(query, Example) and (values.shape != (count,) or count == 2):
        return _point(values), None
    example = as_theta(values, count)
    if len(example) != 1:
        raise InputError(f"an example is one theta of shape ({count},), got {values.shape}")
    return planar.collapse(example, components)[:, 0], example[0]


def _numbers(values: object) -> Array:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the query must be made of numbers: {error}") from error


def _point(values: object) -> Array:
    point = _numbers(values)
    if point.shape != (2,) or not (abs(point) <= 1).all():
        raise InputError(f"the query needs a valence and an arousal in -1..1, got {point}")
    return point


def _gaussian(mean: Array, covariance: Array) -> Array:
    valid = (
        covariance.shape == (2, 2) and (abs(covariance) < 1e6).all() and np.allclose(covariance, covariance.T)
    )
    if not valid or np.linalg.eigvalsh(covariance)[0] <= max(1e-10, 1e-6 * covariance.max()):
        raise InputError(
            f"the query's covariance must be 2 x 2, symmetric, positive definite; got {covariance.tolist()}"
        )
    return planar.from_matrices(mean[None], covariance[None])[:, 0]
