"""Draw a run's speed-up on each case. `python -m bench.chart RUN.json` redraws a saved one."""

import argparse
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .case import Case
from .measure import Result
from .report import Run, groups

AHEAD, LEVEL, BEHIND = "#2a6fbb", "#9db8d6", "#d1495b"
INK, FAINT, GRID = "#1f2933", "#6b7785", "#e4e8ec"
WIDTH_INCHES, ROW_INCHES, TOP_INCHES, BOTTOM_INCHES = 13, 0.215, 1.15, 0.95
MOST_ROWS_IN_ONE_COLUMN = 12
TICKS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)


def draw(run: Run, path: Path) -> None:
    results = sorted(run.contested, key=lambda result: -result.speedup)
    columns = 1 if len(results) <= MOST_ROWS_IN_ONE_COLUMN else 2
    rows = math.ceil(len(results) / columns)
    height = TOP_INCHES + rows * ROW_INCHES + BOTTOM_INCHES
    figure = Figure((WIDTH_INCHES, height), dpi=140, facecolor="white")

    ratios = [1, *(result.speedup for result in results), *map(_room, results)]
    limits = min(ratios) / 1.1, max(ratios) * 1.1
    for column in range(columns):
        left = column / columns + 0.225
        area = (left, BOTTOM_INCHES / height, 1 / columns - 0.34, rows * ROW_INCHES / height)
        _draw_bars(figure.add_axes(area), results[column * rows : (column + 1) * rows], rows, limits)
    _draw_captions(figure, run)
    figure.savefig(path)


def _room(result: Result) -> float:
    """The speed-up of a library that ran at the memory floor."""
    return result.best_peer_seconds / result.floor


def _label(case: Case) -> str:
    pooled = {1: "L", 2: "HW", 3: "DHW"}.get(case.rank, "...")
    layout = f"N{pooled}C" if case.channels_last else f"NC{pooled}"
    name = case.name or f"{case.channels}x{'x'.join(map(str, case.size))}"
    return f"{name}  {case.op.replace('_', ' ')}  {case.dtype} {layout}"


def _draw_bars(axes: Axes, results: Sequence[Result], rows: int, limits: tuple[float, float]) -> None:
    for row, result in enumerate(results):
        colour = BEHIND if result.behind else AHEAD if result.speedup >= 1 else LEVEL
        axes.barh(row, result.speedup - 1, 0.68, left=1, color=colour, zorder=2)
        axes.plot(_room(result), row, "|", color=INK, markersize=8, markeredgewidth=1.2, zorder=3)
        beside = {"xy": (1, row), "xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
        text = f"{result.speedup:.{2 if result.speedup < 1 else 1}f}x"
        axes.annotate(text, xytext=(32, -3), ha="right", size=8, weight="bold", color=INK, **beside)
        axes.annotate(result.best_peer, xytext=(36, -3), size=7.5, color=FAINT, **beside)

    axes.set_xscale("log")
    ticks = [tick for tick in TICKS if limits[0] <= tick <= limits[1]]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks], size=8, color=FAINT)
    axes.set_yticks(range(len(results)), [_label(result.case) for result in results], size=8, color=INK)
    axes.set(xlim=limits, ylim=(rows - 0.4, -0.6))
    axes.tick_params(which="both", length=0)
    axes.minorticks_off()
    axes.grid(axis="x", color=GRID)
    axes.axvline(1, color=INK, linewidth=0.8, zorder=3)
    axes.spines[:].set_visible(False)


def _draw_captions(figure: Figure, run: Run) -> None:
    height = figure.get_figheight()
    means = {
        name: (geometric_mean(result.speedup for result in members), len(members))
        for name, members in groups(run.contested).items()
    }
    overall, count = means.pop("all")
    parts = "".join(f"; {mean:.1f}x on the {size} {name} cases" for name, (mean, size) in means.items())
    title = f"simdpool runs at {overall:.1f}x the speed of the fastest peer"
    figure.text(0.02, 1 - 0.42 / height, title, size=17, weight="bold", color=INK)
    subtitle = f"Best peer's time over simdpool's, on a log scale. Geometric mean of {count} cases{parts}."
    figure.text(0.02, 1 - 0.7 / height, subtitle, size=10, color=FAINT)

    keys = [
        Patch(color=AHEAD, label="speed-up over the peer named"),
        Line2D([], [], color=INK, marker="|", linestyle="", label="memory floor: read once, write once"),
    ]
    if any(result.behind for result in run.contested):
        keys.append(Patch(color=BEHIND, label="behind"))
    anchor = (0.013, 1 - 0.76 / height)
    figure.legend(handles=keys, loc="upper left", bbox_to_anchor=anchor, ncols=3, frameon=False, fontsize=8.5)
    footer = f"{run.conditions}. {textwrap.shorten(run.command, 120)}\n{run.libraries}"
    figure.text(0.02, 0.18 / height, footer, size=7.5, color=FAINT, linespacing=1.6)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m bench.chart", description=__doc__)
    parser.add_argument("run", type=Path, help="a JSON file that `python -m bench` wrote")
    saved = parser.parse_args().run
    draw(Run.load(saved), saved.with_suffix(".png"))
