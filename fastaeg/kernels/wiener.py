"""The spatial half of the local Gaussian model. Spectra are complex64, (channels, frames, bins).

`share` (frames, bands) is the voice's part of the variance, and `band` gives each bin's band. A source's
image is its 2 x 2 covariance in each bin, as four rows: left, right, and the cross term's two parts.
"""

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.compiling import kernel
from fastaeg.kernels.voice_cues import energy


@kernel
def add_band_power(spectrum: Array, band: Array, power: Array) -> None:
    """Add the power of one channel to its bands."""
    for t in range(spectrum.shape[0]):
        for f in range(spectrum.shape[1]):
            power[t, band[f]] += energy(spectrum[t, f])


@kernel
def add_covariances(spectra: Array, share: Array, band: Array, images: Array) -> None:
    """Add to `images` (2, 4, bins) the outer products of the masked voice and of the masked accompaniment."""
    for t in range(spectra.shape[1]):
        for f in range(spectra.shape[2]):
            left, right, voice = spectra[0, t, f], spectra[1, t, f], share[t, band[f]]
            cross = left * right.conjugate()
            for source, mask in enumerate((voice, np.float32(1) - voice)):
                weight = mask * mask
                images[source, 0, f] += weight * energy(left)
                images[source, 1, f] += weight * energy(right)
                images[source, 2, f] += weight * cross.real
                images[source, 3, f] += weight * cross.imag


@kernel
def filter_stereo(spectra: Array, share: Array, band: Array, images: Array) -> None:
    """Replace `spectra` with the voice's posterior mean, v Rv (v Rv + a Ra)^-1 x. R is regular."""
    voice, backing, i = images[0], images[1], np.complex64(1j)
    for t in range(spectra.shape[1]):
        for f in range(spectra.shape[2]):
            v = share[t, band[f]]
            a = np.float32(1) - v
            own_left, own_right, own_cross = (
                v * voice[0, f],
                v * voice[1, f],
                v * (voice[2, f] + i * voice[3, f]),
            )
            all_left, all_right = own_left + a * backing[0, f], own_right + a * backing[1, f]
            all_cross = own_cross + a * (backing[2, f] + i * backing[3, f])
            scale = np.float32(1) / (all_left * all_right - energy(all_cross))
            left = (all_right * spectra[0, t, f] - all_cross * spectra[1, t, f]) * scale
            right = (all_left * spectra[1, t, f] - all_cross.conjugate() * spectra[0, t, f]) * scale
            spectra[0, t, f] = own_left * left + own_cross * right
            spectra[1, t, f] = own_cross.conjugate() * left + own_right * right


@kernel
def filter_mono(spectrum: Array, share: Array, band: Array) -> None:
    """Replace one channel with the voice's posterior mean."""
    for t in range(spectrum.shape[0]):
        for f in range(spectrum.shape[1]):
            spectrum[t, f] *= share[t, band[f]]
