"""Windows of k taps in log k passes: each is made from two to four shorter ones, and so on down.

The rows lie end to end with their padding, so a pass is one long run over all of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .._isa import best_for
from .._windows import Sliding, Windows, unpooled
from .arithmetic import Arithmetic
from .memory import View, scratch
from .passes import Cross, Pass
from .program import Program


class Level(NamedTuple):
    taps: int  # in each of its windows
    parts: Sequence[int]  # where the windows of the level before start
    singles: Sequence[int] = ()  # taps that those leave out


def _overlapping_levels(taps: int) -> list[Level]:
    """Powers of four, whose long shifts keep vectors aligned, and then parts that overlap to fit."""
    levels, done = [], 1
    while done < taps:
        wanted = min(4 * done, taps)
        levels.append(Level(wanted, [*range(0, wanted - done, done), wanted - done]))
        done = wanted
    return levels


def _disjoint_levels(taps: int) -> list[Level]:
    if taps == 1:
        return []
    parts = 4 if taps % 4 == 0 else 3 if taps % 3 < 2 else 2
    shorter = taps // parts
    return [
        *_disjoint_levels(shorter),
        Level(taps, range(0, parts * shorter, shorter), range(parts * shorter, taps)),
    ]


def fill_margins(
    program: Program, arithmetic: Arithmetic, rows: View, stride: int, w: Sliding, length: int
) -> None:
    """Writes the padding, which is what a window of no taps gives."""
    job = Pass(program, arithmetic, rows, (), rows)
    job.commit("doubling")
    loop = (rows.size // (length * stride), 0, length * stride, 0)
    empty = program.array("struct simdpool_window", [(0, 0, 0)])
    for first, stop in ((0, w.before), (w.before + w.inputs, length)):
        if run := (stop - first) * stride:
            cross = Cross(0, first * stride, [loop], [])
            job.add(
                best_for(job.kernels("spans"), run), "spans", (loop, 1, empty, run), cross, [loop], 1, 0, run
            )


def double(
    program: Program,
    arithmetic: Arithmetic,
    rows: View,
    taps: int,
    step: int,
    destination: tuple[Sequence[Windows], View] | None,
) -> View:
    """The windows at stride 1 of taps `step` apart: in the destination, or else laid out like `rows`."""
    levels = _overlapping_levels(taps) if arithmetic.idempotent else _disjoint_levels(taps)
    latest, spares = rows, [scratch([rows.size])] * 2
    for number, level in enumerate(levels):
        source, offsets = latest, [part * step for part in level.parts]
        if level.singles:
            distance = (latest.base - rows.base) // rows.itemsize
            source, offsets = (
                rows,
                [distance + offset for offset in offsets] + [tap * step for tap in level.singles],
            )
        if destination and level is levels[-1]:
            job = Pass(program, arithmetic, source._replace(strides=rows.strides), *destination)
        else:
            whole = [unpooled(rows.size - (level.taps - 1) * step)]
            job = Pass(program, arithmetic, source._replace(strides=[1]), whole, spares[number % 2])
        latest = spares[number % 2] = job.commit("doubling")
        job.add_taps(Cross(0, 0, job.loops, offsets))
    return latest._replace(strides=latest.strides if destination else rows.strides, cells=rows.cells * taps)
