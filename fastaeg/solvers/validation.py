"""scikit-learn's checks of a data matrix, with a short cut for the arrays that need no conversion."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from fastaeg.arrays import Array
from fastaeg.solvers.rows import all_finite

FLOATS = [np.dtype(np.float64), np.dtype(np.float32)]


def is_plain(X: Any) -> bool:
    return type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size > 0 and X.dtype in FLOATS


def checked(estimator: Any, X: Any, *, reset: bool, least_rows: int = 1) -> Array:
    """Return `X` as finite floats. `reset` makes the estimator remember its features, instead of checking them."""
    is_clean = is_plain(X) and len(X) >= least_rows and all_finite(X)
    options = {} if is_clean else {"dtype": FLOATS, "ensure_min_samples": least_rows}
    return np.asarray(validate_data(estimator, X, reset=reset, skip_check_array=is_clean, **options))
