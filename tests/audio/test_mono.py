import numpy as np
import pytest
import soxr

from fastaeg.audio.mono import MonoResampler
from fastaeg.errors import AudioError


def mix(blocks, rate_in=44100, rate_out=44100, highest_hz=np.inf):
    resampler = MonoResampler(rate_in, rate_out, highest_hz)
    return np.concatenate([*map(resampler.push, blocks), resampler.flush()])


@pytest.mark.parametrize("channels", [1, 2, 6])
@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_equals_the_resampled_mean(rng, channels, rate):
    samples = rng.uniform(-1, 1, (30001, channels))
    np.testing.assert_allclose(
        mix([samples], rate, 22050), soxr.resample(samples.mean(axis=1), rate, 22050), atol=5e-6
    )


@pytest.mark.parametrize("highest_hz", [8000, 8158, 9000])
@pytest.mark.parametrize("length", [30000, 30001])
def test_the_band_that_is_asked_for_is_true(highest_hz, length):
    def tone(hz, step=1):
        return np.sin(2 * np.pi * hz / 44100 * np.arange(0, length, step))

    for hz in np.linspace(20, highest_hz, 12):
        # The second tone would fold onto the first.
        found = mix([tone(hz) + tone(22050 - hz)], 44100, 22050, highest_hz)
        np.testing.assert_allclose(found[300:-300], tone(hz, 2)[300:-300], atol=1e-5)


@pytest.mark.parametrize("highest_hz", [8000, np.inf])
def test_samples_do_not_depend_on_block_size(rng, highest_hz):
    samples = rng.uniform(-1, 1, (60000, 2)).astype(np.float32)
    samples[10000:30000, 1] = -samples[10000:30000, 0]
    blocks = np.split(samples, [0, 1, 1, *np.sort(rng.integers(2, 60000, 200))])
    np.testing.assert_array_equal(
        mix(blocks, 44100, 22050, highest_hz), mix([samples], 44100, 22050, highest_hz)
    )


@pytest.mark.parametrize("gains", [[1, -1], [0.8, -1], [1, -1, 0, 0, 0, 0], [1, 1, -1, -1]])
@pytest.mark.parametrize("level", [1e-3, 1e5])
def test_inverted_channels_sound_like_upright_ones(rng, gains, level):
    voice = level * rng.uniform(-1, 1, (20000, 1))
    np.testing.assert_array_equal(mix([voice * gains]), mix([voice * np.abs(gains)]))


def test_polarity_is_followed_through_a_stream(rng):
    voice = rng.uniform(-1, 1, (3, 8192, 1)).astype(np.float32)
    np.testing.assert_array_equal(mix(voice * [[[1, 1]], [[1, -1]], [[1, 1]]]), voice.ravel())


def test_the_layout_may_change(rng):
    blocks = [rng.uniform(-1, 1, (5000, channels)) for channels in (2, 1, 6, 2)]
    np.testing.assert_allclose(mix(blocks), np.concatenate([b.mean(axis=1) for b in blocks]), atol=1e-6)


@pytest.mark.parametrize("channels", [1, 2])
def test_the_caller_may_reuse_its_buffer(channels):
    resampler, buffer = MonoResampler(8000, 8000), np.ones((100, channels), np.float32)
    first = resampler.push(buffer)
    buffer[:] = 0
    assert np.concatenate([first, resampler.flush()]).tolist() == [1] * 100


@pytest.mark.parametrize("highest_hz", [8000, np.inf])
def test_a_refused_block_or_an_ended_stream_leaves_no_trace(rng, highest_hz):
    samples, resampler = rng.uniform(-1, 1, (9000, 2)), MonoResampler(44100, 22050, highest_hz)
    for _ in range(2):
        first = resampler.push(samples)
        with pytest.raises(AudioError, match="NaN"):
            resampler.push([[np.nan, 0.0]])
        np.testing.assert_array_equal(
            np.concatenate([first, resampler.flush()]), mix([samples], 44100, 22050, highest_hz)
        )
