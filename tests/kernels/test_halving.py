import numpy as np
import pytest

from fastaeg.kernels.halving import halve
from fastaeg.reference import halving as twin


@pytest.mark.parametrize("length", [55, 56, 57, 200, 4150, 4151, 4153, 20001])
def test_equals_the_twin(rng, length):
    signal = rng.uniform(-1, 1, length).astype(np.float32)
    found, rest = halve(signal[:30], signal[30:])
    np.testing.assert_allclose(found, twin.halve(signal), atol=1e-6)
    np.testing.assert_array_equal(rest, signal[2 * len(found) :])


@pytest.mark.parametrize("length", [0, 1, 54])
def test_too_few_samples_wait(length):
    found, rest = halve(np.ones(length, np.float32))
    assert not len(found) and rest.tolist() == [1] * length
