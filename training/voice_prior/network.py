"""The voice prior: a pitch branch shared across pitch, a context branch, and a mask head.

Activations are (batch, frames, positions, channels). Spectra have 64 ms Hann frames every 32 ms,
and 512 bins 15.625 Hz apart.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

WINDOW, HOP, BINS, BIN_HERTZ = 1024, 512, 512, 15.625
LOWEST_PITCH, PITCHES, STEPS = 38, 144, 3  # MIDI 38 (73 Hz) upwards, three steps a semitone
OCTAVE = 12 * STEPS
LOG_BINS = 288  # From an octave below the lowest pitch.
MEAN_REACH, CONTRAST_REACH, TRAIL = 32, 8, 12
BAND = 12  # Log bins pooled into one input of the context branch.
PATCH, ZONES = 4, 16  # The mask head takes bins in patches, and its context differs by zone.
FINE, COARSE, CONTEXT, HEAD = 16, 32, 96, 32

FEATURES = ("level", "contrast", "novelty", "steadiness", "side")
# The multiples of each candidate pitch at which the pitch branch reads each feature.
HARMONICS = {
    "level": (0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 12),
    "contrast": (0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14),
    "novelty": (1, 2, 3, 4, 5, 6, 8),
    "steadiness": (1, 2, 3, 4, 5, 6, 8),
    "side": (1, 2, 3, 4, 5, 7),
}
STACK = [
    (FEATURES.index(name), OCTAVE + round(OCTAVE * math.log2(multiple)))
    for name, multiples in HARMONICS.items()
    for multiple in multiples
]


def hertz(step: Tensor) -> Tensor:
    return 440 * 2 ** ((LOWEST_PITCH + step / STEPS - 69) / 12)


def log_bank() -> Tensor:
    """(BINS, LOG_BINS) triangles: they interpolate in the bass and average in the treble."""
    centres = hertz(torch.arange(LOG_BINS) - OCTAVE) / BIN_HERTZ
    widths = (centres * (2 ** (1 / OCTAVE) - 1)).clamp(min=1)
    triangles = (1 - (torch.arange(BINS)[:, None] - centres).abs() / widths).clamp(min=0)
    return triangles / triangles.sum(0).clamp(min=1)


def comb_bank() -> Tensor:
    """(PITCHES, BINS) harmonic combs, whose teeth widen with the doubt that one pitch step leaves."""
    bins, fundamental = torch.arange(BINS), hertz(torch.arange(PITCHES))[:, None] / BIN_HERTZ
    distance = bins - (bins / fundamental).round().clamp(min=1) * fundamental
    return torch.exp(-0.5 * distance**2 / (1 + (0.007 * bins) ** 2))


def window_mean(length: int, before: int, after: int) -> Tensor:
    """The matrix that averages over a sliding window, which is cut short at the ends."""
    inside = torch.ones(length, length).triu(-before).tril(after)
    return inside / inside.sum(1, keepdim=True)


def energy(spectrum: Tensor) -> Tensor:
    return spectrum.real.square() + spectrum.imag.square()


def spectrogram(audio: Tensor) -> Tensor:
    """(..., samples) to (..., frames, BINS + 1); frame t is centred on sample t * HOP."""
    frames = functional.pad(audio, (HOP, HOP)).unfold(-1, WINDOW, HOP)
    return torch.fft.rfft(frames * torch.hann_window(WINDOW))


def describe(spectrum: Tensor) -> Tensor:
    """Gain-invariant features (batch, frames, 5, BINS) of mid and side spectra (batch, 2, frames, bins)."""
    mid = spectrum[:, 0, :, :BINS]
    mid_power, side_power = energy(mid), energy(spectrum[:, 1, :, :BINS])
    power = mid_power + side_power
    over_time = window_mean(power.shape[1], MEAN_REACH, MEAN_REACH)
    loudness = over_time @ power.mean(2, keepdim=True) + 1e-20
    floor = 1e-5 * loudness
    level = 0.25 * torch.log((power + floor) / loudness) + 1
    contrast = 2 * (level - level @ window_mean(BINS, CONTRAST_REACH, CONTRAST_REACH).T)
    novelty = 2 * (level - over_time @ level)
    # The phase of a steady partial advances by the same angle in every hop; a voice's seldom does.
    phase = mid * (mid_power + floor).rsqrt()
    advance = phase[:, 1:] * phase[:, :-1].conj()
    steadiness = functional.pad((advance[:, 1:] * advance[:, :-1].conj()).real, (0, 0, 1, 1))
    side = 2 * (side_power / (power + floor)).sqrt()
    return torch.stack([level, contrast, novelty, steadiness, side], 2)


class Residual(nn.Conv2d):
    """relu(x + conv(x)) over frames and positions, padded with zeros."""

    def __init__(self, channels: int, kernel: tuple[int, int], dilation: tuple[int, int]) -> None:
        padding = (dilation[0] * (kernel[0] // 2), dilation[1] * (kernel[1] // 2))
        super().__init__(channels, channels, kernel, padding=padding, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 3, 1, 2)
        return super().forward(x).add_(x).relu_().permute(0, 2, 3, 1)


def _blocks(channels: int, *shapes: tuple[tuple[int, int], tuple[int, int]]) -> nn.Sequential:
    return nn.Sequential(*(Residual(channels, kernel, dilation) for kernel, dilation in shapes))


class VoicePrior(nn.Module):
    """Features to the logits of the voice's share of each bin, and of each pitch or (last) of none."""

    def __init__(self) -> None:
        super().__init__()
        square, in_time, across = (3, 3), (3, 1), (1, 3)
        self.register_buffer("log_bank", log_bank(), persistent=False)
        self.register_buffer("comb_bank", comb_bank(), persistent=False)
        self.stack_in = nn.Linear(len(STACK), 2 * FINE)
        self.fine_in = nn.Linear(2 * FINE, FINE)
        self.fine = _blocks(FINE, (square, (1, 1)), (square, (1, 1)))
        self.coarse_in = nn.Linear(STEPS * FINE, COARSE)
        self.coarse_place = nn.Parameter(torch.zeros(PITCHES // STEPS, COARSE))
        self.coarse = _blocks(COARSE, (square, (2, 1)), (square, (4, 1)))
        self.context_in = nn.Linear(COARSE + len(FEATURES) * LOG_BINS // BAND, CONTEXT)
        self.context = _blocks(CONTEXT, *((in_time, (gap, 1)) for gap in (1, 2, 4, 8, 4)))
        self.context_to_pitch = nn.Linear(CONTEXT, COARSE)
        self.informed = _blocks(COARSE, (across, (1, 12)), (in_time, (1, 1)))
        self.coarse_out = nn.Linear(COARSE, STEPS * FINE)
        self.pitch_out = nn.Linear(FINE, 2)
        self.unvoiced_out = nn.Linear(CONTEXT, 1)
        self.head_in = nn.Linear((len(FEATURES) + 3) * PATCH, HEAD)
        self.head_place = nn.Parameter(torch.zeros(BINS // PATCH, HEAD))
        self.context_to_head = nn.Linear(CONTEXT, ZONES * HEAD)
        self.head = _blocks(HEAD, (across, (1, 1)), (in_time, (1, 1)), (across, (1, 3)), (in_time, (3, 1)))
        self.head_out = nn.Linear(HEAD, PATCH)
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        batch, frames = features.shape[:2]

        def fold(x: Tensor, positions: int) -> Tensor:
            return x.reshape(batch, frames, positions, -1)

        logs = features @ self.log_bank
        top = max(offset for _, offset in STACK) + PITCHES
        padded = functional.pad(logs, (0, top - LOG_BINS))
        stack = torch.stack([padded[:, :, row, offset : offset + PITCHES] for row, offset in STACK], 2)
        fine = self.fine(self.fine_in(self.stack_in(stack.mT).relu()).relu())
        coarse = self.coarse((self.coarse_in(fold(fine, PITCHES // STEPS)) + self.coarse_place).relu())

        bands = fold(logs.unflatten(3, (-1, BAND)).mean(4), 1)
        context = self.context(self.context_in(torch.cat([coarse.amax(2, keepdim=True), bands], 3)).relu())

        coarse = self.informed((coarse + self.context_to_pitch(context)).relu())
        lead, others = self.pitch_out((fine + fold(self.coarse_out(coarse), PITCHES)).relu()).unbind(3)
        pitch = torch.cat([lead, self.unvoiced_out(context)[:, :, 0]], 2)

        # Three combs: the lead, its recent notes (which reverb prolongs), and any further voices.
        salience = pitch.softmax(2)[:, :, :PITCHES]
        trail = window_mean(frames, TRAIL, 0) @ salience
        combs = torch.stack([2 * salience, 2 * trail, 0.25 * (others - 2).sigmoid()], 2) @ self.comb_bank
        patches = torch.cat([features, combs], 2).unflatten(3, (-1, PATCH)).transpose(2, 3).flatten(3)
        head = (self.head_in(patches) + self.head_place).unflatten(2, (ZONES, -1))
        head = (head + fold(self.context_to_head(context), ZONES)[:, :, :, None]).relu().flatten(2, 3)
        return self.head_out(self.head(head)).flatten(2), pitch
