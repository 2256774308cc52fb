"""The drop-ins beside scikit-learn at every kind of size, looking for any case that is slower."""

import time
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from sklearn import decomposition, mixture
from threadpoolctl import threadpool_limits

import fastaeg
from benchmarks import results
from fastaeg.decomposition import NMF
from fastaeg.mixture import GaussianMixture

ROWS, FEATURES, COMPONENTS = (1, 30, 1000, 30_000, 1_000_000), (1, 7, 70, 512), (1, 5, 100, 2048)
# Shapes on which scikit-learn needs more than about a second are left out; the tables above cover large work.
_MOST_WORK = 1.5e8

Call = Callable[[], object]


def speed_up(ours: Call, theirs: Call) -> float:
    """The ratio of the best times, taking turns so that both meet the same noise."""
    best, began, rounds = [np.inf, np.inf], time.perf_counter(), 0
    while rounds < 2 or time.perf_counter() - began < 0.02:
        for side, call in enumerate((ours, theirs)):
            start = time.perf_counter()
            call()
            best[side] = min(best[side], time.perf_counter() - start)
        rounds += 1
    return best[1] / best[0]


def mixtures() -> Iterator[tuple[str, str, float]]:
    rng = np.random.default_rng(0)
    for index, (n, d, k) in enumerate(product(ROWS, FEATURES, COMPONENTS)):
        if n * (k + 3) * (d + 10) > _MOST_WORK:
            continue
        for order, dtype in zip("CF", np.roll([np.float32, np.float64], index), strict=True):
            x, name = (
                np.asarray(rng.standard_normal((n, d), dtype), order=order),
                f"{n} x {d}, K = {k}, {order}, {dtype.__name__}",
            )
            means, kinds = rng.standard_normal((k, d), dtype), (GaussianMixture, mixture.GaussianMixture)
            models: list[Any] = [
                kind(k, covariance_type="diag", max_iter=2, tol=0, random_state=0) for kind in kinds
            ]
            if n >= max(2, 4 * k):
                yield "fit", name, speed_up(*(lambda model=model, x=x: model.fit(x) for model in models))
            for model in models:
                model.weights_, model.means_, model.n_features_in_ = np.full(k, 1 / k, dtype), means, d
                model.precisions_cholesky_ = np.ones_like(means)
            for method in ("predict_proba", "score_samples", "predict"):
                calls = [getattr(model, method) for model in models]
                yield method, name, speed_up(*(lambda call=call, x=x: call(x) for call in calls))


def factorisations() -> Iterator[tuple[str, str, float]]:
    rng = np.random.default_rng(0)
    for n, m, rank in product((1, 30, 1000, 30_000), (1, 7, 70, 1025), (1, 5, 100)):
        if n * m * (rank + 30) > _MOST_WORK:
            continue
        for order, dtype in (("C", np.float32), ("F", np.float64)):
            x = np.asarray(rng.uniform(0.1, 1, (n, m)), dtype, order=order)
            options = {"init": "random", "solver": "mu", "beta_loss": 0, "max_iter": 10, "tol": 0}
            models = [kind(rank, **options) for kind in (NMF, decomposition.NMF)]
            ratio = speed_up(*(lambda model=model, x=x: model.fit(x) for model in models))
            yield "NMF fit", f"{n} x {m}, rank {rank}, {order}, {dtype.__name__}", ratio


def main() -> None:
    warnings.simplefilter("ignore")
    # Taking turns would leave each side's idle threads spinning against the other's, so both get one.
    fastaeg.set_num_threads(1)
    with threadpool_limits(1):
        found, rows = [*mixtures(), *factorisations()], []
    for method in dict.fromkeys(method for method, _, _ in found):
        cases = sorted((ratio, name) for which, name, ratio in found if which == method)
        print(method, *(f"\n  {ratio:.2f} {name}" for ratio, name in cases if ratio < 1.05))
        ratios = [ratio for ratio, _ in cases]
        summary = {
            "shapes": len(cases),
            "slower": sum(ratio < 1 for ratio in ratios),
            "median": f"{np.median(ratios):.1f}x",
        }
        rows.append({"call": method, **summary, "worst": f"{cases[0][0]:.2f}x", "worst at": cases[0][1]})
    results.save("sweep", {"sizes": rows})


if __name__ == "__main__":
    main()
