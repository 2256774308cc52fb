"""Keeping copies of one clip in one fold. Apart, each would give away the answer for the other."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastaeg.arrays import Array
from fastaeg.audio.steps import Steps
from fastaeg.emotion.ratings import Ratings, number_names

# Different clips may well agree in a table whose features all have fewer levels.
_TELLING_LEVELS = 10


def joined_groups(features: Sequence[Array], groups: Array) -> Array:
    """Return the clips' group numbers, with the groups that hold the same features made one."""
    joined, first = groups.copy(), dict[bytes, int]()
    for clip, values in enumerate(features):
        original = first.setdefault(hashlib.sha256(values.tobytes()).digest(), clip)
        if joined[original] != joined[clip]:
            joined[joined == joined[clip]] = joined[original]
    return joined


def with_copies_grouped(ratings: Ratings, clips: Sequence[Steps]) -> Ratings:
    if all(len(clip.rows) == 1 for clip in clips):
        table = np.concatenate([clip.rows for clip in clips])
        if all(len(np.unique(column)) < _TELLING_LEVELS for column in table.T):
            return ratings
    names, groups = number_names(ratings.groups or ratings.clips)
    joined = joined_groups([clip.rows for clip in clips], groups)
    return ratings if (joined == groups).all() else replace(ratings, groups=tuple(names[i] for i in joined))
