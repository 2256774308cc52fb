import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastaeg.kernels.convolution import convolve, layer


@pytest.mark.parametrize("outputs", [1, 16, 41])
@pytest.mark.parametrize(("taps", "dilation"), [((1, 1), (1, 1)), ((3, 3), (2, 1)), ((1, 3), (1, 12))])
def test_matches_a_direct_sum(rng, outputs, taps, dilation):
    x = rng.standard_normal((5, 16, 7), np.float32)
    weight, bias = rng.standard_normal((outputs, 7, *taps)), rng.standard_normal((16, outputs))
    padded = np.pad(x, [(d * (n // 2),) * 2 for n, d in zip(taps, dilation, strict=True)] + [(0, 0)])
    expected = bias + sum(
        padded[t * dilation[0] :, p * dilation[1] :][:5, :16] @ weight[:, :, t, p].T
        for t, p in np.ndindex(taps)
    )
    packed = layer(weight, bias, dilation)
    assert_allclose(convolve(x, packed), expected, atol=2e-5)
    assert_allclose(convolve(x, packed, relu=True), np.maximum(expected, 0), atol=2e-5)
