"""One pass over a tile: its geometry, and a method that adds the call of each kernel family."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._dtypes import DTYPES
from .._isa import Kernel, best_for, kernels
from .._windows import Sliding, Spread, Table, Windows
from .arithmetic import Arithmetic
from .memory import Axis, Loop, View, merged, with_run
from .program import Program, own


class Cross(NamedTuple):
    """One segment of each of some axes: windows that all have the same taps."""

    source: int
    target: int
    loops: list[Loop]
    offsets: list[int]  # of the taps, in row-major order

    def along(self, axis: Axis, repeats: bool) -> list[Cross]:
        """This with each segment of one more axis. If taps may repeat, an empty window takes any."""
        windows, source_stride, target_stride, _ = axis
        step = windows.step * source_stride
        return [
            Cross(
                self.source + part.input * source_stride,
                self.target + part.output * target_stride,
                [
                    *self.loops,
                    (part.length, part.input_step * source_stride, part.output_step * target_stride, 0),
                ],
                [offset + tap * step for offset in self.offsets for tap in range(part.taps or repeats)],
            )
            for part in windows.segments()
        ]


def segment_count(axes: Sequence[Axis]) -> int:
    return math.prod([axis.windows.segment_count() for axis in axes])


def tap_count(axes: Sequence[Axis]) -> int:
    return math.prod([axis.windows.taps for axis in axes])


def rereads(axes: Sequence[Axis]) -> float:
    """How many windows hold a cell, on average."""
    return math.prod([w.taps * w.outputs / w.inputs for w, *_ in axes])


def undilated(axis: Axis) -> Sliding | None:
    return axis.windows if isinstance(axis.windows, Sliding) and axis.windows.dilation == 1 else None


def walk(axis: Axis) -> tuple[int, ...]:
    """A struct simdpool_walk."""
    w = axis.windows
    assert isinstance(w, Sliding | Spread)
    return w.inputs, w.outputs, w.before, axis.input_stride, axis.output_stride


def window_table(starts: Table, counts: Table, indices: Table | int = 0) -> Table:
    """An array of struct simdpool_window."""
    table = np.empty((len(starts), 3), np.intp)
    table[:, 0], table[:, 1], table[:, 2] = starts, counts, indices
    return table


class Pass:
    """Pools `source` into `target`: along `axes`, in runs of `channels`, over and over by `loops`."""

    def __init__(
        self, program: Program, arithmetic: Arithmetic, source: View, windows: Sequence[Windows], target: View
    ) -> None:
        self.program, self.arithmetic = program, arithmetic
        self.source, self.windows, self.target = source, windows, target
        self.axes: list[Axis] = []
        self.positions: list[int] = []  # of those axes among all
        self.taps = 1
        loops: list[Loop] = []
        for position, along in enumerate(windows):
            if along.pools:
                self.taps *= along.taps
                self.axes.append(Axis(along, source.strides[position], target.strides[position]))
                self.positions.append(position)
            else:
                loops.append((along.outputs, source.strides[position], target.strides[position], 0))
        self.loops, self.channels = with_run(loops)
        self.reducer = arithmetic.reducer(source)
        self.lanes = self.kernels("taps", "9p")[-1].lanes
        self.fits = self.taps <= arithmetic.capacity(source)
        self.is_narrow = 2 * self.channels <= self.lanes  # whether a vector has room for two pixels

    @property
    def has_dense_rows(self) -> bool:
        """Whether the pixels along the last pooled axis follow each other without gaps."""
        return self.axes[-1].input_stride == self.axes[-1].output_stride == self.channels

    @property
    def fills_a_vector(self) -> bool:
        """Whether some kernel takes a run of channels with no slow partial loads."""
        vectors = [kernel for kernel in self.kernels("taps", "9p") if kernel.lanes > 1]
        return not vectors or any([kernel.masked or kernel.lanes <= self.channels for kernel in vectors])

    def kernels(self, family: str, variant: str = "any") -> tuple[Kernel, ...]:
        return kernels(self.program.settings.isa, self.reducer, family, variant)

    def gathers_quickly(self, outputs: int) -> bool:
        """Whether lookups beat unzipping, for rows of so few outputs."""
        choices = self.kernels("gather")
        return bool(choices) and (choices[-1].masked or 4 * outputs <= self.lanes)

    def crosses(self, axes: Sequence[Axis]) -> list[Cross]:
        crosses = [Cross(0, 0, self.loops, [0])]
        for axis in axes:
            crosses = [
                longer for cross in crosses for longer in cross.along(axis, self.arithmetic.idempotent)
            ]
        return crosses

    def commit(self, strategy: str, kind: str = "") -> View:
        """Settles on a strategy, which then adds its calls."""
        self.program.strategies[strategy] = None
        kind = kind or self.arithmetic.result(self.source)
        self.params = self.arithmetic.params(self.source, self.target)
        self.target = self.program.place(
            self.target, kind, DTYPES[kind.removesuffix("short")].itemsize, self.source.cells * self.taps
        )
        return self.target

    def add(
        self,
        kernel: Kernel,
        member: str,
        arguments: Any,
        cross: Cross,
        loops: Sequence[Loop],
        own_loops: int,
        read: int,
        written: int,
        workspace: View | None = None,
    ) -> None:
        """Each call reads up to `read` from each of the cross's taps, and writes up to `written`."""
        offsets = cross.offsets or [0]
        reads = (self.source, cross.source, min(offsets), max(offsets) + read * bool(cross.offsets))
        writes = (self.target, cross.target, written)
        self.program.add(
            kernel, self.params, member, arguments, loops, own_loops, reads, writes, workspace=workspace
        )

    def add_taps(self, cross: Cross) -> None:
        loops, channels = with_run(cross.loops, self.channels)
        loops, count = own(loops, 1), len(cross.offsets)
        variant = max(count, 2) if self.arithmetic.idempotent else count
        kernel = best_for(self.kernels("taps", f"{variant}p") or self.kernels("taps", "9p"), channels)
        pixels, source_step, target_step, _ = loops[-1]
        itemsize = self.source.itemsize
        table = self.program.offsets("size_t", [offset * itemsize for offset in cross.offsets])
        arguments = (
            pixels,
            count,
            channels,
            table,
            source_step * itemsize,
            target_step * self.target.itemsize,
        )
        self.add(kernel, "taps", arguments, cross, loops, 1, channels, channels)

    def add_zeros(self, cross: Cross, run: int) -> None:
        """For sums of no taps."""
        self.add_taps(
            cross._replace(loops=[*cross.loops, (run // self.channels, self.channels, self.channels, 0)])
        )

    def add_spans(self, kernel: Kernel) -> None:
        """For the spans and collapse families, which take one axis."""
        [(windows, source_stride, target_stride, _)] = self.axes
        tap_stride, loops = windows.step * source_stride, own(self.loops, 1)

        def add(cross: Cross, table: Any, count: int, reach: int) -> None:
            arguments = (cross.loops[-1], count, table, self.channels, tap_stride, target_stride)
            written = (count - 1) * target_stride + self.channels
            self.add(kernel, "spans", arguments, cross, cross.loops, 1, reach + self.channels, written)

        # These kernels work on several rows at once, so many windows that are alike pass for rows.
        if (
            windows.segment_count() <= min(max(windows.outputs // 8, 3), 9)
            and windows.outputs >= min(loops[-1][0], self.lanes) + 4
        ):
            for part in windows.segments():
                steps = part.length, part.input_step * source_stride, part.output_step * target_stride, 0
                starts = part.input * source_stride, part.output * target_stride
                table = self.program.array("struct simdpool_window", [(0, part.taps, 0)])
                cross = Cross(*starts, own(merged([*loops, steps]), 1), [0])
                add(cross, table, 1, max(part.taps - 1, 0) * tap_stride)
            return
        firsts, counts = windows.table()
        table = self.program.table("struct simdpool_window", window_table(firsts * source_stride, counts))
        reach = int((firsts + (counts - 1) * windows.step).max(initial=0)) * source_stride
        add(Cross(0, 0, loops, [0]), table, windows.outputs, reach)

    def reach(self, axes: Sequence[Axis]) -> tuple[int, int]:
        """How far the whole of these axes reach in the source and in the target."""
        read = written = self.channels
        for windows, source_stride, target_stride, _ in axes:
            read += (windows.inputs - 1) * source_stride
            written += (windows.outputs - 1) * target_stride
        return read, written

    def add_planes(self, strategy: str, kernel: Kernel) -> View:
        """For the families that take two whole axes, borders and all."""
        target, loops = self.commit(strategy), own(self.loops, 1)
        arguments = (loops[-1], *map(walk, self.axes), self.channels)
        self.add(kernel, "slide", arguments, Cross(0, 0, loops, [0]), loops, 1, *self.reach(self.axes))
        return target

    def add_rows(self, kernel: Kernel, member: str, rest: Any, cross: Cross, read: int, written: int) -> None:
        """For the families whose arguments start with planes, rows and a cross."""
        loops = own(merged(cross.loops), 2)
        runs = (len(cross.offsets), self.program.offsets("ptrdiff_t", cross.offsets))
        self.add(kernel, member, (*loops[-2:], runs, *rest), cross, loops, 2, read, written)
