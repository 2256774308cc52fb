import dask
import dask.array as da
import numpy as np
import pytest
from numpy.random import RandomState
from numpy.testing import assert_allclose, assert_array_equal

from fastaeg.mixture import GaussianMixture
from fastaeg.solvers import kmeans
from fastaeg.solvers.dask_rows import DaskRows
from fastaeg.solvers.rows import Rows

CHUNKS = ((700, 1, 0, 299, 500), (2, 3))


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def x(rng):
    return rng.normal(size=(1500, 5)) + 3 * rng.normal(size=(4, 5))[rng.integers(4, size=1500)]


def mixture(**settings):
    return GaussianMixture(4, **{"covariance_type": "diag", "random_state": 0} | settings)


def assert_same_fit(found, expected, tolerance=1e-9):
    assert (found.n_iter_, found.n_features_in_) == (expected.n_iter_, expected.n_features_in_)
    assert found.means_.dtype == expected.means_.dtype
    for name in ("weights_", "means_", "covariances_", "lower_bound_", "weight_seen_"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("start", ["kmeans", "k-means++", "random", "random_from_data"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_fit_equals_the_local_one(x, rng, start, dtype, tolerance, weighted):
    x, weights = x.astype(dtype), rng.integers(4, size=len(x)) if weighted else None
    found = mixture(init_params=start, n_init=2).fit(da.from_array(x, CHUNKS), sample_weight=weights)
    assert_same_fit(found, mixture(init_params=start, n_init=2).fit(x, sample_weight=weights), tolerance)


def test_integers_unknown_chunk_sizes_and_dask_weights(x, rng):
    x, weights = (10 * x).astype(int), rng.uniform(size=(x[:, 0] >= 0).sum())
    x[:, 0] = np.where(np.arange(len(x)) < len(weights), abs(x[:, 0]), -1)
    chunked = da.from_array(x, 400)
    found = mixture(covariance_type="spherical").fit(
        chunked[chunked[:, 0] >= 0], sample_weight=da.from_array(weights, 123)
    )
    assert_same_fit(found, mixture(covariance_type="spherical").fit(x[x[:, 0] >= 0], sample_weight=weights))


def test_online_em(x):
    chunked = da.from_array(x, 400)
    found = mixture().partial_fit(chunked[:900]).partial_fit(chunked[900:])
    assert_same_fit(found, mixture().partial_fit(x[:900]).partial_fit(x[900:]))


def test_empty_clusters_start_again_at_the_same_rows():
    x = np.repeat(np.eye(3), 20, axis=0)
    rows = DaskRows(da.from_array(x, 25))
    centres, labels = kmeans.cluster(rows, 4, RandomState(0))
    expected = kmeans.cluster(Rows(x), 4, RandomState(0))
    assert_allclose(centres, expected[0], atol=1e-12)
    assert_array_equal(rows.gather(labels), expected[1])


def test_the_array_is_never_gathered(x, monkeypatch):
    sizes, compute = [], da.Array.compute

    def watched(array, **options):
        sizes.append(len(array))
        return compute(array, **options)

    monkeypatch.setattr(da.Array, "compute", watched)
    mixture().fit(da.from_array(x, CHUNKS))
    assert 0 < max(sizes) <= 4


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_predictions_are_lazy_and_keep_the_model_as_it_was(x, kind):
    model, chunked = mixture(covariance_type=kind).fit(x), da.from_array(x, CHUNKS)
    for name in ("score", "bic", "aic", "mean_posterior"):
        assert_allclose(getattr(model, name)(chunked), getattr(model, name)(x))
    methods = model.predict, model.predict_proba, model.score_samples
    pairs = [(method(chunked), method(x)) for method in methods]
    model.means_ += 1
    for lazy, expected in pairs:
        assert (type(lazy), lazy.shape, lazy.dtype) == (da.Array, expected.shape, expected.dtype)
        assert_allclose(lazy.compute(), expected, atol=1e-12)


def test_fit_predict(x):
    assert_array_equal(mixture().fit_predict(da.from_array(x, CHUNKS)).compute(), mixture().fit_predict(x))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: np.where(x == x[1200, 3], np.nan, x),
        lambda x: np.where(x == x[700, 0], np.inf, x),
        lambda x: x[:1],
        lambda x: x[:3],
        lambda x: x[:, :0],
        lambda x: x[:, :, None],
    ],
)
def test_bad_input_gets_the_local_error(x, spoil):
    with pytest.raises(ValueError) as local:
        mixture().fit(spoil(x))
    with pytest.raises(ValueError) as chunked:
        mixture().fit(da.from_array(spoil(x), 400))
    assert str(chunked.value).replace("(2, 0)", "(1500, 0)") == str(local.value)


def test_full_covariances_are_refused_rather_than_gathered(x):
    with pytest.raises(ValueError, match="Dask array needs covariance_type='diag'"):
        GaussianMixture(4).fit(da.from_array(x, 400))
