"""The twin of `kernels.descriptors` and of the rhythm, pitch and harmony kernels that it calls."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastaeg.reference.block_features import averages, boxes

Array: TypeAlias = NDArray[Any]

_FRAME_RATE, _BANDS = 22050 / 256, np.arange(32)
_MAJOR = [6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88]
_MINOR = [6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17]


def _unit(x: Array) -> Array:
    x = x - x.mean(axis=-1, keepdims=True)
    return np.asarray(x / np.sqrt((x * x).sum(axis=-1, keepdims=True) + 1e-6))


def _share(x: Array, floor: float) -> Array:
    return np.asarray(x / (x.sum(axis=-1, keepdims=True) + floor))


def _skew(x: Array) -> Array:
    return np.asarray(np.arcsinh(((x - x.mean(axis=0)) ** 3).mean(axis=0) / (x.var(axis=0) + 1e-6) ** 1.5))


def _spread(x: Array) -> Array:
    return np.asarray(np.log(x.std(axis=0) + 0.01))


def _by_interval(a: Array, b: Array) -> Array:
    return np.array([(a * np.roll(b, -k, axis=-1)).sum(axis=-1).mean() for k in range(12)])


def _templates(*profiles: Any) -> Array:
    return _unit(np.array([np.roll(profile, tonic) for profile in profiles for tonic in range(12)], float)).T


def _rhythm(mel: Array) -> dict[str, Array]:
    five = np.column_stack([np.full(32, 1 / 32), averages([0, 3, 11, 21, 32], _BANDS)])
    eight, n = averages([0, 2, 4, 7, 11, 16, 21, 26, 32], _BANDS), len(mel)
    mel = mel / (mel.sum(axis=1).mean() + 1e-12)
    log, level = np.log(mel + 1e-5), np.log(mel @ five + 1e-5)
    covariance = np.cov((log @ eight).T, ddof=0) + 1e-6 * np.eye(8)
    coupling = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    cosines = np.cos(np.pi * np.outer(_BANDS + 0.5, _BANDS) / 32)
    cepstra = (log - log.mean(axis=0)) @ cosines / np.linalg.norm(cosines, axis=0)
    power = np.abs(np.fft.rfft(cepstra.T * np.sin(np.pi * (np.arange(n) + 0.5) / n), 512)) ** 2 / (n * 512)
    rates = boxes([0.2, 0.7, 1.4, 2.8, 4.5, 7, 11, 20, 43], np.fft.rfftfreq(512, 1 / _FRAME_RATE))
    modulation = np.log(averages([0, 1, 4, 10, 32], _BANDS).T @ power @ rates + 1e-4)
    onsets = np.maximum(log[2:] - log[:-2], 0) @ five
    periodicity = np.abs(np.fft.rfft(_unit(onsets.T), 1024)) ** 2
    tempi = boxes(0.7 * 2 ** (np.arange(13) / 3), np.fft.rfftfreq(1024, 1 / _FRAME_RATE))
    pulse = np.fft.irfft(periodicity)[:, 16:192] / np.maximum(1 - np.arange(16, 192) / n, 0.4)
    return {
        "balance": np.log(mel.mean(axis=0) @ eight + 1e-5),
        "dynamics": np.r_[_spread(level), _skew(level)],
        "band coupling": np.r_[coupling.diagonal(1), coupling.diagonal(3)],
        "timbre change": np.log(np.abs(cepstra[4:, 1:13] - cepstra[:-4, 1:13]).mean(axis=0) + 0.01),
        "modulation": (modulation - modulation.mean(axis=1, keepdims=True)).ravel(),
        "onsets": np.r_[np.log(onsets.mean(axis=0) + 0.01), _skew(onsets)],
        "tempo": np.log(periodicity[0] @ tempi + 0.2),
        "pulse": np.r_[_spread(pulse.T), pulse.max(axis=1)],
    }


def _pitch(pitch: Array) -> tuple[Array, dict[str, Array]]:
    phasor, whole = pitch @ np.exp(2j * np.pi * np.arange(264) / 3), pitch.sum(axis=1)
    tuning, in_tune = phasor.sum() / (whole.sum() + 1e-9), np.abs(phasor) / (whole + 1e-6)
    taps = np.cos(np.pi * np.clip(np.arange(-2, 3) / 3 - np.angle(tuning) / (2 * np.pi), -0.5, 0.5)) ** 2
    notes = np.stack([np.pad(pitch, ((0, 0), (2, 0)))[:, k : k + 252 : 3] for k in range(5)], axis=2) @ taps
    root, sounding = np.sqrt(_share(pitch, 1e-6)), np.sqrt(_share(notes, 1e-6))
    rise, fall = np.maximum(root[2:] - root[:-2], 0), np.maximum(root[:-2] - root[2:], 0)
    held, slid = (root[2:] * root[:-2])[:, :-2], rise[:, 2:] * fall[:, :-2] + fall[:, 2:] * rise[:, :-2]
    registers, moving = averages([0, 84, 132, 180, 262], np.arange(262)), root - root.mean(axis=0)
    mass = (root * root).mean(axis=0)[:-2] @ registers + 1e-5
    partials = [
        (moving[:, gap:] * moving[:, :-gap]).mean(axis=0) @ averages([0, 110, 160, 264], np.arange(264 - gap))
        for gap in (21, 36, 57)
    ]
    return notes, {
        "tuning": np.r_[np.abs(tuning), in_tune.mean(), in_tune.std()],
        "intervals": np.array(
            [(sounding[:, k:] * sounding[:, :-k]).sum() / len(pitch) for k in (*range(1, 13), 16, 19, 24)]
        ),
        "glide": np.column_stack([part.mean(axis=0) @ registers / mass for part in (held, slid)]).ravel(),
        "partials": 100 * np.hstack(partials),
    }


def _harmony(notes: Array) -> dict[str, Array]:
    def folded(x: Array) -> Array:
        return np.asarray(x.reshape(len(x), 7, 12).sum(axis=1))

    def mode(rows: Array) -> Array:
        major, minor = (rows @ keys).reshape(-1, 2, 12).max(axis=2).T
        return np.array([np.maximum(major, minor).mean(), (major - minor).mean()])

    middle, low, high = (
        np.exp(-0.5 * ((np.arange(24, 108) - m) / s) ** 2) for m, s in [(64, 14), (40, 7), (68, 10)]
    )
    keys, triads = (
        _templates(_MAJOR, _MINOR),
        _templates(*(np.isin(range(12), [0, third, 7]) for third in (4, 3))),
    )
    own = notes.copy()
    own[:, 19:] -= 0.4 * notes[:, :-19]
    own[:, 28:] -= 0.2 * notes[:, :-28]
    chroma = _share(folded((np.sqrt(np.maximum(own, 0) + 0.003) - 0.003**0.5) * middle), 1e-3)
    bass, melody = (
        _share(folded(notes * low) ** 2, 1e-3).mean(axis=0),
        _share(folded((notes * high) ** 4), 1e-12).mean(axis=0),
    )
    local, profile = (
        _unit((chroma[3:] + chroma[2:-1] + chroma[1:-2] + chroma[:-3])[::2] / 4),
        chroma.mean(axis=0),
    )
    tonic = _share(np.exp(10 * _unit(profile + 0.3 * bass) @ keys), 0).reshape(2, 12).sum(axis=0)
    major, minor = _share(np.exp(10 * local @ triads), 0).mean(axis=0).reshape(2, 12)
    overall, change = _unit(profile), local[2:] - local[:-2]
    return {
        "mode": np.r_[np.log(profile @ profile + 0.01), mode(overall), mode(local)],
        "consonance": np.r_[_by_interval(local, local)[1:7], _by_interval(overall, overall)[1:7]],
        "over the bass": _by_interval(bass, overall),
        "degrees": np.sqrt(_by_interval(tonic, melody)),
        "chord pairs": np.sqrt(
            np.r_[_by_interval(major, major)[:7], _by_interval(minor, minor)[:7], _by_interval(major, minor)]
        ),
        "harmonic change": np.array([_by_interval(local[k:], local[:-k])[0] for k in (1, 2, 4, 8)]),
        "voice leading": _share(_by_interval(np.maximum(-change, 0), np.maximum(change, 0))[1:], 1e-6),
    }


def families(window: Array) -> dict[str, Array]:
    """Return a window's descriptors by family, in the order of their columns."""
    mel, flatness, texture, pitch = np.split(
        np.resize(window.astype(np.float64), (max(len(window) // 2 * 2, 20), 441)), [128, 156, 177], axis=1
    )
    flatness, (notes, pitched) = flatness.reshape(-1, 7), _pitch(pitch)
    return {
        "flatness": np.r_[flatness.mean(axis=0), _spread(flatness)],
        "peakiness and steadiness": np.r_[texture.mean(axis=0), _spread(texture[:, :7])],
        **_rhythm(mel.reshape(-1, 32)),
        **pitched,
        **_harmony(notes),
    }


def descriptors(window: Array) -> Array:
    return np.hstack(list(families(window).values()))
