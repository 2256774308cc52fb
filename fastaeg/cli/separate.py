"""`fastaeg separate`."""

import os
import sys
import unicodedata
from itertools import chain, count
from pathlib import Path
from typing import Annotated

import typer

from fastaeg.cli.options import Format, FormatOption, QuietOption, ThreadsOption
from fastaeg.cli.output import RowWriter
from fastaeg.cli.predict import STDIN, audio_names
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import AudioError, InputError

_STEMS = ("vocals", "accompaniment")


def separate(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for a pipe.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FOLDER", help="Where the stems go.")
    ] = Path("stems"),
    force: Annotated[bool, typer.Option("--force", help="Replace stems that exist.")] = False,
    style: FormatOption = Format.table,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Split songs into NAME.vocals.wav and NAME.accompaniment.wav."""
    from fastaeg.audio.separation import separate_blocks
    from fastaeg.audio.separation.wav import write_stems
    from fastaeg.audio.source import AudioSource

    report, plan = Reporter(quiet, threads), _plan(_songs(paths, output), output)
    _check(plan, output, force)
    output.mkdir(parents=True, exist_ok=True)
    texts = {stem: [str(pair[side]) for pair in plan.values()] for side, stem in enumerate(_STEMS)}
    writer = RowWriter(
        style, ("path", "status", "seconds", *_STEMS, "message"), {"path": list(plan), **texts}
    )
    failed = False
    for name, targets in report.progress(plan.items(), len(plan), "Separating", prints_rows=True):
        source = AudioSource(sys.stdin.buffer if name == STDIN else name)
        try:
            write_stems(separate_blocks(source), *targets)
        except (AudioError, OSError) as error:
            failed = True
            report.fail(error)
            writer.write({"path": name, "status": "error", "message": str(error)})
            continue
        report.warn(name, source.notes)
        written = dict(zip(_STEMS, map(str, targets), strict=True))
        notes = "; ".join(source.notes)
        writer.write({"path": name, "status": "ok", "seconds": source.seconds, **written, "message": notes})
    raise typer.Exit(int(failed))


def _songs(paths: list[str], folder: Path) -> list[str]:
    """The inputs, without the stems that an earlier run left in `folder`, unless they are named."""
    endings, named = tuple(f".{part}.wav" for part in _STEMS), set(map(Path, paths))
    found = audio_names(paths)
    songs = [
        name
        for name in found
        if Path(name) in named
        or not name.endswith(endings)
        or _identity(Path(name).parent) != _identity(folder)
    ]
    return songs or found


def _plan(names: list[str], folder: Path) -> dict[str, list[Path]]:
    """Each input's two files. A name that is taken, on any kind of file system, gets a number."""
    plan, taken = {}, set()
    for name in dict.fromkeys(names):
        stem = "stdin" if name == STDIN else Path(name).stem
        for title in chain([stem], (f"{stem}-{number}" for number in count(2))):
            if (key := unicodedata.normalize("NFC", title).casefold()) not in taken:
                break
        taken.add(key)
        plan[name] = [folder / f"{title}.{part}.wav" for part in _STEMS]
    return plan


def _identity(path: str | Path | int) -> tuple[int, int] | None:
    """The same for every link to one file; None if there is none."""
    try:
        status = os.stat(path)  # noqa: PTH116 - also takes a descriptor
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _check(plan: dict[str, list[Path]], folder: Path, force: bool) -> None:
    """Refuse before any work is done."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"cannot write stems to {folder}: it is not a folder")
    inputs = {_identity(0 if name == STDIN else name) for name in plan} - {None}
    for target in filter(os.path.lexists, chain.from_iterable(plan.values())):
        if _identity(target) in inputs:
            raise InputError(f"{target} is one of the inputs; choose another folder with --output")
        if not target.is_file():
            raise InputError(f"cannot write {target}: it is not a file")
        if not force:
            raise InputError(f"{target} exists; --force replaces it")
