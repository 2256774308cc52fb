"""The local Gaussian model of one segment: from its samples to the voice's.

The model's bands are the prior's bins up to 8 kHz, and groups of bins above.
"""

from functools import lru_cache

import numpy as np

from fastaeg.arrays import Array
from fastaeg.audio.separation import prior
from fastaeg.audio.separation.prior import BIN_HERTZ, BINS
from fastaeg.audio.separation.transform import Transform
from fastaeg.kernels import wiener
from fastaeg.solvers.source_filter import NOISE, SourceFilter

_TREBLE_BANDS, _BUMPS = 64, 16
# The weight of the NMF's log-odds against the prior's, below and above 8 kHz.
_TRUST, _TREBLE_TRUST = 0.35, 0.5
# The share in these bins starts the bands above, and fades out around this frequency.
_SIBILANCE, _AIR_HERTZ = slice(352, 480), 16_000
_VALLEY = 0.01  # a comb between its harmonics
_DIFFUSE = 0.05  # added to the diagonal of each image, whose trace is 1
_DEAD, _OPPOSED = 1e-3, -0.8
_QUIETEST = 1e-30


class Separator:
    """What is fixed for a sample rate."""

    def __init__(self, rate: int) -> None:
        self.transform, self._prior = Transform(rate), prior.bundled()
        bins = np.arange(self.transform.bins)
        self.band = np.minimum(bins, BINS - 1).astype(np.uint32)
        if (treble := len(bins) - BINS) >= _TREBLE_BANDS:
            self.band[BINS:] = BINS + np.arange(treble) * _TREBLE_BANDS // treble
        self._sizes = np.bincount(self.band).astype(np.float32)
        hertz = np.bincount(self.band, bins) / self._sizes * BIN_HERTZ
        self._air = 1 / (1 + (hertz[BINS:] / _AIR_HERTZ) ** 4)
        self._trust = np.where(np.arange(len(hertz)) < BINS, _TRUST, _TREBLE_TRUST).astype(np.float32)

        # The last comb, and every comb's treble, is flat: noise.
        combs, harmonics = np.ones((prior.PITCHES + 1, len(hertz)), np.float32), prior.comb_bank() + _VALLEY
        combs[:-1, :BINS] = harmonics / harmonics.mean(1, keepdims=True)
        mels = np.log1p(hertz / 700)
        bumps = np.maximum(1 - np.abs(mels / mels[-1] * (_BUMPS - 1) - np.arange(_BUMPS)[:, None]), 0)
        self.bases = combs, bumps.astype(np.float32)
        self.nmf = SourceFilter(*self.bases)

    def voice(self, samples: Array, *, stereo_cues: bool = True) -> Array:
        """Return the voice in float32 `samples`, (n, channels)."""
        peak = max(float(samples.max()), -float(samples.min()))
        if peak < _QUIETEST:
            return np.zeros_like(samples)
        spectra = self.transform.forward(samples, 1 / peak)
        stereo = stereo_cues and len(spectra) == 2
        share = self.share(*self.evidence(spectra, stereo=stereo))
        if stereo:
            wiener.filter_stereo(spectra, share, self.band, self._images(spectra, share))
        else:
            for spectrum in spectra:
                wiener.filter_mono(spectrum, share, self.band)
        return self.transform.inverse(spectra, len(samples), peak)

    def power(self, spectra: Array) -> Array:
        """Return the mean power in each band, scaled to a mean of 1."""
        power = np.zeros((spectra.shape[1], len(self._sizes)), np.float32)
        for spectrum in spectra:
            wiener.add_band_power(spectrum, self.band, power)
        power /= self._sizes
        power /= power.mean()
        return power

    def evidence(self, spectra: Array, *, stereo: bool) -> tuple[Array, Array, Array]:
        """Return the power, and the share and the pitch that the prior expects."""
        heard, pitch = self._prior(prior.describe(*_audible_pair(spectra, stereo)))
        power = self.power(spectra)
        weights = power[:, _SIBILANCE] + NOISE
        sibilance = (heard[:, _SIBILANCE] * weights).sum(1) / weights.sum(1)
        return power, np.concatenate([heard, np.outer(sibilance, self._air)], 1, dtype=np.float32), pitch

    def share(self, power: Array, expected: Array, pitch: Array) -> Array:
        """Return the voice's part of the variance: a geometric blend of the NMF's and the prior's."""
        voice, backing = self.nmf.variances(power, expected, pitch)
        backing += NOISE
        odds = np.log(np.divide(voice, backing, out=voice), out=voice)
        np.subtract(1 + 1e-6, expected, out=backing)
        before = np.log(np.divide(expected, backing, out=backing), out=backing)
        odds -= before
        odds *= self._trust
        odds += before
        return prior.logistic(odds)

    def _images(self, spectra: Array, share: Array) -> Array:
        images = np.zeros((2, 4, spectra.shape[2]), np.float32)
        wiener.add_covariances(spectra, share, self.band, images)
        images /= images[:, :1] + images[:, 1:2] + _QUIETEST
        # The treble's share is the least sure, so the voice also keeps the place that it has below.
        images[0, :, BINS:] = (
            images[0, :, BINS:] + images[0, :, BINS // 8 : BINS].mean(1, keepdims=True)
        ) / 2
        images[:, :2] += _DIFFUSE
        return images


def _audible_pair(spectra: Array, stereo: bool) -> tuple[Array, Array]:
    """The prior's left and right. It never met a dead or an inverted channel, so it is shown neither."""
    if len(spectra) == 2:
        parts = spectra[:, :, :BINS].view(np.float32)
        left, right, cross = (
            float(np.einsum("tf,tf", parts[a], parts[b])) for a, b in ((0, 0), (1, 1), (0, 1))
        )
        if min(left, right) < _DEAD * max(left, right):
            spectra = spectra[:1] if left > right else spectra[1:]
        elif cross < _OPPOSED * (left * right) ** 0.5:
            spectra = np.stack([spectra[0], -spectra[1]])
    if stereo or len(spectra) == 1:
        return spectra[0], spectra[-1]
    downmix = spectra[:, :, :BINS].sum(0)
    return downmix, downmix


@lru_cache(maxsize=8)
def separator(rate: int) -> Separator:
    return Separator(rate)
