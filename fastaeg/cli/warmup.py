"""`fastaeg warmup`."""

from typing import Annotated

import typer

from fastaeg.cli.options import QuietOption
from fastaeg.cli.terminal import Reporter


def warmup(
    everything: Annotated[
        bool, typer.Option("--all", help="Also separation, classify and training.")
    ] = False,
    quiet: QuietOption = False,
) -> None:
    """Compile the kernels of prediction, personalising and search now, so that later runs start at once."""
    import numpy as np

    from fastaeg.audio.clip_features import clip_features
    from fastaeg.audio.separation import separate
    from fastaeg.emotion.model import EmotionModel, load_model
    from fastaeg.emotion.retrieval import search
    from fastaeg.kernels.cache import cache_folder

    report, rate = Reporter(quiet), 22050
    for model in (load_model(), load_model("paper")):
        theta = model.encoder_.warm_up()
        personal = model.adapted(theta, [[0, 0]])
        search(theta[None].astype(np.float32), personal.aeg_, personal.emotion_of(theta))
    if everything:
        noises = np.random.default_rng(0).normal(0, 0.1, (4, 2 * rate))
        for audio in (noises[0], noises[:2].T):
            separate(audio, sample_rate=rate)
        clip_features(noises[0], sample_rate=rate)
        EmotionModel(2, encoder="paper").fit(list(noises), np.eye(4, 2), sample_rate=rate)
    if not any(cache_folder().glob("*.nbc")):
        raise OSError(
            f"cannot write to {cache_folder()}; set FASTAEG_CACHE_DIR to a folder that can be written"
        )
    report.say(f"The kernels are ready, in {cache_folder()}.")
