"""Get the public data sets, and list their clips with labels and splits.

    python -m benchmarks.corpora [musifeast|4q|mir1k ...] [--clone NAME=PATH]

Audio goes to $FASTAEG_CORPORA (default ./corpora). Labels and the fixed splits are read from
$FASTAEG_DATA/musifeast/ratings.csv and $FASTAEG_DATA/4q/labels.csv. The sets are for research only.
"""

import argparse
import csv
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

Split = Literal["train", "test"]

MIR1K_TEST_SINGERS = frozenset({"annar", "bobon", "fdps", "heycat", "khair"})


class Corpus(NamedTuple):
    repository: str
    tree: str  # a commit, or commit:folder
    patterns: tuple[str, ...]


CORPORA = {
    "musifeast": Corpus(
        "https://github.com/HazelvdW/MUSIFEAST-17",
        "3ca6d0f018474399f87af19e64c57fcbecc3f311:stimuli",
        ("*.mp3", "*.csv"),
    ),
    "4q": Corpus(
        "https://github.com/toliveir4/Music-Information-Retrieval",
        "4b3d68dd6ad599d307af80d87432d851a6e716eb",
        ("dataset",),
    ),
    "mir1k": Corpus(
        "https://github.com/andabi/music-source-separation",
        "ba9aa531ccca08437f1efe5dec1871faebf5c840",
        ("dataset/mir-1k",),
    ),
}


class RatedClip(NamedTuple):
    """A MUSIFEAST-17 clip. Means and SDs are on the scale -1..1."""

    clip: str
    path: Path
    artist_id: int
    split: str
    genre: str
    valence: float
    arousal: float
    valence_sd: float
    arousal_sd: float


class MoodClip(NamedTuple):
    """A 4Q clip. Its mood is happy, anger, sad or calm."""

    clip: str
    path: Path
    artist_id: int
    split: str
    mood: str


class SungClip(NamedTuple):
    """A MIR-1K clip: accompaniment left, voice right, and MIDI pitches every 20 ms (0 when unvoiced)."""

    clip: str
    path: Path
    singer: str
    split: str
    pitch_path: Path


def musifeast(split: Split | None = None) -> list[RatedClip]:
    folder = _downloaded("musifeast")
    clips = [
        RatedClip(
            row["clip"],
            folder / f"{row['clip']}.mp3",
            int(row["artist_id"]),
            row["split"],
            row["genre"],
            (float(row["valence_M"]) - 3) / 2,  # rated 1..5
            (float(row["arousal_M"]) - 3) / 2,
            float(row["valence_SD"]) / 2,
            float(row["arousal_SD"]) / 2,
        )
        for row in _labels("musifeast/ratings.csv")
    ]
    return [clip for clip in clips if split in (None, clip.split)]


def four_q(split: Split | None = None) -> list[MoodClip]:
    folder = _downloaded("4q") / "dataset/audios"
    clips = [
        MoodClip(row["clip"], folder / f"{row['clip']}.mp3", int(row["artist_id"]), row["split"], row["mood"])
        for row in _labels("4q/labels.csv")
    ]
    return [clip for clip in clips if split in (None, clip.split)]


def mir1k(split: Split | None = None) -> list[SungClip]:
    folder = _downloaded("mir1k") / "dataset/mir-1k"
    clips = []
    for path in sorted(folder.glob("Wavfile/*.wav")):
        singer = path.stem.split("_")[0]
        side = "test" if singer in MIR1K_TEST_SINGERS else "train"
        clips.append(SungClip(path.stem, path, singer, side, folder / f"PitchLabel/{path.stem}.pv"))
    return [clip for clip in clips if split in (None, clip.split)]


def download(name: str, clone: Path | None = None) -> None:
    """Put one set's data files in place, from its public repository or from a local clone of it."""
    corpus, target = CORPORA[name], _folder(name)
    target.parent.mkdir(parents=True, exist_ok=True)
    # The set is moved into place whole, so an interrupted download is never taken for a complete one.
    with tempfile.TemporaryDirectory(dir=target.parent) as temporary:
        work = Path(temporary).resolve()
        if clone is None:
            clone = work / "git"
            _git(work, "init", "--quiet", "--bare", "git")
            _git(clone, "fetch", "--depth=1", corpus.repository, corpus.tree.partition(":")[0])
        _git(clone, "archive", f"--output={work / 'data.tar'}", corpus.tree, "--", *corpus.patterns)
        with tarfile.open(work / "data.tar") as archive:
            archive.extractall(work / name, filter="data")
        (work / name).rename(target)


def _git(folder: Path, *arguments: str) -> None:
    subprocess.run(["git", "-C", str(folder), *arguments], check=True)


def _folder(name: str) -> Path:
    return Path(os.environ.get("FASTAEG_CORPORA") or "corpora") / name


def _downloaded(name: str) -> Path:
    folder = _folder(name)
    if not folder.is_dir():
        raise FileNotFoundError(
            f"{folder} is missing: set FASTAEG_CORPORA, or run python -m benchmarks.corpora {name}"
        )
    return folder


def _labels(table: str) -> list[dict[str, str]]:
    data = os.environ.get("FASTAEG_DATA")
    if not data:
        raise FileNotFoundError(f"set FASTAEG_DATA to the folder that holds {table}")
    with Path(data, table).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the sets to get (default: all)")
    parser.add_argument("--clone", action="append", default=[], metavar="NAME=PATH", help="use a local clone")
    arguments = parser.parse_args(argv)
    clones = {name: Path(path) for name, _, path in (item.partition("=") for item in arguments.clone)}
    if unknown := {*arguments.names, *clones} - set(CORPORA):
        parser.error(f"unknown set {', '.join(sorted(unknown))}; choose from {', '.join(CORPORA)}")
    for name in arguments.names or CORPORA:
        try:
            if not _folder(name).exists():
                download(name, clones.get(name))
        except subprocess.CalledProcessError:
            parser.exit(1, f"git could not get {name} from {clones.get(name, CORPORA[name].repository)}\n")
        print(f"{name} is in {_folder(name)}")


if __name__ == "__main__":
    main()
