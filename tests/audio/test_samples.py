import numpy as np
import pytest

from fastaeg.audio.samples import as_rate, as_samples
from fastaeg.errors import AudioError


@pytest.mark.parametrize("dtype", ["i1", "u1", "<i2", ">i2", "u2", "i4", "u4"])
def test_integers_span_full_scale(dtype):
    limits = np.iinfo(dtype)
    samples = as_samples(np.array([limits.min, (limits.min + limits.max + 1) // 2, limits.max], dtype), "x")
    assert samples.dtype == np.float32
    np.testing.assert_allclose(samples[:, 0], [-1, 0, 1 - 2.0 ** (1 - limits.bits)], rtol=1e-7)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", "f8"])
def test_floats_keep_their_values(dtype):
    samples = as_samples(np.array([[0.5, -2]], dtype), "x")
    assert (samples.dtype, samples.tolist()) == (np.float32, [[0.5, -2]])


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        ([0.0, np.nan], "NaN"),
        ([0.0, -np.inf], "infinite"),
        ([0.0, -1e300], "over the limit"),
        (np.zeros((2, 1000)), "transpose"),
        (np.zeros((1000, 65)), "64 channels"),
        (np.zeros((4, 4, 4)), "shaped"),
        (np.zeros((4, 0)), "shaped"),
        (0.5, "shaped"),
        ([1, 2], "int64"),
        ([1j], "complex"),
        (None, "object"),
        ([[0.0], [0.0, 1.0]], "rectangular"),
    ],
)
def test_bad_arrays(array, cause):
    with pytest.raises(AudioError, match=f"the input.*{cause}"):
        as_samples(array, "the input")


@pytest.mark.parametrize("rate", [0, -8000, 44.1, 999, 768001, 8000.5, np.nan, np.inf, "8000", True, None])
def test_bad_rates(rate):
    with pytest.raises(AudioError, match="sample rate"):
        as_rate(rate, "x")


def test_good_rates():
    assert [as_rate(rate, "x") for rate in (1000, 8000.0, np.int32(768000))] == [1000, 8000, 768000]
