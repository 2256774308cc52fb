import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, mixture
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fastaeg import parallel
from fastaeg.mixture import GaussianMixture
from fastaeg.solvers import kmeans

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

STARTS = ["kmeans", "k-means++", "random", "random_from_data"]
ATTRIBUTES = ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"]
METHODS = ["predict", "predict_proba", "score_samples", "score", "bic", "aic"]


def blobs(rng, rows=600, features=5, count=3, spread=8.0):
    centres = spread * rng.standard_normal((count, features))
    return centres[rng.integers(count, size=rows)] + rng.standard_normal((rows, features))


def diag(count=3, **options):
    return GaussianMixture(count, **{"covariance_type": "diag", "random_state": 0} | options)


def start_at(x, count=3, kind="diag"):
    shape = x[:count].shape if kind == "diag" else count
    given = np.full(count, 1 / count, x.dtype), x[:count].copy(), np.ones(shape, x.dtype)
    names = ["weights_init", "means_init", "precisions_init"]
    return dict(zip(names, given, strict=True), covariance_type=kind, tol=0, max_iter=20)


def assert_same_model(ours, theirs, tolerance=1e-8):
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), tolerance, tolerance, strict=True)


@pytest.mark.parametrize("kind", ["diag", "spherical", "full"])
def test_check_estimator(kind):
    check_estimator(GaussianMixture(covariance_type=kind), on_skip=None)


@pytest.mark.parametrize("kind", ["diag", "spherical"])
@pytest.mark.parametrize("seed", range(8))
def test_matches_scikit_learn_from_the_same_start(kind, seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 10))
    x = np.asarray(blobs(rng, 900, rng.integers(1, 40), spread=1.0), order="CF"[seed % 2])
    ours, theirs = (
        cls(count, **start_at(x, count, kind)).fit(x) for cls in (GaussianMixture, mixture.GaussianMixture)
    )
    assert ours.backend_ == "fastaeg"
    assert_same_model(ours, theirs)
    assert_allclose(ours.lower_bounds_, theirs.lower_bounds_, 1e-10)
    for method in METHODS:
        assert_allclose(getattr(ours, method)(x), getattr(theirs, method)(x), 1e-8, 1e-8)
    assert_allclose(ours.mean_posterior(x), theirs.predict_proba(x).mean(axis=0), 1e-8)


@pytest.mark.parametrize("kind", ["diag", "spherical"])
@pytest.mark.parametrize("start", STARTS)
def test_the_same_seed_gives_the_same_fit(rng, kind, start):
    x, options = blobs(rng), {"covariance_type": kind, "init_params": start, "random_state": 3}
    ours, theirs = GaussianMixture(3, **options), mixture.GaussianMixture(3, **options)
    assert_array_equal(ours.fit_predict(x), theirs.fit_predict(x))
    assert_same_model(ours, theirs, 1e-7)
    assert_allclose(ours.lower_bounds_, theirs.lower_bounds_, 1e-5)


def test_reaches_the_same_likelihood_on_overlapping_clusters(rng):
    x = blobs(rng, 1000, 6, 8, spread=1.0).astype(np.float32)
    ours, theirs = (
        np.mean([cls(8, covariance_type="diag", random_state=seed).fit(x).score(x) for seed in range(20)])
        for cls in (GaussianMixture, mixture.GaussianMixture)
    )
    assert ours == pytest.approx(theirs, abs=2e-3)


@pytest.mark.parametrize("offset", [0, 30, 10_000])
def test_float32_is_as_close_to_float64_as_scikit_learns(rng, offset):
    x = (blobs(rng, 4000, 12, spread=1.0) + offset).astype(np.float32)
    exact, ours = diag(**start_at(x.astype(float))).fit(x.astype(float)), diag(**start_at(x)).fit(x)
    assert ours.covariances_.dtype == ours.predict_proba(x).dtype == np.float32
    assert_allclose(ours.covariances_, exact.covariances_, 1e-3)
    if offset < 100:
        theirs = mixture.GaussianMixture(3, **start_at(x)).fit(x)
        for name in ["means_", "covariances_"]:
            errors = [np.abs(getattr(model, name) - getattr(exact, name)).max() for model in (ours, theirs)]
            assert errors[0] <= errors[1]


def test_float32_variances_are_never_negative():
    model = diag(2, reg_covar=0.1).fit(np.float32([[9999], [0]]))
    assert_allclose(model.covariances_, 0.1)


def test_a_collapsed_component_is_named(rng):
    with pytest.warns(ConvergenceWarning, match=r"Components \[0, 1\] collapsed"):
        model = diag(2).fit(np.full((50, 3), 1e4, np.float32))
    assert_allclose(model.covariances_, 1e-6)
    x = np.vstack([rng.standard_normal((50, 2)), np.full((5, 2), 40.0)])
    with pytest.warns(ConvergenceWarning, match=r"Components \[1\] collapsed"):
        diag(2, means_init=[[0, 0], [40, 40]]).fit(x)


@pytest.mark.parametrize("kind", ["diag", "spherical"])
def test_weights_equal_repeated_rows(rng, kind):
    x, weights = blobs(rng, spread=1.0), rng.integers(4, size=600)
    model = diag(**start_at(x, kind=kind))
    assert_same_model(clone(model).fit(x, sample_weight=weights), model.fit(x.repeat(weights, axis=0)))


@pytest.mark.parametrize("start", STARTS)
def test_starts_ignore_rows_of_no_weight(rng, start):
    x, weights = np.vstack([blobs(rng) + 1000, blobs(rng, 60)]), np.repeat([0, 1], [600, 60])
    assert np.abs(diag(init_params=start, max_iter=0).fit(x, sample_weight=weights).means_).max() < 50


@pytest.mark.parametrize(
    ("weights", "message"),
    [(np.ones(356), r"356.*3"), ([1, -1, 1], "Negative"), ([1, np.nan, 1], "NaN"), ([0, 0, 0], "non-zero")],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        diag(1).fit(np.eye(3), sample_weight=weights)


def test_other_settings_run_scikit_learn_and_refuse_additions(rng):
    x, model = blobs(rng), GaussianMixture(3, random_state=0)
    assert model.get_params() == mixture.GaussianMixture(3, random_state=0).get_params()
    assert_same_model(model.fit(x), mixture.GaussianMixture(3, random_state=0).fit(x), 0)
    assert model.backend_ == "sklearn"
    assert_allclose(model.mean_posterior(x), model.predict_proba(x).mean(axis=0))
    assert not hasattr(model, "partial_fit")
    with pytest.raises(ValueError, match="sample_weight needs"):
        model.fit(x, sample_weight=np.ones(600))


@pytest.mark.parametrize("kind", ["diag", "spherical"])
def test_partial_fit_on_uneven_batches_equals_one_fit(rng, kind):
    x, weights, online = blobs(rng, 1000), rng.uniform(1, 5, 1000), diag(covariance_type=kind)
    for at in slice(200), slice(200, 201), slice(201, None):
        online = pickle.loads(pickle.dumps(online.partial_fit(x[at], sample_weight=weights[at])))
    whole = diag(covariance_type=kind, means_init=online.means_).fit(x, sample_weight=weights)
    assert_same_model(online, whole, 1e-6)
    assert online.weight_seen_ == pytest.approx(weights.sum())


def test_partial_fit_improves_on_overlapping_clusters_and_can_forget(rng):
    x, model = blobs(rng, 20_000, spread=1.0), diag()
    for batch in np.split(x, 100):
        model.partial_fit(batch, forget=0.1)
    assert model.score(x) > diag().fit(x).score(x) - 0.01
    step = pickle.loads(pickle.dumps(model)).set_params(warm_start=True, max_iter=1).fit(x)
    assert_same_model(model.partial_fit(x, forget=1), step)


@pytest.mark.parametrize("method", ["fit", "partial_fit", "mean_posterior", *METHODS])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 5])
def test_non_finite_rows_are_refused_wherever_they_lie(rng, method, dtype, count):
    x = blobs(rng, 70).astype(dtype)
    model = diag(count).fit(x)
    for value, word in (np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity"):
        for row in 0, 33, 69:
            bad = x.copy()
            bad[row, row % 5] = value
            with pytest.raises(ValueError, match=f"Input X contains {word}"):
                getattr(model, method)(bad)


def test_wrong_shapes_and_names(rng):
    x = blobs(rng)
    with pytest.raises(NotFittedError):
        diag().mean_posterior(x)
    model = diag(warm_start=True).fit(x)
    for bad, message in (x[:, :4], "expecting 5 features"), (x[0], "2D array"), (x[:0], "0 sample"):
        with pytest.raises(ValueError, match=message):
            model.predict(bad)
    with pytest.raises(ValueError, match="X has 4 features"):
        model.fit(x[:, :4])
    frame = pd.DataFrame(x, columns=list("abcde"))
    with pytest.raises(ValueError, match="feature names"):
        diag().fit(frame).predict(frame[list("edcba")])


def test_parameters_set_by_hand_take_effect(rng):
    x, ours, theirs = blobs(rng), diag(), mixture.GaussianMixture(3, covariance_type="diag")
    shared = {"weights_": np.full(3, 1 / 3), "means_": x[:3].copy(), "precisions_cholesky_": np.ones((3, 5))}
    vars(ours).update(shared)
    vars(theirs).update(shared)
    for array in shared.values():
        ours.score_samples(x)
        array[0] *= 0.5
        for rows in x, x.astype(int), x.tolist():
            assert_allclose(ours.score_samples(rows), theirs.score_samples(np.array(rows, float)))


def test_mixed_dtypes_are_computed_in_float64(rng):
    x = blobs(rng).astype(np.float32)
    model = diag().fit(x.astype(float))
    for method in model.predict_proba, model.score_samples, model.mean_posterior:
        assert_array_equal(method(x), method(x.astype(float)), strict=True)


def test_weights_can_be_routed(rng):
    x, weights = blobs(rng), rng.random(600)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(diag().set_fit_request(sample_weight=True)).fit(x, sample_weight=weights)
    assert_same_model(pipeline[0], diag().fit(x, sample_weight=weights))


def test_pipeline_search_and_pickle(rng):
    x, grid = blobs(rng), {"gaussianmixture__n_components": [1, 3]}
    search = GridSearchCV(make_pipeline(StandardScaler(), diag()), grid, cv=2).fit(x)
    assert search.best_params_ == {"gaussianmixture__n_components": 3}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(x), search.predict_proba(x))


def test_a_given_start_skips_k_means(rng, monkeypatch):
    monkeypatch.delattr(kmeans, "cluster")
    x = blobs(rng)
    assert diag(**start_at(x)).fit(x).n_iter_ == 20


@pytest.mark.parametrize("start", STARTS)
def test_a_memory_map_is_not_copied(rng, tmp_path, start):
    np.save(tmp_path / "x.npy", blobs(rng, 100_000, 64, 32).astype(np.float32))
    x, model = np.load(tmp_path / "x.npy", mmap_mode="r"), diag(32, init_params=start, max_iter=1)
    model.fit(x[:1000]).mean_posterior(x[:1000])
    tracemalloc.start()
    model.fit(x).mean_posterior(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 3


def fitted_means(x):
    return diag(8, max_iter=3).fit(x).means_


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_change_nothing(rng):
    x = blobs(rng, 30_000, 16, 8)
    try:
        parallel.set_num_threads(1)
        expected = fitted_means(x)
        parallel.set_num_threads(3)
        with ThreadPoolExecutor(2) as pool:
            results = list(pool.map(fitted_means, [x, x]))
        if "fork" in multiprocessing.get_all_start_methods():
            with multiprocessing.get_context("fork").Pool(1) as pool:
                results.append(pool.apply_async(fitted_means, [x]).get(60))
    finally:
        parallel.set_num_threads(None)
    for result in results:
        assert_array_equal(result, expected)


def test_partial_fit_does_not_wipe_a_model_that_was_set_by_hand(rng):
    model = GaussianMixture(2, covariance_type="diag")
    model.weights_, model.means_ = np.array([0.5, 0.5]), np.array([[-5.0], [5.0]])
    model.precisions_cholesky_ = np.ones((2, 1))
    with pytest.raises(ValueError, match="weight_seen_"):
        model.partial_fit([[5.0]])
    model.weight_seen_ = 8
    np.testing.assert_allclose(model.partial_fit([[5.0]]).weights_, [4 / 9, 5 / 9])
