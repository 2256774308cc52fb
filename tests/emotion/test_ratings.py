from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import halfnorm

from fastaeg.emotion.ratings import MOODS, Ratings, mood_of
from fastaeg.errors import InputError


@pytest.fixture
def mixed():
    return Ratings.concatenate(
        [
            Ratings.from_points(
                [[0.1, 0.2], [0.5, -1], [0.3, 0.8]], clips=["b", "a", "b"], listeners=[*"xyz"]
            ),
            Ratings.from_moments(
                [[0.2, 0.4], [0, 0]], [[0.1, 0.3], [0.2, 0]], counts=[6, 2], clips=["c", "b"]
            ),
            Ratings.from_quadrants(["Q2"], clips=["d"]),
        ]
    )


def test_moods_are_quadrants_and_zero_is_positive():
    signs = Ratings.from_quadrants(["Q1", " q2", "SAD", "calm"]).values
    assert_array_equal(signs, [[1, 1], [-1, 1], [-1, -1], [1, -1]])
    assert tuple(mood_of(*pair) for pair in signs) == MOODS
    assert [mood_of(0, 0), mood_of(-1, 0), mood_of(0, -1)] == ["happy", "anger", "calm"]


def test_concatenate_merges_clips_by_name(mixed):
    assert (len(mixed), mixed.n_clips, mixed.clips) == (6, 4, ("b", "a", "c", "d"))
    assert_array_equal(mixed.clip_index, [0, 1, 0, 2, 0, 3])
    assert_array_equal(mixed.counts, [1, 1, 1, 6, 2, 10])
    assert mixed.listeners == ("x", "y", "z", "", "", "")


def test_points_are_sorted_and_have_the_clip_moments(mixed):
    points, weights, index = mixed.points()
    assert_array_equal(index, [0] * 6 + [1] + [2] * 4 + [3] * 4)
    assert_allclose(np.bincount(index, weights), [4, 1, 6, 10])
    means, covariances = mixed.clip_moments()
    for clip in range(4):
        x, w = points[index == clip], weights[index == clip]
        assert_allclose(means[clip], np.average(x, axis=0, weights=w))
        assert_allclose(covariances[clip], np.cov(x.T, aweights=w, bias=True), atol=1e-15)
    assert_allclose(covariances[2], np.diag([0.01, 0.09]), atol=1e-15)
    assert_allclose(means[3], np.array([-1, 1]) * halfnorm(scale=0.5).mean())
    assert_allclose(covariances[3], np.eye(2) * halfnorm(scale=0.5).var())


def test_take_clips_lines_up_with_the_indices(mixed):
    taken = replace(mixed, groups=tuple("1234"), origins=tuple("pqrs")).take_clips([2, 0])
    assert (taken.clips, taken.groups, taken.origins) == (("c", "b"), ("3", "1"), ("r", "p"))
    assert taken.listeners == ("x", "z", "", "")
    assert_allclose(taken.clip_moments()[0], mixed.clip_moments()[0][[2, 0]])
    with pytest.raises(InputError, match="only once"):
        mixed.take_clips([1, 1])


def test_take_rows_keeps_the_clip_list(mixed):
    taken = mixed.take_rows(mixed.counts == 1)
    assert taken.clips == mixed.clips
    assert_array_equal(np.isnan(taken.clip_moments()[0][:, 0]), [False, False, True, True])
    assert mixed.take_rows([]).points()[0].shape == (0, 2)


def test_a_given_clip_index_is_kept_and_values_are_copied():
    values = np.zeros((2, 2))
    ratings = Ratings.from_points(values, [2, 0])
    values += 1
    assert ratings.clips == ("0", "1", "2")
    assert_array_equal(ratings.clip_index, [2, 0])
    assert not ratings.values.any()


def test_groups_must_agree_and_cover_every_clip():
    a, b = (Ratings.from_points([[0, 0]], clips=[name]) for name in "ab")
    assert Ratings.concatenate([a, replace(a, groups=("g",))]).groups == ("g",)
    with pytest.raises(InputError, match="two groups"):
        Ratings.concatenate([replace(a, groups=("g",)), replace(a, groups=("h",))])
    with pytest.raises(InputError, match="'b' has no group"):
        Ratings.concatenate([replace(a, groups=("g",)), b])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Ratings.from_points([[0, 0], [0, 5]]), "row 1"),
        (lambda: Ratings.from_points([[np.nan, 0]]), "row 0"),
        (lambda: Ratings.from_points([0, 0]), "shape"),
        (lambda: Ratings.from_points([["a", 0]]), "numbers"),
        (lambda: Ratings.from_points([[0, 0]], [0, 0]), "each of the 1 ratings"),
        (lambda: Ratings.from_points([[0, 0]], [-1]), "row 0"),
        (lambda: Ratings.from_points([[0, 0]], [10**12]), "row 0"),
        (lambda: Ratings.from_points([[0, 0]], [0.5]), "integers"),
        (lambda: Ratings.from_points([[0, 0]], [1], clips=["a"]), "row 0"),
        (lambda: Ratings.from_points([[0, 0]], [1], clips=["a", "a"]), "must differ"),
        (lambda: Ratings.from_points([[0, 0]], listeners=["a", "b"]), "listeners"),
        (lambda: Ratings.from_moments([[0, 0]], [[0, -0.1]]), "sds.*row 0"),
        (lambda: Ratings.from_moments([[0, 0]], [[0, 0]], counts=0), "counts.*row 0"),
        (lambda: Ratings.from_moments([[0, 0]], [[0, 0]] * 2), "as many"),
        (lambda: Ratings.from_quadrants(["sad", "sad", "blue"]), "row 2 is 'blue'"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(InputError, match=message):
        build()
