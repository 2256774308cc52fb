"""The short-time Fourier transform at any sample rate: Hann windows of 64 ms that overlap by half."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from fastaeg.arrays import Array
from fastaeg.audio.separation.prior import BIN_HERTZ, BINS, FRAME_MULTIPLE
from fastaeg.kernels.buffers import round_up

# The prior loses nothing when its bins are this far off.
_TOLERANCE = 0.006
_CHUNK = 16  # frames that are windowed and transformed while they are in the cache


class Transform:
    def __init__(self, rate: int) -> None:
        exact = rate / BIN_HERTZ / 2
        near = range(int(exact * (1 - _TOLERANCE)) + 1, int(exact * (1 + _TOLERANCE)) + 1)
        quick = [hop for hop in near if fft.next_fast_len(hop) == hop]
        self.hop: int = min(quick or [round(exact)], key=lambda hop: abs(hop - exact))
        self.bins = max(self.hop + 1, BINS)
        self._window = (np.sin(np.pi * np.arange(2 * self.hop) / (2 * self.hop)) ** 2).astype(np.float32)
        self._dual = self._window / (self._window**2 + np.roll(self._window, self.hop) ** 2)

    def forward(self, samples: Array, gain: float = 1.0) -> Array:
        """Turn (n, channels) into complex64 (channels, frames, bins), padded with silent frames and bins."""
        (n, channels), hop = samples.shape, self.hop
        frames = round_up(-(-n // hop) + 1, FRAME_MULTIPLE)
        signal = np.zeros((channels, (frames + 1) * hop), np.float32)
        np.multiply(samples.T, gain, out=signal[:, hop : hop + n])
        windows = sliding_window_view(signal, 2 * hop, 1)[:, ::hop]
        spectra = np.zeros((channels, frames, self.bins), np.complex64)
        for t in range(0, frames, _CHUNK):
            spectra[:, t : t + _CHUNK, : hop + 1] = fft.rfft(windows[:, t : t + _CHUNK] * self._window)
        return spectra

    def inverse(self, spectra: Array, n: int, gain: float = 1.0) -> Array:
        """Return the first `n` samples, (n, channels)."""
        (channels, frames, _), hop = spectra.shape, self.hop
        signal, window = np.zeros((channels, frames + 1, hop), np.float32), self._dual * gain
        for t in range(0, frames, _CHUNK):
            pieces = fft.irfft(spectra[:, t : t + _CHUNK, : hop + 1])
            pieces *= window
            signal[:, t : t + _CHUNK] += pieces[..., :hop]
            signal[:, t + 1 : t + 1 + _CHUNK] += pieces[..., hop:]
        return signal.reshape(channels, -1)[:, hop : hop + n].T
