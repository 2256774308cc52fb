"""The model that `--model`, `--listener` and `--library` choose together."""

from pathlib import Path
from typing import TYPE_CHECKING

from fastaeg.cli.terminal import Reporter

if TYPE_CHECKING:
    from fastaeg.emotion.model import EmotionModel


def listeners_model(
    name: str, listener: str | None, library: Path | None, report: Reporter
) -> "EmotionModel":
    """Without a listener, the library is neither opened nor imported."""
    from fastaeg.emotion.model import load_model

    model = load_model(name)
    if listener is None:
        return model
    from fastaeg.library.library import Library

    model, used, skipped = Library(library, model).personalize(listener)
    if skipped:
        report.say(
            f"warning: skipped {skipped} of {listener}'s {used + skipped} ratings, whose audio was not "
            "found. They are kept, and count again once a scan finds it"
        )
    elif not used:
        report.say(f"warning: {listener} has no ratings, so these are the general model's results")
    return model
