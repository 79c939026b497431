"""The steps that give one tile its maxima or minima and their indices.

Ties go to the first cell in row-major order, so the kernels' innermost taps run along the last pooled
axis, wherever that lies in memory. When the axes go one by one, later passes compare the indices.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._dtypes import is_float
from .._isa import Kernel, best_for, kernels
from .._problem import Reduction
from .._windows import Adaptive, Sliding, Windows, unpooled
from .arithmetic import ones, params, sign_bit
from .lookups import Row, lookups, pixels_per_block
from .memory import Axis, Loop, View, merged, scratch_for, with_run
from .passes import segment_count, tap_count, window_table
from .program import Program, own
from .values import add_clamp

MOST_STEPS = 64


class Numbering(NamedTuple):
    weights: Sequence[int]  # for each axis of the tile; they fall in the order of the logical axes
    relative: bool
    is_wide: bool  # whether an index may need more than 31 bits


class _Cross(NamedTuple):
    source: int
    target: int
    loops: list[Loop]
    offsets: list[int]
    indices: list[int]


def add_indices(
    program: Program,
    reduction: Reduction,
    numbering: Numbering,
    source: View,
    windows: Sequence[Windows],
    target: View,
    indices: View,
) -> None:
    weights = numbering.weights
    # An axis that is numbered counts as pooled, even if its windows are single cells.
    positions = [position for position, along in enumerate(windows) if along.pools or weights[position]]
    positions.sort(key=lambda position: (weights[position] > 0, -weights[position]))
    own_shapes = numbering.relative and any(isinstance(along, Adaptive) for along in windows)

    job = _Pass(program, reduction, numbering, source, windows, target, positions)
    prior = None
    forced = program.settings.strategy
    is_large = tap_count(job.axes) > 3 * sum([axis.windows.taps for axis in job.axes]) and job.overlaps()
    is_long = tap_count(job.axes[:-1]) > 256 or segment_count(job.axes[:-1]) > MOST_STEPS
    is_slow = is_large or is_long or (job.wastes_lanes() and forced not in ("gather", "spans"))
    if len(positions) > 1 and not own_shapes and (forced == "separable" or is_slow):
        program.strategies["separable"] = None
        windows = list(windows)
        # The outermost axis has the longest runs, but gathers only serve a first pass.
        turns = sorted(positions, reverse=not job.wastes_lanes() and 2 * job.channels <= job.lanes)
        for position in turns[:-1]:
            alone = [w if other == position else unpooled(w.inputs) for other, w in enumerate(windows)]
            partial = program.place(scratch_for(alone), source.kind, source.itemsize)
            job = _Pass(program, reduction, numbering, source, alone, partial, [position])
            found = program.place(scratch_for(alone), "", job.index_bytes)
            job.add(found, prior)
            source, prior, windows[position] = partial, found, unpooled(windows[position].outputs)
        job = _Pass(program, reduction, numbering, source, windows, target, turns[-1:])
    job.add(indices, prior, own_shapes)
    add_clamp(program, reduction, windows, target)


class _Pass:
    def __init__(
        self,
        program: Program,
        reduction: Reduction,
        numbering: Numbering,
        source: View,
        windows: Sequence[Windows],
        target: View,
        positions: Sequence[int],
    ) -> None:
        self.program, self.source, self.target, self.relative = program, source, target, numbering.relative
        everything = list(map(Axis, windows, source.strides, target.strides, numbering.weights, strict=True))
        self.axes = [everything[position] for position in positions] or [Axis(unpooled(1), 0, 0)]
        rest = [axis for position, axis in enumerate(everything) if position not in positions]
        self.loops, self.channels = with_run([(w.outputs, a, b, 0) for w, a, b, _ in rest])

        dtype, is_min = reduction.dtype, reduction.name == "min"
        if is_float(dtype):
            kind, flip = source.kind, sign_bit(dtype) * is_min
        else:  # one kernel serves both signs
            kind = f"{'u' if dtype.itemsize < 4 else 's'}{8 * dtype.itemsize}"
            flip = sign_bit(dtype) * (kind != source.kind) ^ ones(dtype) * is_min
        self.params = params(dtype, flip=flip, mask=(2**64 - 1) * reduction.ignore_nan)
        self.reducer = f"{kind}_argmax"
        self.isa = "scalar" if numbering.is_wide and dtype.itemsize < 8 else program.settings.isa
        widest = self.kernels("argspans")[-1]
        self.lanes, self.index_bytes = widest.lanes, widest.entry.lane_index_bytes

    def kernels(self, family: str, variant: str = "any") -> tuple[Kernel, ...]:
        choices = kernels(self.isa, self.reducer, family, variant)
        # The scalar kernels' indices are wider, and the passes of a tile must agree on that.
        return tuple([kernel for kernel in choices if kernel.lanes > 1]) or choices

    def wastes_lanes(self) -> bool:
        """Whether few channels under long windows leave most of each vector idle."""
        last = self.axes[-1]
        if 4 * self.channels > self.lanes or tap_count(self.axes[:-1]) < 4:
            return False
        gathers = self.kernels("arggather") and last.input_stride == self.channels
        per_block = pixels_per_block(last.windows, self.channels, self.lanes) if gathers else 0
        return 2 * per_block <= self.axes[0].windows.inputs / self.axes[0].windows.outputs

    def overlaps(self) -> bool:
        return (
            tap_count(self.axes)
            * math.prod([axis.windows.outputs / axis.windows.inputs for axis in self.axes])
            > 3
        )

    def crosses(self, own_shapes: bool) -> list[_Cross]:
        """The segments of all axes but the last. With `own_shapes` an index counts rows of its own window."""
        crosses = []
        for parts in itertools.product(*[axis.windows.segments() for axis in self.axes[:-1]]):
            source, target, loops, offsets, indices = 0, 0, list(self.loops), [0], [0]
            for (windows, source_stride, target_stride, weight), part in zip(self.axes, parts):
                taps = range(max(part.taps, 1))
                source += part.input * source_stride
                target += part.output * target_stride
                extra = 0 if self.relative else part.input_step * weight
                loops.append(
                    (part.length, part.input_step * source_stride, part.output_step * target_stride, extra)
                )
                offsets = [offset + tap * windows.step * source_stride for offset in offsets for tap in taps]
                first, step = (part.skipped, 1) if self.relative else (part.input, windows.step)
                indices = [index + (first + tap * step) * weight for index in indices for tap in taps]
            crosses.append(
                _Cross(
                    source,
                    target,
                    merged(loops),
                    offsets,
                    list(range(len(offsets))) if own_shapes else indices,
                )
            )
        return crosses

    def add(self, indices: View, prior: View | None, own_shapes: bool = False) -> None:
        windows, source_stride, target_stride, weight = self.axes[-1]
        forced = self.program.settings.strategy
        is_plain = not prior and not own_shapes and source_stride == self.channels and forced != "spans"
        gathers = self.kernels("arggather") if is_plain and target_stride == self.channels else ()
        fewest = 1 if forced == "gather" or self.channels == 1 else 2
        if (
            gathers
            and forced != "collapse"
            and pixels_per_block(windows, self.channels, gathers[-1].lanes) >= fewest
        ):
            self._add_gather(gathers[-1], indices)
            return

        starts, counts = windows.table()
        counts = np.maximum(counts, 1)
        family, kernel = "spans", best_for(self.kernels("argspans"), self.channels)
        if is_plain and self.channels == windows.step == tap_count(self.axes[:-1]) == 1:
            shortest = counts.min()
            if collapses := [kernel for kernel in self.kernels("argcollapse") if kernel.lanes <= shortest]:
                family, kernel = "collapse", collapses[-1]
        self.program.strategies[family] = None

        weight = 1 if own_shapes else weight
        firsts: Any = (
            starts if not self.relative else windows.skipped() if isinstance(windows, Sliding) else 0
        )
        table = self.program.table(
            "struct simdpool_window", window_table(starts * source_stride, counts, firsts * weight)
        )
        tap_index = weight if self.relative else weight * windows.step
        read = int((starts + (counts - 1) * windows.step).max()) * source_stride + self.channels
        written = (windows.outputs - 1) * target_stride + self.channels
        for cross in self.crosses(own_shapes):
            loops = own(cross.loops, 1)
            spans = (
                loops[-1],
                windows.outputs,
                table,
                self.channels,
                windows.step * source_stride,
                target_stride,
            )
            arguments = (spans, self._runs(cross), tap_index, own_shapes, indices.itemsize)
            self._add(kernel, "argspans", arguments, cross, loops, 1, read, written, indices, prior)

    def _add_gather(self, kernel: Kernel, indices: View) -> None:
        self.program.strategies["gather"] = None
        w = self.axes[-1].windows
        row, entry = Row(w, self.channels), kernel.entry
        are_pairs = isinstance(w, Sliding) and (w.kernel, w.extent, w.stride) == (2, 2, 2) and not w.is_padded
        unzips = are_pairs and self.channels == 1
        found = lookups(
            row,
            kernel.lanes,
            entry.lane_bytes,
            entry.lookup_bytes,
            True,
            (self.axes[-1].weight, self.relative),
        )
        blocks = self.program.table("struct simdpool_block", found.blocks)
        rest = (
            row.outputs,
            len(blocks),
            blocks,
            found.lookups,
            self.program.table("char", found.tables),
            kernel.lanes,
            indices.itemsize,
            unzips,
        )
        for cross in self.crosses(own_shapes=False):
            loops = own(cross.loops, 2)
            arguments = (*loops[-2:], self._runs(cross), *rest)
            unrolled = self.kernels("arggather", f"{len(cross.offsets)}x{found.lookups}")
            self._add(
                (unrolled or [kernel])[-1],
                "gather",
                arguments,
                cross,
                loops,
                2,
                row.inputs,
                row.outputs,
                indices,
                None,
            )

    def _runs(self, cross: _Cross) -> tuple[int, Any, Any]:
        offsets, indices = (
            self.program.offsets("ptrdiff_t", values) for values in (cross.offsets, cross.indices)
        )
        return len(offsets), offsets, indices

    def _add(
        self,
        kernel: Kernel,
        member: str,
        arguments: Any,
        cross: _Cross,
        loops: list[Loop],
        own_loops: int,
        read: int,
        written: int,
        indices: View,
        prior: View | None,
    ) -> None:
        reads = (self.source, cross.source, 0, max(cross.offsets) + read)
        writes = (self.target, cross.target, written)
        self.program.add(
            kernel, self.params, member, arguments, loops, own_loops, reads, writes, prior, indices
        )
