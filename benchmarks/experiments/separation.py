"""The quality of voice separation on test material. `--every N` keeps one clip in N, and stores nothing."""

import argparse
import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from mir_eval.separation import bss_eval_sources

import fastaeg
from benchmarks import corpora, results
from benchmarks.blind_tracking import blind_voice
from benchmarks.repet import repet_sim
from fastaeg.arrays import Array
from fastaeg.audio.separation.model import separator
from fastaeg.kernels.wiener import filter_mono
from training.voice_prior import remix, sources
from training.voice_prior.effects import RATE

# Voice and accompaniment, each (n, channels).
Pair = tuple[Array, Array]
Method = Callable[[Pair, int], Pair]

_COMPARED, _REMIXES = 24, 20


def _from_voice(estimate: Callable[[Array, int], Array]) -> Method:
    def method(truth: Pair, rate: int) -> Pair:
        mixture = truth[0] + truth[1]
        voice = estimate(mixture, rate)
        return voice, mixture - voice

    return method


def _prior_alone(mixture: Array, rate: int) -> Array:
    model = separator(rate)
    spectra = model.transform.forward(mixture)
    share = model.evidence(spectra, stereo=len(spectra) == 2)[1]
    for spectrum in spectra:
        filter_mono(spectrum, share, model.band)
    return model.transform.inverse(spectra, len(mixture))


def _ideal(truth: Pair, rate: int) -> Pair:
    transform = separator(rate).transform
    voice, backing = map(transform.forward, truth)
    mask = abs(voice) ** 2 / (abs(voice) ** 2 + abs(backing) ** 2 + 1e-30)
    estimate = transform.inverse(mask * (voice + backing), len(truth[0]))
    return estimate, truth[0] + truth[1] - estimate


def _repet(truth: Pair, rate: int) -> Pair:
    voice, backing = repet_sim((truth[0] + truth[1])[:, 0], rate)
    return voice[:, None], backing[:, None]


OURS = _from_voice(lambda mixture, rate: fastaeg.separate(mixture, sample_rate=rate).vocals)
METHODS = {
    "fastaeg": OURS,
    "the prior's mask alone": _from_voice(_prior_alone),
    "blind tracking": _from_voice(blind_voice),
    "ideal ratio mask": _ideal,
}
NO_CUES = _from_voice(lambda mixture, rate: separator(rate).voice(mixture, stereo_cues=False))


def si_sdr(estimate: Array, truth: Array) -> float:
    estimate, truth = estimate.astype(float).ravel(), truth.astype(float).ravel()
    target = truth * (estimate @ truth) / (truth @ truth)
    return float(10 * np.log10(np.sum(target**2) / np.sum((estimate - target) ** 2)))


def _gains(pairs: list[Pair], estimates: list[Pair]) -> results.Row:
    gains = [
        [
            si_sdr(guess, part) - si_sdr(truth[0] + truth[1], part)
            for guess, part in zip(found, truth, strict=True)
        ]
        for truth, found in zip(pairs, estimates, strict=True)
    ]
    return dict(zip(("voice", "accompaniment"), np.mean(gains, axis=0), strict=True))


def _bss_sdr(truth: Pair, found: Pair) -> Array:
    # A source's SDR does not depend on the other references, and one at a time is far quicker.
    return np.array([bss_eval_sources(a.T, b.T, False)[0][0] for a, b in zip(truth, found, strict=True)])


def _spaced(items: list, count: int) -> list:
    return [items[index] for index in np.unique(np.linspace(0, len(items) - 1, count, dtype=int))]


def karaoke(every: int) -> list[results.Row]:
    clips = map(sources.read_karaoke, corpora.mir1k("test")[::every])
    everything = [tuple(remix.unit_power(part[None]).T for part in (c.voice, c.backing)) for c in clips]
    found = [OURS(pair, RATE) for pair in everything]
    rows = [{"method": "fastaeg", "clips": len(everything), **_gains(everything, found)}]
    pairs = _spaced(everything, max(_COMPARED // every, 1))
    before = np.array([_bss_sdr(pair, (pair[0] + pair[1],) * 2) for pair in pairs])
    for name, method in (METHODS | {"REPET-SIM": _repet}).items():
        found = [method(pair, RATE) for pair in pairs]
        after = np.array([_bss_sdr(*both) for both in zip(pairs, found, strict=True)])
        voice, backing = np.average(after - before, axis=0, weights=[len(pair[0]) for pair in pairs])
        gnsdr = {"GNSDR, voice": voice, "GNSDR, accompaniment": backing}
        rows.append({"method": name, "clips": len(pairs), **_gains(pairs, found), **gnsdr})
    return rows


def _stereo_rows(material: str, pairs: list[Pair], rate: int) -> list[results.Row]:
    methods = {"fastaeg": OURS, "fastaeg without stereo cues": NO_CUES} | METHODS
    return [
        {"material": material, "method": name, **_gains(pairs, [method(pair, rate) for pair in pairs])}
        for name, method in methods.items()
    ]


def produced(every: int) -> list[results.Row]:
    rng, count, pairs = np.random.default_rng(0), max(_REMIXES // every, 1), []
    instrumentals = _spaced(sources.without_vocalisation(corpora.musifeast("test")), count)
    for sung, played in zip(_spaced(corpora.mir1k("test"), count), instrumentals, strict=True):
        clip = sources.read_karaoke(sung)
        stems = remix.produced_remix(rng, clip.voice, clip.pitch, sources.read_instrumental(played))
        pairs.append(tuple(stem.T.astype(np.float32) for stem in stems))
    rows = _stereo_rows(f"{count} remixes", pairs, RATE)
    for folder in sorted(Path(os.environ["FASTAEG_DATA"], "stereo").iterdir()):
        (voice, rate), (backing, _) = (
            fastaeg.load_audio(folder / f"{stem}.flac", mono=False) for stem in ("vocals", "accompaniment")
        )
        rows += _stereo_rows(folder.name, [(voice, backing)], rate)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1)
    every = parser.parse_args().every
    warnings.filterwarnings("ignore", category=FutureWarning, message=".*bss_eval_sources")
    tables = {"karaoke": karaoke(every), "produced": produced(every)}
    if every == 1:
        results.save("separation", tables)
    else:
        print(*map(results.markdown, tables.values()), sep="\n")


if __name__ == "__main__":
    main()
