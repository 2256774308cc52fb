import numpy as np
from numpy.testing import assert_allclose

import fastaeg
from fastaeg.audio.separation import prior
from fastaeg.audio.separation.transform import Transform
from fastaeg.reference import voice_prior as twin


def test_cues_and_network_match_the_twin(examples):
    samples = fastaeg.load_audio(examples / "happy.ogg", sample_rate=16000, mono=False)[0][:40000]
    left, right = Transform(16000).forward(samples)
    planes, cues = prior.describe(left, right), twin.describe((left + right).T / 2, (left - right).T / 2)
    assert_allclose(planes[:, :5].transpose(1, 2, 0), cues, atol=1e-4)
    with np.load(prior.WEIGHTS) as stored:
        expected = twin.forward({name: stored[name].astype(np.float32) for name in stored}, cues)
    for ours, theirs in zip(prior.bundled()(planes), expected, strict=True):
        assert_allclose(ours.T, theirs, atol=1e-4)


def test_the_weights_are_small():
    assert prior.WEIGHTS.stat().st_size < 1e6
