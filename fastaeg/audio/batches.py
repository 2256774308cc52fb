"""One analysis of many audios, where one that fails does not stop the others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from fastaeg.audio.source import Audio, AudioSource
from fastaeg.errors import AudioError, InputError
from fastaeg.parallel import batch

Result = TypeVar("Result")


def sources_of(audios: Iterable[Audio], sample_rate: int | None) -> list[AudioSource]:
    """Open many audios, paths or arrays; `sample_rate` is that of the arrays."""
    if isinstance(audios, str | bytes) or not hasattr(audios, "__iter__"):
        raise InputError(f"expected a list of paths or arrays, got {audios!r}")
    sources = []
    for position, audio in enumerate(audios):
        is_array = isinstance(audio, np.ndarray | list | tuple)
        sources.append(AudioSource(audio, sample_rate if is_array else None))
        if is_array:
            sources[-1].name = f"audio array {position}"
    return sources


def attempt_each(
    function: Callable[[AudioSource], Result], sources: Sequence[AudioSource], warm_up: Callable[[], object]
) -> Iterator[Result | AudioError]:
    """Yield each source's result, or the reason why it has none. `warm_up` is that of `parallel.batch`."""

    def attempt(source: AudioSource) -> tuple[Result | AudioError, list[str]]:
        try:
            return function(source), source.notes
        except AudioError as error:
            return error, source.notes

    # The notes may have been made in another process.
    for source, (result, notes) in zip(sources, batch(attempt, sources, warm_up=warm_up), strict=True):
        source.notes = notes
        yield result


def require_all(sources: Sequence[AudioSource], results: Iterable[Result | AudioError]) -> list[Result]:
    """Return the results of `attempt_each`, raising the first error and warning of the sources' notes."""
    found = []
    for source, result in zip(sources, results, strict=True):
        if isinstance(result, AudioError):
            raise result
        source.warn()
        found.append(result)
    return found
