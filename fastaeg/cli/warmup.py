"""`fastaeg warmup`."""

from fastaeg.cli.options import QuietOption
from fastaeg.cli.terminal import Reporter


def warmup(quiet: QuietOption = False) -> None:
    """Compile the kernels now, so that later runs start at once."""
    import numpy as np

    from fastaeg.emotion.model import EmotionModel, load_model
    from fastaeg.kernels.cache import cache_folder

    report, rate = Reporter(quiet), 22050
    noises = list(np.random.default_rng(0).normal(0, 0.1, (4, 2 * rate)))
    load_model().predict(noises[0], sample_rate=rate)
    EmotionModel(2).fit(noises, np.eye(4, 2), sample_rate=rate)
    if not any(cache_folder().glob("*.nbc")):
        raise OSError(
            f"cannot write to {cache_folder()}; set FASTAEG_CACHE_DIR to a folder that can be written"
        )
    report.say(f"The kernels are ready, in {cache_folder()}.")
