"""Studio effects on 16 kHz audio. Pitch is a MIDI number for every sample, 0 where unvoiced."""

import numpy as np
import soxr
import torch
from scipy import fft, ndimage, signal

from fastaeg.arrays import Array

RATE = 16_000


def wander(rng: np.random.Generator, length: int, hertz: float) -> Array:
    """A random curve of about unit size that turns `hertz` times a second."""
    knots = rng.standard_normal(int(length * hertz / RATE) + 2)
    return np.interp(np.arange(length) * (hertz / RATE), np.arange(len(knots)), knots).astype(np.float32)


def resample(audio: Array, semitones: float) -> Array:
    """Transpose as a tape does: tempo and formants move too. Time is the first axis."""
    return soxr.resample(audio, RATE * 2 ** (semitones / 12), RATE, quality="MQ")


def follow(pitch: Array, length: int, semitones: Array | float = 0.0) -> Array:
    """The pitch track of audio that was stretched evenly to `length` samples and transposed."""
    moved = pitch[np.arange(length) * len(pitch) // length]
    return np.where(moved > 0, moved + semitones, 0).astype(np.float32)


def stretch(voice: Array, length: int) -> Array:
    """Change the duration and keep the pitch, by waveform-similarity overlap-add."""
    hop, reach = 192, 104  # The search spans one period of the lowest voice.
    window = signal.get_window("hann", 2 * hop).astype(np.float32)
    padded = np.pad(voice, (hop + reach, 4 * hop + 2 * reach))
    out = np.zeros(length + 3 * hop, np.float32)
    start = reach - hop
    for at in range(0, length + hop, hop):
        low = min(at * len(voice) // length, len(voice))
        sequel = padded[start + hop : start + 3 * hop]
        start = low + int(np.correlate(padded[low : low + 2 * (hop + reach)], sequel).argmax())
        out[at : at + 2 * hop] += window * padded[start : start + 2 * hop]
    return out[hop : hop + length]


def move_formants(voice: Array, semitones: float) -> Array:
    """Slide the cepstral envelope along the frequency axis under the harmonics."""
    size, order = 512, 26
    window = torch.hann_window(size)
    spectrum = torch.stft(torch.from_numpy(voice), size, size // 2, window=window, return_complex=True)
    magnitude = spectrum.abs()
    level = (magnitude + 3e-3 * magnitude.amax(0) + 1e-9).log()
    angle = torch.linspace(0, torch.pi, size // 2 + 1)[:, None]
    here = torch.cos(angle * torch.arange(order))
    there = torch.cos((angle / 2 ** (semitones / 12)).clamp(max=torch.pi) * torch.arange(order))
    gain = ((there - here) @ (here.T @ level) * (4 / size)).clamp(-2.5, 2.5).exp()
    return torch.istft(spectrum * gain, size, size // 2, window=window, length=len(voice)).numpy()


def transpose(voice: Array, semitones: float, formant: float, length: int) -> Array:
    """Set pitch, formants (both in semitones) and duration independently."""
    voice = move_formants(voice, formant - semitones)
    voice = resample(stretch(voice, round(length * 2 ** (semitones / 12))), semitones)
    return np.pad(voice[:length], (0, max(length - len(voice), 0)))


def read_at(voice: Array, positions: Array) -> Array:
    """The signal at fractional sample positions. Oversampling keeps the treble."""
    fine = soxr.resample(voice, RATE, 4 * RATE, quality="LQ")
    return np.interp(4 * positions, np.arange(len(fine)), fine, left=0, right=0).astype(np.float32)


def bend(voice: Array, pitch: Array, semitones: Array) -> tuple[Array, Array]:
    """Bend the pitch by a curve given for every input sample."""
    arrival = np.cumsum(2 ** (-semitones.astype(np.float64) / 12))
    positions = np.interp(np.arange(int(arrival[-1])), arrival, np.arange(len(voice)))
    bent = np.where(pitch > 0, pitch + semitones, 0).astype(np.float32)
    return read_at(voice, positions), bent[positions.astype(int)]


def tuning_curve(pitch: Array) -> Array:
    """The bend that pulls every note on to a semitone, as pitch correction does."""
    step = RATE // 50
    notes = np.round(ndimage.median_filter(pitch[::step], 9))[np.arange(len(pitch)) // step]
    return ndimage.uniform_filter1d(np.where(np.abs(notes - pitch) < 1.5, notes - pitch, 0), step)


def roughen(rng: np.random.Generator, voice: Array, pitch: Array) -> Array:
    """Rasp and breath: a subharmonic, shimmer, and noise between the harmonics."""
    length = len(voice)
    cycles = np.cumsum(440 * 2 ** ((pitch.astype(np.float64) - 69) / 12) / RATE)
    growl = rng.uniform(0, 0.6) * np.sin(np.pi * cycles) * (pitch > 0)
    noise = rng.uniform(0, 0.7) * wander(rng, length, rng.uniform(100, 600))
    depth = np.clip(0.7 + 0.5 * wander(rng, length, 1.5), 0, 1.5)
    return (voice * (1 + depth * (growl + noise))).astype(np.float32)


def compress(voice: Array, ratio: float, seconds: float) -> Array:
    """Level the dynamics above a threshold 10 dB under the mean power."""
    decay = np.exp(-1 / (seconds * RATE))
    power = signal.lfilter([1 - decay], [1, -decay], voice**2).astype(np.float32)
    return voice * np.maximum(power / (0.1 * power.mean()), 1) ** (0.5 / ratio - 0.5)


def distort(voice: Array, drive: float) -> Array:
    return np.tanh(voice * (drive / voice.std()))


def tone_curve(rng: np.random.Generator, hertz: Array, depth: float, tilt: float = 0.0) -> Array:
    """Amplitude gains of a random smooth equaliser: `depth` dB of ripple, `tilt` dB an octave."""
    octaves = np.log2(np.maximum(hertz, 62.5) / 62.5)
    knots = depth * rng.standard_normal(10) + tilt * np.linspace(-3.5, 3.5, 10)
    return (10 ** (np.interp(octaves, np.linspace(0, 7, 10), knots) / 20)).astype(np.float32)


def equalise(rng: np.random.Generator, audio: Array, depth: float, tilt: float, low_cut: float) -> Array:
    """A random equaliser and a high-pass filter along the last axis."""
    hertz = fft.rfftfreq(1024, 1 / RATE)
    gains = tone_curve(rng, hertz, depth, tilt) * hertz**3 / np.hypot(hertz**3, low_cut**3)
    taps = fft.fftshift(fft.irfft(gains)) * signal.get_window("hann", 1024)
    taps = taps[1:].astype(np.float32).reshape((1,) * (audio.ndim - 1) + (-1,))
    return signal.oaconvolve(audio, taps, mode="same", axes=-1)


def pan(voice: Array, position: float) -> Array:
    """Place a mono signal between left (-1) and right (1) at constant power: (2, samples)."""
    angle = (position + 1) * np.pi / 4
    return np.float32([[np.cos(angle)], [np.sin(angle)]]) * voice


def reverb_response(rng: np.random.Generator, seconds: float) -> Array:
    """A stereo tail of unit energy a channel that falls 60 dB in `seconds`, the treble sooner."""
    time = np.arange(int(0.7 * seconds * RATE)) / RATE
    noise = rng.standard_normal((2, len(time)))
    noise += rng.uniform(0, 0.6) * noise[::-1]
    dark = signal.lfilter(*signal.butter(1, rng.uniform(1000, 4000), fs=RATE), noise)
    fall = -6.9 * time / seconds
    tail = dark * np.exp(fall) + (noise - dark) * np.exp(fall * rng.uniform(1, 3))
    tail = np.pad(tail, ((0, 0), (int(rng.uniform(0.005, 0.07) * RATE), 0)))
    return (tail / np.sqrt((tail**2).sum(1, keepdims=True))).astype(np.float32)


def echo_response(rng: np.random.Generator) -> Array:
    """Three fading repeats, centred or bouncing from side to side."""
    gap, feedback, width = int(rng.uniform(0.08, 0.45) * RATE), rng.uniform(0.1, 0.5), rng.choice([0, 0.9])
    response = np.zeros((2, 3 * gap + 1), np.float32)
    for repeat in range(3):
        swing = width * (-1) ** repeat
        response[:, (repeat + 1) * gap] = feedback**repeat * np.array([1 + swing, 1 - swing])
    return response


def send(audio: Array, response: Array, decibels: float) -> Array:
    """Add to stereo audio its mono sum passed through a stereo impulse response."""
    wet = signal.fftconvolve(audio.mean(0, keepdims=True), response, axes=1)
    return audio + np.float32(10 ** (decibels / 20)) * wet[:, : audio.shape[1]]
