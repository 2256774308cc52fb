import tracemalloc

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from fastaeg import AEG
from fastaeg.emotion.result import Emotion
from fastaeg.emotion.retrieval import Example, search
from fastaeg.errors import InputError

METHODS = ["gaussian", "folding_in"]
CORNERS = np.array([[0.6, 0.6], [-0.6, 0.6], [-0.6, -0.6], [0.6, -0.6]])


@pytest.fixture
def aeg(rng):
    return AEG().fit(np.eye(4), CORNERS.repeat(20, 0) + rng.normal(0, 0.1, (80, 2)), np.arange(80) // 20)


@pytest.fixture
def theta(rng):
    return rng.dirichlet(np.ones(4), 300)


def test_a_point_ranks_by_density(aeg, theta):
    expected = np.array(
        [multivariate_normal(*g).logpdf([0.3, -0.2]) for g in zip(*aeg.predict(theta), strict=True)]
    )
    indices, scores = search(theta, aeg, (0.3, -0.2), n=1000)
    assert indices.tolist() == np.argsort(-expected).tolist()
    assert scores == pytest.approx(expected[indices])


@pytest.mark.parametrize("method", METHODS)
def test_every_kind_of_query_finds_its_corner(aeg, method):
    spread = 0.02 * np.eye(2)
    for query in (CORNERS[2], (CORNERS[2], spread), Emotion(-0.6, -0.6, spread), [0, 0, 1, 0]):
        assert search(np.eye(4), aeg, query, method=method)[0][0] == 2


@pytest.mark.parametrize("method", METHODS)
def test_an_example_finds_itself_and_a_listener_changes_the_answer(aeg, theta, method):
    assert search(theta, aeg, Example(theta[17]), method=method)[0][0] == 17
    contrary = aeg.adapt(np.eye(4).repeat(10, 0), -CORNERS.repeat(10, 0))
    assert search(np.eye(4), contrary, CORNERS[0], method=method)[0][0] == 2


def test_two_numbers_are_a_point_even_when_k_is_two():
    aeg = AEG().fit(np.eye(2), [[-0.8, 0.8], [0.8, 0.1]])
    assert search(np.eye(2), aeg, [0.9, 0.1])[0][0] == 1
    assert search(np.eye(2), aeg, Example([0.9, 0.1]), method="folding_in")[0][0] == 0


@pytest.mark.parametrize("method", METHODS)
def test_a_large_float32_array_is_read_in_place(aeg, theta, method):
    large = np.tile(theta.astype(np.float32), (4000, 1))
    first = search(large[:300], aeg, (0.3, -0.2), method=method)[0][0]
    tracemalloc.start()
    indices, _ = search(large, aeg, (0.3, -0.2), n=200, method=method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert indices.tolist() == (first + 300 * np.arange(200)).tolist()
    assert peak < large.nbytes * 0.9


def test_no_clips_give_no_hits(aeg):
    assert not len(search(np.empty((0, 4), np.float32), aeg, (0, 0))[0])


@pytest.mark.parametrize("method", METHODS)
def test_a_nan_row_is_named(aeg, theta, method):
    theta[123, 1] = np.nan
    with pytest.raises(InputError, match="row 123"):
        search(theta, aeg, (0, 0), n=1, method=method)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"query": (5, 5)}, "-1..1"),
        ({"query": (np.nan, 0)}, "nan"),
        ({"query": "calm"}, "numbers"),
        ({"query": ((0, 0), np.zeros((2, 2)))}, "positive definite"),
        ({"query": Example([1, 0])}, "shape"),
        ({"n": 0}, "n must"),
        ({"method": "best"}, "method"),
        ({"theta": np.eye(3)}, "shape"),
        ({"theta": np.ones((9, 4))}, "sum to 1"),
    ],
)
def test_bad_input_is_named(aeg, theta, change, message):
    with pytest.raises(InputError, match=message):
        search(**{"theta": theta, "aeg": aeg, "query": (0, 0)} | change)
