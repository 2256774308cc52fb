"""The errors and warnings that fastaeg raises. Each message names the cause and what to do."""


class FastaegError(Exception):
    """Base of every error that describes bad input rather than a bug."""


class InputError(FastaegError, ValueError):
    """An argument has a wrong value or shape."""


class AudioError(InputError):
    """Audio cannot be read, or holds samples that are not numbers."""

    status = "error"


class SilentAudioError(AudioError):
    """Nothing in the audio rises above the silence threshold."""

    status = "silent"


class ShortAudioError(AudioError):
    """There is too little sound to score."""

    status = "too_short"


class TableError(InputError):
    """A table cannot be read, or is ambiguous."""


class ModelFileError(InputError):
    """A model file is missing, damaged, of another kind or from a newer version."""


class LibraryError(FastaegError, OSError):
    """A library file is damaged, busy, unwritable, of another kind or from a newer version."""


class MissingExtraError(FastaegError, ImportError):
    """A feature needs an optional dependency."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f"{feature} needs the '{extra}' extra: pip install 'fastaeg[{extra}]'")


class AudioWarning(UserWarning):
    """Audio was read, but not all of it or not as stored."""
