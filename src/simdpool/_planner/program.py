"""Collects kernel calls, checks that each stays inside its buffers, and lays them out for C."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, cast

from numpy.typing import NDArray

from .._isa import Kernel, Settings
from .._native import ffi, lib
from .memory import EXTRA_OUTPUT, NO_BUFFER, ONCE, OUTPUT, SCRATCH, Loop, View

# Bytes read and written. Less than this is over before a second thread could join in...
BYTES_PER_THREAD = 96 * 1024
# ...and less than this before a sleeping one could wake.
BYTES_WORTH_WAKING = 2**21


_NO_OPERAND = (NO_BUFFER, 0, 0)
_NO_NEST = (0, ffi.NULL)
_array_type = functools.cache(lambda element: ffi.typeof(f"{element}[]"))


@dataclass(slots=True, eq=False, repr=False)
class Plan:
    """Never changed once made, so any number of threads may run it."""

    native: Any
    strategies: tuple[str, ...]
    kernels: tuple[str, ...]
    indirection_bytes: int
    _memory: list[Any]  # all that `native` points into

    def run_at(self, source: int, target: int, threads: int) -> bool:
        """Runs on bare addresses. False, with nothing written, if they overlap or are misaligned."""
        status = lib.simdpool_run_at(self.native, source, target, threads)
        return not status or succeeded(status)

    def after(self, earlier: Plan) -> Plan:
        """Both as one plan. The output of `earlier` must be laid out as this one's input."""
        native = ffi.new("struct simdpool_plan[]", [self.native[0]])
        native[0].earlier = earlier.native
        return Plan(native, self.strategies, self.kernels, self.indirection_bytes, [self, earlier])


def succeeded(status: int) -> bool:
    if status == lib.SIMDPOOL_NO_MEMORY:
        raise MemoryError("no memory is left for pooling's scratch")
    if status == lib.SIMDPOOL_BAD_INDEX:
        raise IndexError("indices holds a position outside the pooled axes; only -1 may stand for none")
    return bool(status == lib.SIMDPOOL_DONE)


class NeedsScratchError(Exception):
    """A program that was to stream from input to output needs more than one pass."""


class Program:
    """A plan in the making. Add the steps of one tile, then call `close_region`, and repeat."""

    def __init__(
        self, settings: Settings, sizes: Sequence[int], itemsizes: Sequence[int], streams: bool = False
    ) -> None:
        """`sizes` are the elements that each of the caller's four buffers spans."""
        self.settings, self._streams = settings, streams
        self.strategies: dict[str, None] = {}
        self._itemsizes = itemsizes
        self._bytes = [size * itemsize for size, itemsize in zip(sizes, itemsizes)] + [0]
        self._kernels: dict[str, None] = {}
        self._memory: list[Any] = []
        self._table_bytes = 0
        self._hasty = False
        self._regions: list[Any] = []
        self._tile_count = 0
        self._reusable: list[tuple[object, Any, list[Any], list[Any], int]] = []
        self._open_region()

    def _open_region(self) -> None:
        self._steps: list[Any] = []
        self._scratch_used = 0
        # For each operand: its buffer, and its first and stop in bytes from the tile's start.
        self._touched: list[tuple[int, int, int]] = []

    def reuse[**P, T](
        self, add_steps: Callable[Concatenate[Program, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Calls `add_steps`, or copies the steps of an equal call: regions often differ in one pass only."""
        call = self._scratch_used, add_steps, args, kwargs
        for earlier, result, steps, touched, scratch_used in self._reusable:
            if earlier == call:
                self._steps += steps
                self._touched += touched
                self._scratch_used = scratch_used
                return cast(T, result)
        step_count, touch_count = len(self._steps), len(self._touched)
        added = add_steps(self, *args, **kwargs)
        self._reusable.append(
            (call, added, self._steps[step_count:], self._touched[touch_count:], self._scratch_used)
        )
        return added

    def place(self, view: View, kind: str, itemsize: int, cells: int = 1) -> View:
        """Gives scratch its type and its place."""
        if view.itemsize:
            return view
        if self._streams:
            raise NeedsScratchError
        base = self._scratch_used
        self._scratch_used += -(-view.size * itemsize // 64) * 64
        return View(SCRATCH, view.strides, kind, itemsize, base, view.offset, view.size, cells)

    def array(self, element: str, values: Sequence[Any]) -> Any:
        array = ffi.new(_array_type(element), values)
        self._memory.append(array)
        return array

    def offsets(self, element: str, values: Sequence[int]) -> Any:
        self._table_bytes += 8 * len(values)
        return self.array(element, values)

    def table(self, element: str, values: NDArray[Any]) -> Any:
        self._table_bytes += values.nbytes
        self._memory.append(values)
        return ffi.from_buffer(_array_type(element), values)

    def _nest(self, loops: Sequence[Loop]) -> tuple[int, Any]:
        return (len(loops), self.array("struct simdpool_loop", loops)) if loops else _NO_NEST

    def add(
        self,
        kernel: Kernel,
        params: Any,
        member: str,
        arguments: Any,
        loops: Sequence[Loop],
        own_loops: int,
        reads: tuple[View, int, int, int],
        writes: tuple[View, int, int],
        extra_input: View | None = None,
        extra_output: View | None = None,
        workspace: View | None = None,
    ) -> None:
        """Adds a step. The kernel runs the last `own_loops` of `loops` itself.

        `reads` is a view, the kernel's start in it, and the elements that it needs from there, as a
        first and a stop. `writes` is a view, a start and a stop. Neither counts the loops.
        """
        source, source_start, first_read, read_stop = reads
        target, target_start, write_stop = writes
        for count, source_step, target_step, _ in loops:
            read_stop += (count - 1) * source_step
            write_stop += (count - 1) * target_step
        operands = [
            self._operand(source, source_start, first_read, read_stop),
            self._operand(target, target_start, 0, write_stop),
            self._operand(extra_input, source_start, first_read, read_stop) if extra_input else _NO_OPERAND,
            self._operand(extra_output, target_start, 0, write_stop) if extra_output else _NO_OPERAND,
        ]
        if workspace:
            operands[3] = (*self._operand(workspace, 0, 0, workspace.size)[:2], 0)
        nest = self._nest(loops[: len(loops) - own_loops])
        scratch_end = operands[0][1] + read_stop * source.itemsize if source.buffer == SCRATCH else 0
        self._steps.append(
            (kernel.entry, kernel.hasty, params, {member: arguments}, nest, *operands, scratch_end)
        )
        self._memory.append(params)
        self._kernels[kernel.name] = None
        self._hasty |= kernel.hasty is not kernel.entry

    def _operand(self, view: View, start: int, first: int, stop: int) -> tuple[int, int, int]:
        buffer, itemsize = view.buffer, view.itemsize
        offset = view.base + (view.offset + start) * itemsize
        self._touched.append((buffer, offset + first * itemsize, offset + stop * itemsize))
        return buffer, offset, itemsize

    def close_region(self, source: int, target: int, extra: int, loops: Sequence[Loop]) -> None:
        """Repeats the steps added since the last region over these loops, from these positions."""
        tiles, last_source, last_target = 1, source, target
        for count, source_step, target_step, _ in loops:
            tiles *= count
            last_source += (count - 1) * source_step
            last_target += (count - 1) * target_step
        self._bytes[SCRATCH] = max(self._bytes[SCRATCH], self._scratch_used)
        for buffer, first, stop in self._touched:
            if stop and buffer < SCRATCH:
                stop += (last_source if buffer < OUTPUT else last_target) * self._itemsizes[buffer]
            if stop > self._bytes[buffer] or first < 0 or source < 0 or target < 0:
                raise RuntimeError(
                    f"a plan would leave buffer {buffer}; please report this fault in simdpool"
                )
        steps = self.array("struct simdpool_step", self._steps)
        self._regions.append((self._tile_count, source, target, extra, self._nest(loops), len(steps), steps))
        self._tile_count += tiles
        self._open_region()

    def finish(self, to_place: int = 0) -> Plan:
        work = sum(self._bytes[: EXTRA_OUTPUT + 1])
        threads = max(min(self._tile_count, work // BYTES_PER_THREAD), 1)
        regions = self.array("struct simdpool_region", self._regions)
        fields = (self._tile_count, len(regions), regions, self._bytes, self._itemsizes, threads)
        flags = (work >= BYTES_WORTH_WAKING, self._hasty)
        native = self.array("struct simdpool_plan", [(*fields, *flags, to_place)])
        return Plan(native, tuple(self.strategies), tuple(self._kernels), self._table_bytes, self._memory)


def own(loops: Sequence[Loop], count: int) -> list[Loop]:
    """The loops, with enough added in front that a kernel can run `count` of them itself."""
    return [ONCE] * (count - len(loops)) + list(loops)
