"""Drawing predictions on the valence-arousal plane."""

from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from fastaeg.atomic import replacing
from fastaeg.cli.options import check_output
from fastaeg.cli.output import Row
from fastaeg.cli.terminal import printable
from fastaeg.errors import InputError, MissingExtraError

# With more files than this, names and ellipses would hide the points.
_MOST_NAMED = 12


def check_plot(path: Path) -> None:
    if find_spec("matplotlib") is None:
        raise MissingExtraError("--plot", "plot")
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot needs a name that ends in .png, .svg or .pdf; got {path}")
    check_output(path)


def draw(rows: list[Row], limits: tuple[float, float], path: Path) -> None:
    """Draw each file as a point with its one-SD ellipse or, if it has several spans, as a path."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 6), layout="constrained")
    axes, middle = (
        figure.add_subplot(xlim=limits, ylim=limits, aspect=1, xlabel="valence", ylabel="arousal"),
        sum(limits) / 2,
    )
    axes.axhline(middle, color="0.8", zorder=0)
    axes.axvline(middle, color="0.8", zorder=0)
    for mood, x, y in (("happy", 0.9, 0.96), ("anger", 0.1, 0.96), ("sad", 0.1, 0.03), ("calm", 0.9, 0.03)):
        axes.text(x, y, mood, transform=axes.transAxes, ha="center", color="0.5")
    files: list[tuple[Any, list[Any]]] = [
        (name, list(spans)) for name, spans in groupby(rows, lambda row: row["path"])
    ]
    for name, spans in files:
        points = np.array([[span["valence"], span["arousal"]] for span in spans])
        (line,) = axes.plot(*points.T, "o-", markersize=4, color=None if len(files) <= _MOST_NAMED else "C0")
        if len(files) <= _MOST_NAMED:
            label = printable(Path(name).name)
            axes.annotate(
                label, points[0], (5, 5), textcoords="offset points", color=line.get_color(), parse_math=False
            )
            if len(spans) == 1:
                axes.fill(*(points + _ellipse(spans[0])).T, color=line.get_color(), alpha=0.12)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def _ellipse(row: Any) -> Any:
    angle = np.linspace(0, 2 * np.pi, 80)
    return np.column_stack(
        [row["valence_sd"] * np.cos(angle), row["arousal_sd"] * np.cos(angle - np.arccos(row["correlation"]))]
    )
