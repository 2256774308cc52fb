"""Rank correlation of our features' clip means with real MIRtoolbox 1.8.1 output, over MUSIFEAST-17."""

import os
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import spearmanr

import fastaeg
from benchmarks import results
from benchmarks.corpora import musifeast
from fastaeg.arrays import Array
from fastaeg.audio.features import FEATURE_NAMES, KEY_PROFILES, transpositions
from fastaeg.parallel import batch
from fastaeg.studies.feature_tables import read_features

SHARED = {
    "rms": "dynamics_rms_Mean",
    "zero_crossing_rate": "timbre_zerocross_Mean",
    "entropy": "timbre_spectentropy_Mean",
    **{name: f"timbre_{name}_Mean" for name in ("centroid", "brightness", "spread", "skewness", "kurtosis")},
    **{name: f"timbre_{name}_Mean" for name in ("flatness", "roughness", "irregularity")},
    "flux": "timbre_spectralflux_Mean",
    **{f"mfcc_{r}": f"timbre_mfcc_Mean_{r}" for r in range(1, 14)},
    "chroma_centroid": "pitch_chromagram_centroid_Mean",
    "key_clarity": "tonal_keyclarity_Mean",
    "mode": "tonal_mode_Mean",
    "hcdf": "tonal_hcdf_Mean",
}


def _over_longer_windows(features: Array) -> dict[str, float]:
    """The tonal features again, from our chroma averaged over 0.75 s every 75 ms."""
    first = FEATURE_NAMES.index("chroma_0")
    chroma = sliding_window_view(features[:, first : first + 12], 30, axis=0)[::3].mean(axis=2) + 1e-9
    chroma /= chroma.max(axis=1, keepdims=True)
    major, minor = (
        (chroma @ transpositions(KEY_PROFILES).T / (chroma.std(axis=1, keepdims=True) + 1e-6))
        .reshape(-1, 2, 12)
        .max(axis=2)
        .T
    )
    centroid = chroma @ (np.exp(1j * np.pi * np.outer(np.arange(12), [7 / 6, 3 / 2, 2 / 3])) * [1, 1, 0.5])
    change = np.linalg.norm(centroid[10:] - centroid[:-10], axis=1)
    return {
        "key_clarity": np.maximum(major, minor).mean(),
        "mode": (major - minor).mean(),
        "hcdf": change.mean(),
    }


def main() -> None:
    names, columns, theirs = read_features(Path(os.environ["FASTAEG_DATA"]) / "musifeast/mirtoolbox.csv")
    paths = {clip.clip: clip.path for clip in musifeast()}
    features = list(batch(fastaeg.frame_features, [paths[name] for name in names]))
    means, longer = (
        np.array([clip.mean(axis=0) for clip in features]),
        list(map(_over_longer_windows, features)),
    )

    def agreement(ours: object, name: str) -> float:
        return float(spearmanr(ours, theirs[:, columns.index(SHARED[name])], nan_policy="omit")[0])

    found = {name: agreement(means[:, FEATURE_NAMES.index(name)], name) for name in SHARED}
    found["mfcc, the lowest of 13"] = min(found.pop(f"mfcc_{r}") for r in range(1, 14))
    again = {
        name: {"with 0.75 s windows": agreement([clip[name] for clip in longer], name)} for name in longer[0]
    }
    rows = [{"feature": name, "Spearman's rho": rho, **again.get(name, {})} for name, rho in found.items()]
    results.save("mirtoolbox", {"agreement": rows})


if __name__ == "__main__":
    main()
