"""Ranking clips by emotion, and measuring a ranking. Gaussians are (5, n), as in `solvers.planar`."""

from collections.abc import Callable

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels import gaussians, ranking
from fastaeg.kernels.blocks import contiguous
from fastaeg.parallel import row_blocks, spread

# A block's Gaussians and scores stay in the cache, so only theta is ever read from memory.
_MOST_ROWS = 1 << 15
_FOLDING_STEPS = 3
_AXIS = np.linspace(-0.9, 0.9, 10)
_GRID = np.array(np.meshgrid(_AXIS, _AXIS)).reshape(2, -1).T.copy()


def _top(theta: Array, score: Callable[[Array], Array], n: int) -> tuple[Array, Array]:
    """Return the indices and scores of the best rows. A NaN score comes first, so that it is noticed."""

    def one(at: slice) -> tuple[Array, Array]:
        scores = score(contiguous(theta[at]))
        kept = ranking.best(scores, n)
        return kept + at.start, scores[kept]

    blocks = row_blocks(len(theta), 16 * theta.shape[1], most=max(2 * len(theta) // _MOST_ROWS, 8))
    indices, scores = map(np.concatenate, zip(*spread(one, blocks), strict=True))
    order = np.lexsort((indices, -scores, ~np.isnan(scores)))[:n]
    return indices[order], scores[order].astype(np.float64)


def by_gaussian(theta: Array, components: Array, query: Array, n: int) -> tuple[Array, Array]:
    """Rank the rows' collapsed Gaussians by `kernels.ranking.closeness` to `query`."""
    wanted = query.astype(theta.dtype)

    def score(rows: Array) -> Array:
        collapsed = np.empty((5, len(rows)), rows.dtype)
        gaussians.collapse(rows, components, collapsed)
        return ranking.closeness(collapsed, wanted)

    return _top(theta, score, n)


def by_cosine(theta: Array, example: Array, n: int) -> tuple[Array, Array]:
    """Rank the rows by their cosine with `example`."""
    direction = (example / np.linalg.norm(example)).astype(theta.dtype)
    return _top(theta, lambda rows: ranking.cosines(rows, direction), n)


def fold_in(components: Array, query: Array) -> Array:
    """Return the theta of an imagined clip that sounds like `query`."""
    logs = _FOLDING_STEPS * ranking.closeness(components, query)
    weights = np.exp(logs - logs.max())
    return np.asarray(weights / weights.sum())


def ndcg(truth: Array, predicted: Array, cutoff: int = 10, queries: Array = _GRID) -> float:
    """Return the mean NDCG of the first `cutoff` clips, when `queries` rank them by `predicted`.

    `queries` are points, (q, 2), by default a 10 x 10 grid over the plane, or Gaussians, (q, 5). A clip's
    relevance is the exponential of its true Gaussian's closeness, and rank i > 1 is discounted by log2(i).
    Clips that tie share their relevance, so that the order of the clips does not matter.
    """
    truth, predicted, queries = (np.ascontiguousarray(x, np.float64) for x in (truth, predicted, queries))
    discounts = 1 / np.log2(np.arange(1, min(cutoff, truth.shape[1]) + 1).clip(2))
    true, scores = (np.array([ranking.closeness(g, query) for query in queries]) for g in (truth, predicted))
    relevance = np.exp(true - true.max(axis=1, keepdims=True))
    order = np.argsort(-scores, axis=1)
    tie = (
        np.cumsum(np.diff(np.take_along_axis(scores, order, 1), prepend=np.inf) != 0).reshape(order.shape) - 1
    )
    shared = np.bincount(tie.ravel(), np.take_along_axis(relevance, order, 1).ravel()) / np.bincount(
        tie.ravel()
    )
    ideal = -np.sort(-relevance, axis=1)[:, : len(discounts)]
    return float(np.mean(shared[tie[:, : len(discounts)]] @ discounts / (ideal @ discounts)))
