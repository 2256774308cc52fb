"""scikit-learn's NMF, with the Itakura-Saito loss on fastaeg's kernels."""

import math
import time
import warnings
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context, decomposition
from sklearn.decomposition import non_negative_factorization as _sklearn_factorization
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from fastaeg.arrays import Array
from fastaeg.errors import InputError
from fastaeg.solvers import nmf
from fastaeg.solvers.validation import FLOATS, checked

__all__ = ["NMF", "non_negative_factorization"]


class NMF(decomposition.NMF):  # type: ignore[misc]
    """`sklearn.decomposition.NMF`, with its parameters, attributes and methods.

    `solver="mu", beta_loss="itakura-saito"` on dense input runs on fastaeg's kernels and accepts zeros.
    There, `accelerate=True` takes longer steps with momentum: it needs several times fewer iterations and
    never raises the objective, but finds other factors than scikit-learn. Other settings run
    scikit-learn's code. After a fit, `backend_` is "fastaeg" or "sklearn".
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **decomposition.NMF._parameter_constraints,
        "accelerate": ["boolean"],
    }

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        init: str | None = None,
        solver: str = "cd",
        beta_loss: str | float = "frobenius",
        tol: float = 1e-4,
        max_iter: int = 200,
        random_state: Any = None,
        alpha_W: float = 0.0,
        alpha_H: float | str = "same",
        l1_ratio: float = 0.0,
        verbose: int = 0,
        shuffle: bool = False,
        accelerate: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            init=init,
            solver=solver,
            beta_loss=beta_loss,
            tol=tol,
            max_iter=max_iter,
            random_state=random_state,
            alpha_W=alpha_W,
            alpha_H=alpha_H,
            l1_ratio=l1_ratio,
            verbose=verbose,
            shuffle=shuffle,
        )
        self.accelerate = accelerate

    def fit_transform(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Any:
        """Learn `components_` and return the activations. `W` and `H` are the start if `init="custom"`."""
        self._validate_params()
        if not self._on_kernels(X):
            activations = super().fit_transform(X, y, W=W, H=H)
            self.backend_ = "sklearn"
            return activations
        found = self._factorise(checked(self, X, reset=True), W, H, update_h=True)
        self.components_, self.n_components_, self.n_iter_ = found.h, len(found.h), found.iterations
        self.reconstruction_err_, self.backend_ = math.sqrt(2 * found.divergence), "fastaeg"
        return found.w

    def transform(self, X: Any) -> Any:
        """Return the activations of `components_` that explain `X`."""
        if not self._on_kernels(X):
            return super().transform(X)
        check_is_fitted(self)
        x = validate_data(self, X, dtype=FLOATS, reset=False, ensure_non_negative=True)
        return self._factorise(x, None, self.components_, update_h=False).w

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self._is_itakura_saito()
        return tags

    def _is_itakura_saito(self) -> bool:
        return self.solver == "mu" and self.beta_loss in ("itakura-saito", 0)

    def _on_kernels(self, X: Any) -> bool:
        supported = self._is_itakura_saito() and not issparse(X)
        if self.accelerate and not supported:
            raise InputError(
                "accelerate=True needs solver='mu', beta_loss='itakura-saito' and input that is not sparse."
            )
        if self._is_itakura_saito() and issparse(X) and X.nnz < math.prod(X.shape):
            raise InputError(
                "When beta_loss <= 0 and X contains zeros, the solver may diverge on sparse input. "
                "Pass X.toarray(), whose zeros are accepted."
            )
        return supported

    def _start(self, x: Array, w: Any, h: Any, update_h: bool) -> tuple[Array, Array]:
        if self.init == "custom" or not update_h:
            check_non_negative(x, "NMF (input X)")
            w, h = self._check_w_h(x, w, h, update_h)
            if (ranks := (w.shape[1], len(h)))[0] != ranks[1]:
                raise InputError(f"W has {ranks[0]} columns, but H has {ranks[1]} rows.")
            return np.asarray(w), np.asarray(h)
        # scikit-learn's NNDSVD has absolute thresholds, which erase the start of very small or large data.
        mean = abs(float(x.mean(dtype=np.float64)))
        power = nmf.safe_power(mean)
        with config_context(assume_finite=True), np.errstate(invalid="ignore"):
            start = self._check_w_h(np.ldexp(x, power) if power else x, w, h, update_h)
        # It divides 0 by 0 where silence leaves a singular vector empty.
        w, h = (np.ldexp(np.nan_to_num(part, nan=math.ldexp(mean, power)), -power // 2) for part in start)
        return w, h

    def _factorise(self, x: Array, w: Any, h: Any, *, update_h: bool) -> nmf.Factorisation:
        self._check_params(x)
        w, h = self._start(x, w, h, update_h)
        l1_w, l1_h, l2_w, l2_h = map(float, self._compute_regularization(x))
        # No activations can explain a feature that every component lacks; its cost would drown the rest.
        used = slice(None) if update_h or h.any(axis=0).all() else h.any(axis=0)
        began = time.perf_counter()

        def report(iteration: int, error: float | None = None) -> None:
            ending = "." if error is None else f", error: {error:f}"
            print(f"Epoch {iteration:02d} reached after {time.perf_counter() - began:.3f} seconds{ending}")

        found = nmf.factorise(
            x[:, used],
            w,
            h[:, used],
            max_iter=self.max_iter,
            tol=self.tol,
            penalties=(nmf.Penalty(l1_w, l2_w), nmf.Penalty(l1_h, l2_h)),
            update_h=update_h,
            accelerate=self.accelerate,
            report=report if self.verbose else None,
        )
        if self.verbose and (self.tol == 0 or found.iterations % 10):
            report(found.iterations)
        if found.iterations == self.max_iter and self.tol > 0:
            warnings.warn(
                f"Maximum number of iterations {self.max_iter} reached. Increase it to improve convergence.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return found if update_h else found._replace(h=h)


def non_negative_factorization(
    X: Any,
    W: Any = None,
    H: Any = None,
    n_components: int | str | None = "auto",
    *,
    init: str | None = None,
    update_H: bool = True,
    solver: str = "cd",
    beta_loss: str | float = "frobenius",
    tol: float = 1e-4,
    max_iter: int = 200,
    alpha_W: float = 0.0,
    alpha_H: float | str = "same",
    l1_ratio: float = 0.0,
    random_state: Any = None,
    verbose: int = 0,
    shuffle: bool = False,
    accelerate: bool = False,
) -> tuple[Any, Any, int]:
    """`sklearn.decomposition.non_negative_factorization`: return W, H and the number of iterations.

    See `NMF` for the settings that run on fastaeg's kernels, and for `accelerate`.
    """
    options: dict[str, Any] = {
        "init": init,
        "solver": solver,
        "beta_loss": beta_loss,
        "tol": tol,
        "max_iter": max_iter,
        "alpha_W": alpha_W,
        "alpha_H": alpha_H,
        "l1_ratio": l1_ratio,
        "random_state": random_state,
        "verbose": verbose,
        "shuffle": shuffle,
    }
    model = NMF(n_components, accelerate=accelerate, **options)
    model._validate_params()
    # scikit-learn words the error for an update_H that is not a boolean.
    if model._on_kernels(X) and isinstance(update_H, bool | np.bool_):
        return model._factorise(check_array(X, dtype=FLOATS), W, H, update_h=bool(update_H))[:3]
    w, h, iterations = _sklearn_factorization(X, W, H, n_components, update_H=update_H, **options)
    return w, h, iterations
