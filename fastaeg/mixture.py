"""scikit-learn's GaussianMixture, with diagonal and spherical covariances on fastaeg's kernels."""

import inspect
import sys
import warnings
from collections.abc import Callable
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.random import RandomState
from sklearn import get_config, mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from fastaeg.arrays import Array
from fastaeg.errors import InputError
from fastaeg.signatures import weighted_if
from fastaeg.solvers import gmm, gmm_cache
from fastaeg.solvers.gmm import Parameters
from fastaeg.solvers.gmm_starts import STARTS
from fastaeg.solvers.moments import EMPTY_MASS, Moments
from fastaeg.solvers.rows import Rows, all_finite
from fastaeg.solvers.validation import FLOATS, checked, is_plain

__all__ = ["GaussianMixture"]

# scikit-learn 1.8 gave this method an array namespace.
_NAMESPACE = (
    {"xp": np} if "xp" in inspect.signature(mixture.GaussianMixture._check_parameters).parameters else {}
)
_UNSUPPORTED = "{} needs covariance_type='diag' or 'spherical', with array API dispatch off."


def _on_kernels(model: Any) -> bool:
    return model.covariance_type in ("diag", "spherical") and not get_config()["array_api_dispatch"]


def _can_fit_online(model: Any) -> bool:
    if not _on_kernels(model):
        raise AttributeError(_UNSUPPORTED.format("partial_fit"))
    return True


def _checked_weights(given: Any, rows: int) -> Array | None:
    if given is None:
        return None
    weights: Array = _check_sample_weight(
        given, np.empty((rows, 0)), dtype=np.float64, ensure_non_negative=True
    )
    if not weights.any():
        raise InputError("Sample weights must contain at least one non-zero number.")
    return weights


def _is_dask(X: Any) -> bool:
    return type(X) is not np.ndarray and isinstance(X, getattr(sys.modules.get("dask.array"), "Array", ()))


class GaussianMixture(mixture.GaussianMixture):  # type: ignore[misc]
    """`sklearn.mixture.GaussianMixture`, with its parameters, attributes and methods.

    `covariance_type="diag"` and `"spherical"` run on fastaeg's kernels, and add `sample_weight` and
    `partial_fit`. Other settings run scikit-learn's code. After a fit, `backend_` is "fastaeg" or
    "sklearn"; with the former, `weight_seen_` is the total weight of the rows learnt from.

    The kernels also learn from a Dask array, chunk by chunk. Predictions for one are lazy Dask arrays.
    """

    @weighted_if(_on_kernels)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit by EM. A row of weight w counts as w rows."""
        if _on_kernels(self):
            self._fit(*self._training_rows(X, sample_weight, reset=True))
        else:
            self.fit_predict(X, y, sample_weight)
        return self

    @weighted_if(_on_kernels)
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit by EM, and return each row's most probable component."""
        if _on_kernels(self):
            rows, weight = self._training_rows(X, sample_weight, reset=True)
            self._fit(rows, weight)
            if _is_dask(X):
                return self.predict(rows.x)
            return gmm.labels(rows.x, gmm_cache.packed(self, *self._arrays(rows.x), rows.x.dtype))
        if sample_weight is not None:
            raise InputError(_UNSUPPORTED.format("sample_weight"))
        if _is_dask(X):
            raise InputError(_UNSUPPORTED.format("Fitting a Dask array") + " Or pass X.compute().")
        labels = super().fit_predict(X, y)
        self.backend_ = "sklearn"
        return labels

    @available_if(_can_fit_online)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, forget: float = 0.0) -> Self:
        """Learn from one more batch by online EM. An unfitted model runs `fit` on it.

        The batch's moments under the present model join those of all earlier rows, whose weight first
        shrinks by the share `forget`. With 0 every row counts alike; with 1 this is an EM step on the batch.
        """
        if not 0 <= forget <= 1:
            raise InputError(f"forget must lie between 0 and 1; got {forget!r}.")
        if not hasattr(self, "means_"):
            return self.fit(X, y, sample_weight)
        if forget < 1 and not hasattr(self, "weight_seen_"):
            raise InputError(
                "This model was set by hand, so partial_fit cannot weigh it against the batch. "
                "Set weight_seen_ to the number of rows that it stands for."
            )
        rows, weight = self._training_rows(X, sample_weight, reset=False)
        now, seen = self._parameters(rows.x), getattr(self, "weight_seen_", 0.0) * (1 - forget)
        bound, batch = gmm.expect(rows, now, self.reg_covar)
        # Masses are in units of the batch's mean weight.
        mass = now.weights * (seen * len(rows) / weight)
        past = Moments(mass, now.means, np.maximum(now.variances - self.reg_covar, 0))
        dtype = np.result_type(np.asarray(self.means_), np.float32)
        self._store(self._maximise(past.merge(batch), dtype), seen + weight, dtype)
        self.converged_ = abs(bound - getattr(self, "lower_bound_", -np.inf)) < self.tol
        self.lower_bound_, self.lower_bounds_, self.n_iter_ = bound, [bound], 1
        return self

    def score_samples(self, X: Any) -> Any:
        """Return each row's log-density."""
        if _is_dask(X):
            return self._lazily("score_samples", X)
        return self._infer(gmm.scores, X) if _on_kernels(self) else super().score_samples(X)

    def predict_proba(self, X: Any) -> Any:
        """Return each row's posterior over the components."""
        if _is_dask(X):
            return self._lazily("predict_proba", X)
        return self._infer(gmm.posteriors, X) if _on_kernels(self) else super().predict_proba(X)

    def predict(self, X: Any) -> Any:
        """Return each row's most probable component."""
        if _is_dask(X):
            return self._lazily("predict", X)
        return self._infer(gmm.labels, X) if _on_kernels(self) else super().predict(X)

    def mean_posterior(self, X: Any) -> Any:
        """Return `predict_proba(X).mean(axis=0)`. On the kernels, that matrix is never formed."""
        if _is_dask(X):
            posteriors = self.predict_proba(X)
            return posteriors.mean(axis=0, dtype=np.float64).astype(posteriors.dtype).compute()
        if not _on_kernels(self):
            return self.predict_proba(X).mean(axis=0)
        return self._infer(
            lambda x, packed: (gmm.posterior_sum(x, packed) / len(x)).astype(packed.scale.dtype), X
        )

    def _lazily(self, method: str, X: Any) -> Any:
        from fastaeg.solvers.dask_rows import lazily

        check_is_fitted(self, "means_")
        return lazily(getattr(self, method), self._checked_dask(X, reset=False, least=1))

    def _checked_dask(self, X: Any, *, reset: bool, least: int) -> Any:
        """Check a Dask array's shape and dtype on a small stand-in, and return it as floats."""
        if np.isnan(X.shape).any():
            X.compute_chunk_sizes()
        like = np.zeros([min(size, least) for size in X.shape[:1]] + list(X.shape[1:]), X.dtype)
        return X.astype(validate_data(self, like, reset=reset, dtype=FLOATS, ensure_min_samples=least).dtype)

    def _infer(self, solver: Callable[[Array, Any], Array], X: Any) -> Array:
        if not hasattr(self, "means_"):
            check_is_fitted(self, "means_")
        if not is_plain(X) or hasattr(self, "feature_names_in_") or X.shape[1] != np.shape(self.means_)[1]:
            X = validate_data(self, X, reset=False, dtype=FLOATS, ensure_all_finite=False)
        weights, means, inverse_sds = self._arrays(X)
        x, dtype = np.asarray(X), np.result_type(X, means, inverse_sds)
        result = solver(x, gmm_cache.packed(self, weights, means, inverse_sds, dtype))
        # A row with NaN or infinity spoils its score and all its posteriors, which saves a pass over X.
        witness = x if solver is gmm.labels else result.reshape(len(result), -1)[:, :1]
        if not all_finite(witness):
            assert_all_finite(X, estimator_name=type(self).__name__, input_name="X")
        return result

    def _arrays(self, x: Array) -> tuple[Array, Array, Array]:
        """Weights, means and inverse SDs as they stand now: users set them by hand."""
        weights, means, roots = map(np.asarray, (self.weights_, self.means_, self.precisions_cholesky_))
        shape = (weights.size, x.shape[1])
        expected = shape[:1], shape, shape if self.covariance_type == "diag" else shape[:1]
        if (found := (weights.shape, means.shape, roots.shape)) != expected:
            raise InputError(
                f"X has {shape[1]} features, so with covariance_type={self.covariance_type!r} weights_, "
                f"means_ and precisions_cholesky_ should have the shapes {expected}, but have {found}."
            )
        return weights, means, roots.reshape(len(means), -1)

    def _parameters(self, x: Array) -> Parameters:
        """Where to resume: the attributes, in the solver's float64 unless they have been changed."""
        weights, means, roots = arrays = self._arrays(x)
        exact: Parameters | None = getattr(self, "_exact", None)
        if exact is not None:
            stored = exact.weights, exact.means, exact.variances**-0.5
            if all(np.array_equal(a.astype(b.dtype), b) for a, b in zip(stored, arrays, strict=True)):
                return exact
        return Parameters(weights.astype(float), means.astype(float), roots.astype(float) ** -2)

    def _store(self, parameters: Parameters, weight: float, dtype: np.dtype[Any]) -> None:
        weights, means, variances = self._exact = parameters
        variances = variances[:, 0] if self.covariance_type == "spherical" else variances
        self.weights_, self.means_ = weights.astype(dtype), means.astype(dtype)
        self.covariances_, self.precisions_ = variances.astype(dtype), (1 / variances).astype(dtype)
        self.precisions_cholesky_ = (variances**-0.5).astype(dtype)
        self.weight_seen_, self.backend_ = weight, "fastaeg"

    def _training_rows(self, X: Any, sample_weight: Any, *, reset: bool) -> tuple[Rows, float]:
        """Return the checked rows and their total weight."""
        self._validate_params()
        least = 2 if reset else 1
        if _is_dask(X):
            from fastaeg.solvers.dask_rows import DaskRows

            x = self._checked_dask(X, reset=reset, least=least)
            weights = _checked_weights(sample_weight, len(x))
            rows: Rows = (chunked := DaskRows(x, weights))
            assert_all_finite(chunked.unsound(), estimator_name=type(self).__name__, input_name="X")
        else:
            x = checked(self, X, reset=reset, least_rows=least)
            rows = Rows(x, weights := _checked_weights(sample_weight, len(x)))
        return rows, float(len(x) if weights is None else weights.sum())

    def _maximise(self, found: Moments, dtype: np.dtype[Any]) -> Parameters:
        parameters = gmm.maximise(found, self.reg_covar, spherical=self.covariance_type == "spherical")
        if not (sound := parameters.variances.min(axis=1) > np.finfo(dtype).tiny).all():
            raise InputError(
                "Fitting the mixture model failed because some components have ill-defined empirical "
                "covariance (for instance caused by singleton or collapsed samples). Try to decrease the "
                "number of components, increase reg_covar, or scale the input data. "
                f"The components are {np.flatnonzero(~sound).tolist()}."
            )
        return parameters

    def _start(self, rows: Rows, random_state: RandomState) -> Parameters:
        weights, means, precisions = self.weights_init, self.means_init, self.precisions_init
        if weights is None or means is None or precisions is None:
            found = STARTS[self.init_params](rows, self.n_components, random_state)
            weights = (found.mass + EMPTY_MASS) / len(rows) if weights is None else weights
            means = found.means if means is None else means
        if precisions is None:
            variances = self._maximise(found, rows.x.dtype).variances
        else:
            variances = 1 / np.asarray(precisions, float).reshape(self.n_components, -1)
        return Parameters(np.array(weights, float), np.array(means, float), variances)

    def _climb(
        self, rows: Rows, start: Parameters, bound: float
    ) -> tuple[float, list[float], bool, Parameters]:
        """Run EM from one start. Return the last bound, every bound, whether they settled, and the result."""
        bounds, converged, parameters = [], False, start
        steps = gmm.iterate(rows, start, lambda found: self._maximise(found, rows.x.dtype), self.reg_covar)
        for step in islice(steps, self.max_iter):
            change, (bound, parameters) = step[0] - bound, step
            bounds.append(bound)
            self._print_verbose_msg_iter_end(len(bounds), change)
            if converged := abs(change) < self.tol:
                break
        if bounds:
            self._print_verbose_msg_init_end(bound, converged)
        return bound, bounds, bool(converged), parameters

    def _fit(self, rows: Rows, weight: float) -> None:
        if len(rows) < self.n_components:
            raise InputError(
                "Expected n_samples >= n_components but got "
                f"n_components = {self.n_components}, n_samples = {len(rows)}"
            )
        self._check_parameters(rows.x, **_NAMESPACE)
        rows, random_state = rows.for_many_passes(), check_random_state(self.random_state)
        resume, best = self.warm_start and hasattr(self, "converged_"), None
        for attempt in range(1 if resume else self.n_init):
            self._print_verbose_msg_init_beg(attempt)
            start = self._parameters(rows.x) if resume else self._start(rows, random_state)
            run = self._climb(rows, start, self.lower_bound_ if resume else -np.inf)
            if best is None or run[0] > best[0] or best[0] == -np.inf:
                best = run
        assert best is not None
        self.lower_bound_, self.lower_bounds_, self.converged_, parameters = best
        self.n_iter_ = len(self.lower_bounds_)
        self._store(parameters, weight, rows.x.dtype)
        if self.n_iter_:
            self._warn_of_trouble(parameters)

    def _warn_of_trouble(self, parameters: Parameters) -> None:
        if not self.converged_:
            warnings.warn(
                "Best performing initialization did not converge. Try different init parameters, or "
                "increase max_iter, tol, or check for degenerate data.",
                ConvergenceWarning,
                stacklevel=4,
            )
        if (collapsed := parameters.variances.max(axis=1) <= self.reg_covar * (1 + 1e-9)).any():
            warnings.warn(
                f"Components {np.flatnonzero(collapsed).tolist()} collapsed: each holds one distinct row or "
                "none, so its variance is reg_covar. Use fewer components, or remove repeated rows.",
                ConvergenceWarning,
                stacklevel=4,
            )
