import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, sparse
from sklearn import decomposition
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from fastaeg.decomposition import NMF, non_negative_factorization

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)

IS = {"solver": "mu", "beta_loss": "itakura-saito", "random_state": 0}
both_ways = pytest.mark.parametrize("accelerate", [False, True])


def problem(rng, rows=60, columns=45, rank=4, dtype=np.float64):
    x = rng.random((rows, rank)) ** 3 @ rng.random((rank, columns)) ** 3 * rng.gamma(2, size=(rows, columns))
    return [(a + 0.01).astype(dtype) for a in (x, rng.random((rows, rank)), rng.random((rank, columns)))]


def fit(cls, x, w, h, **options):
    model = cls(len(h), **IS | {"init": "custom", "tol": 0, "max_iter": 20} | options)
    return model.fit_transform(x, W=w.copy(), H=h.copy()), model


def divergence(x, model):
    ratio = x.astype(float) / model
    return (ratio - np.log(ratio) - 1).sum()


@pytest.mark.parametrize("options", [{}, IS | {"accelerate": True}])
def test_check_estimator(options):
    check_estimator(NMF(**{"max_iter": 500} | options), on_skip=None)


def test_check_estimator_under_scikit_learns_slow_iteration():
    unconverged = [
        "check_transformer_general",
        "check_transformer_data_not_an_array",
        "check_methods_subset_invariance",
    ]
    reasons = dict.fromkeys(unconverged, "scikit-learn's stopping rule ends short of these tolerances.")
    check_estimator(NMF(**IS), expected_failed_checks=reasons, on_skip=None)


def test_signatures_mirror_scikit_learn():
    for ours in NMF, non_negative_factorization:
        found, expected = (
            [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]
            for function in (ours, getattr(decomposition, ours.__name__))
        )
        assert found[:-1] == expected


@pytest.mark.parametrize("penalty", [{}, {"alpha_W": 0.01, "l1_ratio": 0.3}, {"alpha_H": 0.02}])
@pytest.mark.parametrize("seed", range(6))
def test_matches_scikit_learn_from_the_same_start(seed, penalty):
    rng = np.random.default_rng(seed)
    x, w, h = problem(rng, *rng.integers(1, 150, 2), rng.integers(1, 20))
    x = [x, np.asfortranarray(x), x.repeat(2, axis=1)[:, ::2]][seed % 3] * 10.0**seed
    (ours, model), (theirs, rival) = (fit(cls, x, w, h, **penalty) for cls in (NMF, decomposition.NMF))
    assert model.backend_ == "fastaeg"
    assert_allclose(ours, theirs, 1e-8, 1e-12)
    assert_allclose(model.components_, rival.components_, 1e-8, 1e-12)
    assert model.reconstruction_err_ == pytest.approx(rival.reconstruction_err_, 1e-8)
    assert_allclose(model.transform(x[:7]), rival.transform(x[:7]), 1e-8, 1e-12)


@pytest.mark.parametrize("init", [None, "random", "nndsvdar"])
def test_starts_and_stops_as_scikit_learn_does(rng, init):
    x, options = problem(rng)[0], IS | {"n_components": 4, "init": init, "tol": 3e-3}
    ours = non_negative_factorization(x, **options)
    theirs = decomposition.non_negative_factorization(x, **options)
    assert ours[2] == theirs[2] < 200
    assert_allclose(ours[0] @ ours[1], theirs[0] @ theirs[1], 1e-7)


def test_float32_is_as_close_to_float64_as_scikit_learns(rng):
    arrays = problem(rng, 500, 900, 8, np.float32)
    exact = fit(decomposition.NMF, *(a.astype(float) for a in arrays))[0]
    ours, theirs = (fit(cls, *arrays)[0] for cls in (NMF, decomposition.NMF))
    assert ours.dtype == np.float32
    assert np.linalg.norm(ours - exact) <= np.linalg.norm(theirs - exact)


@both_ways
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1e-30, 1e-9, 1e9, 1e30])
def test_the_scale_of_the_data_does_not_matter(rng, scale, dtype, accelerate):
    x, w, h = problem(rng, dtype=dtype)
    plain, model = fit(NMF, x, w, h, accelerate=accelerate, max_iter=10)
    scaled, other = fit(NMF, x * scale, w * scale, h, accelerate=accelerate, max_iter=10)
    assert other.reconstruction_err_ == pytest.approx(model.reconstruction_err_, 1e-5)
    assert_allclose(scaled / scale, plain, 1e-3, 1e-5)
    default = NMF(4, tol=0, **IS).fit(x * scale)
    assert default.reconstruction_err_ < 1.05 * model.reconstruction_err_


@both_ways
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_silence_stays_silent(dtype, accelerate):
    audio = np.r_[np.zeros(8000), np.sin(0.3 * np.arange(8000))]
    x = signal.spectrogram(audio, window="hann")[2].astype(dtype)
    model = NMF(3, accelerate=accelerate, **IS)
    fitted = model.fit_transform(x) @ model.components_
    assert np.isfinite(model.reconstruction_err_)
    assert not fitted[:, :30].any()
    assert fitted[:, 40:].sum() == pytest.approx(x[:, 40:].sum(), 0.05)
    assert_allclose(model.transform(x + np.float32(1e-9) * (x == 0)), model.transform(x), 1e-2, 1e-6)
    assert not model.fit_transform(0 * x).any()


@both_ways
def test_scattered_zeros_do_not_wreck_the_rest_of_the_model(rng, accelerate):
    counts = rng.poisson(3, (300, 40)).astype(float)
    model = NMF(8, accelerate=accelerate, **IS)
    fitted = model.fit_transform(counts) @ model.components_
    assert fitted.max() < counts.max()
    assert abs(fitted - counts).mean() < abs(counts.mean() - counts).mean()


@both_ways
def test_subnormal_data_and_zeros_in_the_start(rng, accelerate):
    x, w, h = problem(rng, 10, 2, 2)
    x[0, 0], w[3], h[1] = 1e-323, 0, 0
    found, model = fit(NMF, x, w, h, accelerate=accelerate)
    assert np.isfinite(found).all() and np.isfinite(model.reconstruction_err_)
    assert not found[3].any() and not model.components_[1].any()


@pytest.mark.parametrize("alpha", [0, 0.05])
def test_acceleration_never_raises_the_objective(rng, alpha):
    x, w, h = problem(rng, 20, 15, 3)
    history = []
    for iterations in range(1, 80):
        found, model = fit(NMF, x, w, h, accelerate=True, max_iter=iterations, alpha_W=alpha)
        penalty = alpha / 2 * (15 * (found**2).sum() + 20 * (model.components_**2).sum())
        history.append(divergence(x, found @ model.components_) + penalty)
    assert np.diff(history).max() < 1e-10
    assert history[-1] < history[5]


def test_acceleration_needs_a_quarter_of_the_iterations(rng):
    x, w, h = problem(rng, 200, 300, 12, np.float32)
    slow, fast = (
        fit(decomposition.NMF, x, w, h, max_iter=200),
        fit(NMF, x, w, h, max_iter=50, accelerate=True),
    )
    assert fast[1].reconstruction_err_ < slow[1].reconstruction_err_


def test_other_settings_run_scikit_learn_and_refuse_acceleration(rng):
    x = problem(rng)[0]
    model = NMF(3, random_state=0)
    assert_array_equal(model.fit_transform(x), decomposition.NMF(3, random_state=0).fit_transform(x))
    assert model.backend_ == NMF(3, **IS).fit(sparse.csr_array(x)).backend_ == "sklearn"
    for data, options in (x, {}), (sparse.csr_array(x), IS):
        with pytest.raises(ValueError, match="accelerate=True needs"):
            non_negative_factorization(data, accelerate=True, **options)


@pytest.mark.parametrize("init", ["custom", None])
@pytest.mark.parametrize(
    ("value", "message"), [(-1, "Negative values"), (np.nan, "NaN"), (np.inf, "infinity")]
)
def test_bad_values(rng, init, value, message):
    x, w, h = problem(rng)
    x[5, 5] = value
    with pytest.raises(ValueError, match=message):
        NMF(4, init=init, **IS).fit(x, **({"W": w, "H": h} if init else {}))


def test_starts_of_different_ranks_are_refused(rng):
    x, w, h = problem(rng)
    with pytest.raises(ValueError, match="W has 3 columns, but H has 4 rows"):
        NMF(init="custom", **IS).fit(x, W=w[:, :3], H=h)


def test_pipeline_clone_and_pickle(rng):
    x = problem(rng)[0]
    pipeline = clone(make_pipeline(NMF(2, accelerate=True, **IS))).set_output(transform="pandas")
    assert list(pipeline.fit_transform(x).columns) == ["nmf0", "nmf1"]
    assert pickle.loads(pickle.dumps(pipeline)).transform(x).equals(pipeline.transform(x))
