import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastaeg
from fastaeg.audio.descriptors import _block_tables, _window_tables
from fastaeg.kernels import block_features, descriptors
from fastaeg.reference import block_features as block_twin
from fastaeg.reference import descriptors as twin


@pytest.fixture(scope="module")
def music(examples):
    return fastaeg.load_audio(examples / "happy.ogg", sample_rate=22050)[0][: 100 * 1024]


@pytest.mark.parametrize("blocks", [1, 13, 100])
def test_block_features_equal_the_twin(music, blocks):
    signal, found = music[: blocks * 1024], np.zeros((blocks, block_features.COLUMNS), np.float32)
    block_features.block_features(np.pad(signal, (block_features.HISTORY, 0)), _block_tables(), found)
    # Rounding can make or unmake a faint peak.
    assert np.isclose(found, block_twin.block_features(signal), rtol=2e-3, atol=1e-3).mean() > 0.9995


def test_descriptors_equal_the_twin_whatever_the_scratch_held(music):
    rows = block_twin.block_features(music).astype(np.float32)
    for window in (rows[4:], rows[:9], rows[50:71], rows[:96]):
        found = np.full(descriptors.COLUMNS, np.nan, np.float32)
        descriptors.descriptors(window, _window_tables(), found)
        families = twin.families(window)
        parts = np.split(found, np.cumsum([len(values) for values in families.values()])[:-1])
        for part, (name, expected) in zip(parts, families.items(), strict=True):
            assert_allclose(part, expected, rtol=1e-3, atol=1e-4, err_msg=name)
