"""How much of an instrumental ends up in the voice stem, over the MUSIFEAST test split."""

import numpy as np

import fastaeg
from benchmarks import corpora, results
from training.voice_prior import sources


def leak(every: int = 1) -> list[results.Row]:
    clips, levels = corpora.musifeast("test"), {}
    for clip in clips[::every]:
        vocals, accompaniment, _ = fastaeg.separate(clip.path)
        levels[clip] = 10 * np.log10(np.sum(vocals**2) / np.sum((vocals + accompaniment) ** 2))
    groups = {"all": clips, "without wordless singing": sources.without_vocalisation(clips)}
    chosen = {name: [levels[clip] for clip in group if clip in levels] for name, group in groups.items()}
    return [
        {"clips": name, "count": len(found), "median, dB": np.median(found), "worst, dB": max(found)}
        for name, found in chosen.items()
        if found
    ]


if __name__ == "__main__":
    results.save("separation", {"leak": leak()})
