"""The cost of scanning, searching and mapping a library, each beside the work that it should not exceed."""

import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

import fastaeg
from benchmarks import results
from benchmarks.browser import chromium, open_map, pixel_of
from benchmarks.inputs import clips
from benchmarks.processes import command, cost
from fastaeg.arrays import Array
from fastaeg.library.database import Database
from fastaeg.library.listeners import Rating
from fastaeg.library.thetas import EncoderKey, Thetas

FASTAEG = command("fastaeg")

_BATCH = 50_000
# Each pointer move is timed until its tooltip has been filled and laid out.
_HOVER = """async (points) => {
  const times = [];
  for (const [clientX, clientY] of points) {
    await new Promise(requestAnimationFrame);
    const start = performance.now();
    plane.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY, isPrimary: true }));
    if (hovered >= 0) await namesOf(hovered);
    times.push([start, performance.now() - start]);
  }
  return times;
}"""


def scanning(folder: Path, analysed: int, unchanged: int) -> list[results.Row]:
    """Whole commands. The unchanged files are hard links to the analysed ones, which a scan cannot tell."""
    few, many = folder / "few", folder / "many"
    few.mkdir()
    files = [shutil.copy(clip, few / f"{number}.mp3") for number, clip in enumerate(clips(analysed))]
    for number in range(unchanged):
        (album := many / str(number // 12)).mkdir(parents=True, exist_ok=True)
        os.link(files[number % analysed], album / f"{number}.mp3")
    cost([FASTAEG, "predict", "-q", files[0]])  # fills the kernel cache
    predicts, scans = [], []
    for repeat in range(3):
        predicts.append(cost([FASTAEG, "predict", "-q", few]).seconds)
        scans.append(cost([FASTAEG, "scan", "-q", few, "--library", folder / f"first{repeat}.db"]).seconds)
    # Reading each distinct file once is enough to fill the library.
    readings = {}

    def once(function, paths):
        for path in paths:
            if (inode := Path(path).stat().st_ino) not in readings:
                readings[inode] = function(path)
            yield readings[inode]

    library = fastaeg.Library(folder / "many.db")
    library.scan(many, map_files=once)
    rescan = cost([FASTAEG, "scan", "-q", many, "--library", library.path], repeats=3).seconds
    assert library.scan(many).unchanged == unchanged
    times = {
        f"predict, {analysed} clips of 30 s": min(predicts),
        "first scan of the same": min(scans),
        f"rescan, {unchanged:,} unchanged files": rescan,
    }
    return [{"command": name, "seconds": t, "over predict": t / min(predicts)} for name, t in times.items()]


def grow(library: fastaeg.Library, real: Array, size: int) -> None:
    """Add synthetic tracks up to `size`, with random names, and thetas that blend two real ones."""
    key = EncoderKey.of(library.model.encoder_)
    with Database(library.path).writing() as db:
        db.execute("PRAGMA cache_size = -500000")
        thetas = Thetas(db, key)
        for start in range(len(thetas), size, _BATCH):
            rng, ids = np.random.default_rng(start), range(start + 1, min(start + _BATCH, size) + 1)
            share = rng.random((len(ids), 1), np.float32)
            first, second = real[rng.integers(len(real), size=(2, len(ids)))]
            text = rng.bytes(16 * len(ids)).hex()
            hashes = {i: text[32 * row : 32 * row + 32] for row, i in enumerate(ids)}
            db.executemany("INSERT INTO tracks VALUES (?, ?, 240)", hashes.items())
            db.executemany(
                "INSERT INTO files VALUES (?, ?, 0, 0, x'2f', ?, 'ok', '', ?, ?, NULL)",
                (
                    (
                        f"/music/Artist {i // 60:05}/Album {i // 12:06}/Song {h[:12]}.mp3".encode(),
                        i,
                        i,
                        f"Song {h[:12]}",
                        f"Artist {i // 60:05}",
                    )
                    for i, h in hashes.items()
                ),
            )
            thetas.append(dict(zip(ids, share * first + (1 - share) * second, strict=True)))


def searching(library: fastaeg.Library, real: Array, sizes: Sequence[int]) -> list[results.Row]:
    rated, rng = library.tracks()[:20], np.random.default_rng(0)
    library.add_ratings([Rating("me", *rng.uniform(-1, 1, 2), hash=track.hash) for track in rated])
    costs = {"predict, one clip of 30 s": (one := cost([FASTAEG, "predict", "-q", *clips(1)], repeats=5))}
    for size in sizes:
        grow(library, real, size)
        search = [FASTAEG, "search", "calm", "--listener", "me", "--library", library.path]
        costs[f"search with {len(rated)} ratings, {size:,} tracks"] = cost(search, repeats=5)
    return [
        {"command": name, "seconds": seconds, "over predict": seconds / one.seconds, "peak MiB": peak}
        for name, (seconds, peak) in costs.items()
    ]


def hovering(page: Page) -> results.Row:
    """Two seconds of a pointer that circles through the thick of the dots."""
    turns = np.linspace(0, 1, 120)
    points = [pixel_of(page, 0.4 * t * np.cos(12 * t), 0.4 * t * np.sin(12 * t)) for t in turns.tolist()]
    starts, spent = np.transpose(page.evaluate(_HOVER, points))
    return {
        "hover, median ms": np.median(spent),
        "hover, worst ms": spent.max(),
        "frames a second": 1000 / np.diff(starts).mean(),
    }


def mapping(library: fastaeg.Library, real: Array, sizes: Sequence[int]) -> list[results.Row]:
    rows = []
    with chromium() as browser:
        for size in sizes:
            grow(library, real, size)
            file, opens = library.path.with_name(f"{size}.html"), []
            written = cost([FASTAEG, "map", "-q", "-o", file, "--library", library.path]).seconds
            for repeat in range(5):
                with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
                    time.sleep(0.3)  # lets the new renderer finish starting
                    opens.append(open_map(page, file.as_uri()))
                    if not repeat:
                        hover = hovering(page)
            row = {"tracks": f"{size:,}", "written, s": written, "MB": file.stat().st_size / 1e6}
            rows.append(row | {"opens, ms": np.median(opens)} | hover)
    return [row | {"opening, over the first": row["opens, ms"] / rows[0]["opens, ms"]} for row in rows]


def measure(
    folder: Path,
    analysed: int = 100,
    unchanged: int = 10_000,
    mapped: Sequence[int] = (500, 50_000),
    searched: Sequence[int] = (100_000, 1_000_000),
) -> dict[str, list[results.Row]]:
    scans, library = scanning(folder, analysed, unchanged), fastaeg.Library(folder / "synthetic.db")
    with Database(folder / "many.db").reading() as db:
        real = Thetas(db, EncoderKey.of(library.model.encoder_)).matrix()
    return {
        "scan": scans,
        "map": mapping(library, real, mapped),
        "search": searching(library, real, searched),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results.save("library", measure(Path(scratch)))
