"""How emotions appear in the commands' rows."""

from typing import TYPE_CHECKING

from fastaeg.cli.output import Cell

if TYPE_CHECKING:
    from fastaeg.emotion.result import Emotion

EMOTION_COLUMNS = ("valence", "arousal", "valence_sd", "arousal_sd", "correlation", "mood")


def emotion_cells(emotion: "Emotion | None", scale: tuple[float, float] | None = None) -> dict[str, Cell]:
    if emotion is None:
        return {}
    low, high = scale or (-1.0, 1.0)
    middle, stretch = (low + high) / 2, (high - low) / 2
    return {
        "valence": middle + stretch * emotion.valence,
        "arousal": middle + stretch * emotion.arousal,
        "valence_sd": stretch * emotion.valence_sd,
        "arousal_sd": stretch * emotion.arousal_sd,
        "correlation": emotion.correlation,
        "mood": emotion.mood,
    }
