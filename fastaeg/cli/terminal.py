"""Messages and progress on stderr."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, so that a file's name cannot steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Reporter:
    """Starts a command: sets its threads, and speaks for it unless `quiet`."""

    def __init__(self, quiet: bool = False, threads: int | None = None) -> None:
        from fastaeg.kernels.cache import compile_listeners
        from fastaeg.parallel import allow_forking, set_num_threads

        self.quiet, self._compiling = quiet, False
        set_num_threads(threads)
        allow_forking()
        compile_listeners[:] = [self._announce_compiling]

    def say(self, message: str) -> None:
        if not self.quiet:
            print(printable(message), file=sys.stderr)

    def warn(self, name: str, notes: Iterable[str]) -> None:
        for note in notes:
            self.say(f"warning: {name}: {note}")

    def fail(self, message: object) -> None:
        """Report what could not be done, even when quiet."""
        print(f"error: {printable(str(message))}", file=sys.stderr)

    def progress(
        self, items: Iterable[Item], total: int, label: str, *, prints_rows: bool = False
    ) -> Iterable[Item]:
        """Show a bar on a terminal, unless the rows that appear there already show the progress."""
        if self.quiet or total < 2 or not sys.stderr.isatty() or (prints_rows and sys.stdout.isatty()):
            return items
        return _with_bar(items, total, label)

    def _announce_compiling(self, _: str) -> None:
        if not self._compiling:
            self._compiling = True
            self.say("Compiling kernels for this CPU. They are cached, so this happens once.")


def _with_bar(items: Iterable[Item], total: int, label: str) -> Iterable[Item]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=label)
