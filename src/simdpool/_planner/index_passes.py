"""One pass over a tile that finds indices too, and the choice of its kernel family."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._dtypes import is_float
from .._isa import Kernel, best_for, fitting, kernels
from .._native import ffi
from .._problem import Reduction
from .._windows import Sliding, Windows, unpooled
from .arithmetic import ones, params, sign_bit
from .lookups import Row, lookups, pixels_per_block
from .memory import Axis, Loop, View, merged, with_run
from .passes import tap_count, window_table
from .program import Program, own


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


class IndexPass:
    def __init__(
        self,
        program: Program,
        reduction: Reduction,
        numbering: Numbering,
        source: View,
        windows: Sequence[Windows],
        target: View,
        positions: Sequence[int],
        ascends: bool = False,
    ) -> None:
        """`ascends` says that any earlier passes took only axes that count for less in an index."""
        self.ascends = ascends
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

    def per_block(self) -> int:
        """How many windows along the last axis a gather takes at once."""
        last = self.axes[-1]
        gathers = self.kernels("arggather") and last.input_stride == last.output_stride == self.channels
        return pixels_per_block(last.windows, self.channels, self.lanes) if gathers else 0

    def collapsing(self) -> Kernel | None:
        """The kernel that takes each window's rows as whole vectors, if they are long enough."""
        windows, source_stride, _, _ = self.axes[-1]
        if not self.channels == windows.step == source_stride == 1 or windows.taps < 2:
            return None
        shortest = min([part.taps for part in windows.segments()])
        return next((k for k in reversed(self.kernels("argcollapse")) if k.lanes <= shortest), None)

    def wastes_lanes(self) -> bool:
        """Whether few channels under long windows leave lanes idle, or wait on one chain of comparisons."""
        if self.channels >= 2 * self.lanes or tap_count(self.axes[:-1]) < 4 or self.collapsing():
            return False
        if self.axes[-1].windows.moves_by_one:
            return False  # a row of windows passes for the channels of one
        shrinkage = self.axes[0].windows.inputs / self.axes[0].windows.outputs
        if 4 * self.channels <= self.lanes:
            return shrinkage >= 2 * self.per_block()
        return shrinkage >= (8 if self.channels < self.lanes else 16)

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
        windows, forced = self.axes[-1].windows, self.program.settings.strategy
        everything = range(windows.outputs)
        if prior or own_shapes or forced == "spans":
            self._add_spans(indices, everything, prior, own_shapes)
            return
        if forced not in ("gather", "collapse") and self._add_rows(indices):
            return
        per_block = self.per_block()
        gathers = forced != "collapse" and per_block >= (1 if forced == "gather" or self.channels == 1 else 2)
        if forced not in ("gather", "collapse") and self._add_run(indices, per_block * gathers):
            return
        is_long = not gathers or (forced != "gather" and windows.taps > 3 * per_block)
        if is_long and (kernel := self.collapsing()):
            self._add_spans(indices, everything, collapsing=kernel)
        elif gathers:
            self._add_gather(self.kernels("arggather")[-1], indices)
        else:
            self._add_spans(indices, everything)

    def _add_rows(self, indices: View) -> bool:
        """Takes short windows over one channel, with a window to each lane."""
        w, source_stride, target_stride, weight = self.axes[-1]
        if (
            not isinstance(w, Sliding)
            or not self.channels == w.dilation == source_stride == target_stride == 1
        ):
            return False
        choices = self.kernels("argrows", f"{w.kernel}s{w.stride}")
        lead = w.kernel - 2 - w.before
        inputs, needed = w.inputs - lead, (w.outputs - 1) * w.stride + (2 if w.kernel == 2 else 1)
        if not choices or w.before < 0 or lead < 0 or not needed <= inputs < 2**30:
            return False
        self.program.strategies["unzip"] = None
        first_index, output_index = (0, 0) if self.relative else (-w.before * weight, w.stride * weight)
        for cross in self.crosses(own_shapes=False):
            offsets, numbers = cross.offsets, [i + first_index for i in cross.indices]
            if (len(offsets), w.kernel) == (2, 3):
                # Kernels are quickest on squares, and a run that is taken twice changes nothing.
                offsets, numbers = offsets[:1] + offsets, numbers[:1] + numbers
            cross = cross._replace(source=cross.source + lead, offsets=offsets, indices=numbers)
            loops = own(cross.loops, 2)
            unzip = (*loops[-2:], self._runs(cross), inputs, w.outputs, lead)
            arguments = (unzip, weight, output_index, indices.itemsize)
            self._add(
                fitting(choices, w.outputs), "argrows", arguments, cross, loops, 2, inputs, w.outputs, indices
            )
        return True

    def _add_run(self, indices: View, per_block: int) -> bool:
        """At stride 1, the windows between a row's borders pass for the channels of one."""
        w, source_stride, target_stride, weight = self.axes[-1]
        first, stop, period, advance = w.pattern()
        is_dense = source_stride == target_stride == self.channels
        if (
            not is_dense
            or (period, advance) != (1, 1)
            or not self.channels < self.lanes <= (stop - first) * self.channels
        ):
            return False
        if stop - first < per_block * (2 * (w.outputs - stop + first) + 1):
            return False  # each border's window costs as much as two blocks of a gather
        steps = np.arange(stop - first).repeat(self.channels) * (0 if self.relative else weight)
        self._add_spans(
            indices, range(first, first + 1), channel_indices=steps.astype(f"i{self.index_bytes}")
        )
        for border in filter(None, (range(first), range(stop, w.outputs))):
            self._add_spans(indices, border)
        return True

    def _add_spans(
        self,
        indices: View,
        outputs: range,
        prior: View | None = None,
        own_shapes: bool = False,
        *,
        collapsing: Kernel | None = None,
        channel_indices: NDArray[Any] | None = None,
    ) -> None:
        windows, source_stride, target_stride, weight = self.axes[-1]
        self.program.strategies["collapse" if collapsing else "spans"] = None
        channels, numbers = self.channels, ffi.NULL
        if channel_indices is not None:
            channels, numbers = len(channel_indices), self.program.table("char", channel_indices)
        kernel = collapsing or best_for(self.kernels("argspans"), channels)

        origin, part = windows.cut(outputs.start, outputs.stop)
        starts, counts = part.table()
        starts, counts = (starts + origin) * (counts > 0), np.maximum(counts, 1)
        weight = 1 if own_shapes else weight
        firsts: Any = starts if not self.relative else part.skipped() if isinstance(part, Sliding) else 0
        table = self.program.table(
            "struct simdpool_window", window_table(starts * source_stride, counts, firsts * weight)
        )
        tap_stride, tap_index = (
            windows.step * source_stride,
            weight if self.relative else weight * windows.step,
        )
        read = int((starts + (counts - 1) * windows.step).max()) * source_stride + channels
        written = (len(outputs) - 1) * target_stride + channels
        for cross in self.crosses(own_shapes):
            cross = cross._replace(target=cross.target + outputs.start * target_stride)
            loops = own(cross.loops, 1)
            spans = (loops[-1], len(outputs), table, channels, tap_stride, target_stride)
            arguments = (
                spans,
                self._runs(cross),
                tap_index,
                own_shapes,
                indices.itemsize,
                numbers,
                self.ascends,
            )
            self._add(kernel, "argspans", arguments, cross, loops, 1, read, written, indices, prior)

    def _add_gather(self, kernel: Kernel, indices: View) -> None:
        self.program.strategies["gather"] = None
        row, entry = Row(self.axes[-1].windows, self.channels), kernel.entry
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
            found.folds_halves,
            indices.itemsize,
        )
        for cross in self.crosses(own_shapes=False):
            loops = own(cross.loops, 2)
            arguments = (*loops[-2:], self._runs(cross), *rest)
            self._add(kernel, "gather", arguments, cross, loops, 2, row.inputs, row.outputs, indices)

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
        prior: View | None = None,
    ) -> None:
        reads = (self.source, cross.source, 0, max(cross.offsets) + read)
        writes = (self.target, cross.target, written)
        self.program.add(
            kernel, self.params, member, arguments, loops, own_loops, reads, writes, prior, indices
        )
