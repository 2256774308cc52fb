import numpy as np
import pytest

from fastaeg.emotion.labels import Labelling
from fastaeg.errors import InputError


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_share_out_every_class(seed):
    rng = np.random.default_rng(seed)
    labels, groups = rng.choice(3, 200, p=[0.8, 0.1, 0.1]), rng.integers(80, size=200)
    fold = Labelling.of(labels, groups, 200).folds(5, seed)
    assert all(len(set(fold[groups == group])) == 1 for group in set(groups))
    assert all(set(fold[labels == label]) == set(range(5)) for label in range(3))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b"], "3 songs but 2 labels"),
        ("abc", "must be a list"),
        (["a", None, "b"], r"labels\[1\]"),
        (["a", np.nan, "b"], r"labels\[1\]"),
        (["a", ["b", "c"], "b"], r"labels\[1\]"),
        (["a", 1, "b"], "int and str"),
        ([0.5, 0.25, 1.0], "float"),
        (["a", "a", "a"], "two classes"),
    ],
)
def test_bad_labels_are_explained(labels, message):
    with pytest.raises(InputError, match=message):
        Labelling.of(labels, None, 3)


def test_a_class_of_one_artist_is_named():
    with pytest.raises(InputError, match=r"3 groups of songs .* 'b' has 1"):
        Labelling.of(list("aaabbb"), list("uvwxxx"), 6).require(3, "training")


def test_copies_join_their_groups():
    labelling = Labelling.of(["x", "y", "x", "y", "x"], ["a", "b", "c", "c", "d"], 5)
    songs = [np.full((1, 3), value) for value in (0.1, 0.2, 0.1, 0.3, 0.4)]
    assert labelling.with_copies_grouped(songs).groups.tolist() == [0, 1, 0, 0, 3]
