"""Music emotion recognition on a fast numerical core.

Valence and arousal lie in -1..1 with 0 neutral, valence first. `audio` is a path, or an array shaped
(samples,) or (samples, channels) with `sample_rate=`. Names load on first use, so importing is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from fastaeg.audio.clip_features import clip_features as clip_features
    from fastaeg.audio.features import frame_features as frame_features
    from fastaeg.audio.separation import separate as separate
    from fastaeg.audio.source import load_audio as load_audio
    from fastaeg.emotion.aeg import AEG as AEG
    from fastaeg.emotion.classifier import MoodClassifier as MoodClassifier
    from fastaeg.emotion.classifier import load_classifier as load_classifier
    from fastaeg.emotion.model import EmotionModel as EmotionModel
    from fastaeg.emotion.model import load_model as load_model
    from fastaeg.emotion.model import predict as predict
    from fastaeg.emotion.ratings import Ratings as Ratings
    from fastaeg.emotion.result import Emotion as Emotion
    from fastaeg.errors import FastaegError as FastaegError
    from fastaeg.library.library import Library as Library
    from fastaeg.parallel import set_num_threads as set_num_threads
    from fastaeg.studies.cross_validation import cross_validate as cross_validate
    from fastaeg.studies.rating_tables import read_ratings as read_ratings

_HOMES = {
    "AEG": "emotion.aeg",
    "Emotion": "emotion.result",
    "EmotionModel": "emotion.model",
    "FastaegError": "errors",
    "Library": "library.library",
    "MoodClassifier": "emotion.classifier",
    "Ratings": "emotion.ratings",
    "clip_features": "audio.clip_features",
    "cross_validate": "studies.cross_validation",
    "frame_features": "audio.features",
    "load_audio": "audio.source",
    "load_classifier": "emotion.classifier",
    "load_model": "emotion.model",
    "predict": "emotion.model",
    "read_ratings": "studies.rating_tables",
    "separate": "audio.separation",
    "set_num_threads": "parallel",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastaeg' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"fastaeg.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
