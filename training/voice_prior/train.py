"""Train the voice prior on remixes of MIR-1K's training singers and MUSIFEAST's training clips.

    python -m training.voice_prior.train FOLDER

FOLDER receives the bank of stems, checkpoint.pt and voice_prior.npz. A stopped run resumes from there.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .bank import load_bank
from .batches import Batch, draw_batch
from .muon import Muon
from .network import LOWEST_PITCH, PATCH, PITCHES, STEPS, VoicePrior, energy
from .validation import Validation

BATCH, WARM_UP, LOG_EVERY, SAVE_EVERY = 8, 40, 50, 500
MUON_RATE, ADAM_RATE, WEIGHT_DECAY = 0.01, 0.003, 0.03
LOSS_WEIGHTS = {"distortion": 1.0, "share": 2.0, "pitch": 0.3}

log = logging.getLogger(__name__)


def pitch_targets(pitch: Tensor) -> Tensor:
    """A narrow Gaussian around each labelled pitch; the last class takes the unvoiced frames."""
    step = (pitch[..., None] - LOWEST_PITCH) * STEPS
    voiced = (pitch[..., None] > 0).float()
    bump = (-0.5 * ((torch.arange(PITCHES) - step) / 0.7) ** 2).softmax(-1)
    return torch.cat([voiced * bump, 1 - voiced], -1)


def losses(model: VoicePrior, batch: Batch) -> dict[str, Tensor]:
    share, pitch = model(batch.features)
    voice, backing = energy(batch.voice).sum(1), energy(batch.backing).sum(1)
    cross = (batch.voice * batch.backing.conj()).real.sum(1)
    total = voice + backing + 1e-6
    mask = share.sigmoid()
    error = (mask.square() * (total + 2 * cross) - 2 * mask * (voice + cross) + voice).sum((1, 2))
    # The floor stops easy and voice-free examples from dominating, as they do in a plain SDR.
    distortion = torch.log(error / total.sum((1, 2)) + 0.03).mean()
    # The distortion sees only loud bins; this term reaches the quiet treble too.
    weight = total**0.3
    entropy = functional.binary_cross_entropy_with_logits(
        share, voice / total, weight / weight.mean((1, 2), True)
    )
    melody = functional.cross_entropy(pitch.flatten(0, 1), pitch_targets(batch.pitch).flatten(0, 1))
    return {"distortion": distortion, "share": entropy, "pitch": melody}


def export(model: VoicePrior, path: Path) -> None:
    """Write the weights as float16, whole or not at all."""
    weights = {name: value.half().contiguous().numpy() for name, value in model.state_dict().items()}
    partial = path.with_suffix(".partial.npz")
    np.savez_compressed(partial, **weights)
    partial.replace(path)


def _optimisers(model: VoicePrior) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers; Adam for biases, position tables and the few-channel outputs."""
    hidden, rest = [], []
    for name, parameter in model.named_parameters():
        (hidden if name.endswith("weight") and len(parameter) > PATCH else rest).append(parameter)
    return [Muon(hidden, MUON_RATE, WEIGHT_DECAY), torch.optim.Adam(rest, ADAM_RATE, betas=(0.9, 0.98))]


def train(folder: Path, steps: int, seed: int) -> None:
    torch.manual_seed(seed)
    bank, validation, model = load_bank(folder / "bank", seed), Validation(), VoicePrior()
    optimisers = _optimisers(model)
    parts, checkpoint, done = [model, *optimisers], folder / "checkpoint.pt", 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    recent = []
    for step in range(done + 1, steps + 1):
        terms = losses(model, draw_batch(np.random.default_rng([seed, step]), bank, BATCH))
        model.zero_grad()
        sum(LOSS_WEIGHTS[name] * value for name, value in terms.items()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 2.0, error_if_nonfinite=True)
        schedule = min(step / WARM_UP, 1, (steps + 1 - step) / (0.8 * steps))
        for optimiser, rate in zip(optimisers, (MUON_RATE, ADAM_RATE), strict=True):
            optimiser.param_groups[0]["lr"] = rate * schedule
            optimiser.step()
        recent.append([value.item() for value in terms.values()])
        if step % LOG_EVERY == 0:
            _report(step, dict(zip(terms, np.mean(recent, axis=0), strict=True)))
            recent.clear()
        if step % SAVE_EVERY == 0 or step == steps:
            export(model, folder / "voice_prior.npz")
            torch.save((step, [part.state_dict() for part in parts]), checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
            _report(step, validation.score(model))


def _report(step: int, figures: dict[str, float]) -> None:
    log.info("step %d  %s", step, "  ".join(f"{name} {value:.3f}" for name, value in figures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=4500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    torch.set_num_threads(1)  # Sums then come in one order, so a seed gives one result.
    torch.set_flush_denormal(True)
    train(arguments.folder, arguments.steps, arguments.seed)


if __name__ == "__main__":
    main()
