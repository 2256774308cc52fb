"""Scores of predicted emotion. Gaussians are (5, n), as in `planar`; each score has one value per clip or axis."""

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels import gaussians


def kl(truth: Array, predicted: Array) -> Array:
    """KL(truth || prediction) of each clip (Eq. 13). Its mean is the paper's AKL."""
    return gaussians.kl(np.ascontiguousarray(truth), np.ascontiguousarray(predicted))


def pearson(truth: Array, predicted: Array) -> Array:
    """The correlation of the means, for valence and arousal; 0 for a constant prediction."""
    a, b = (side[:2] - side[:2].mean(axis=1, keepdims=True) for side in (truth, predicted))
    scale = np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
    return np.asarray((a * b).sum(axis=1) / np.where(scale > 1e-9, scale, np.inf))
