"""Runs a problem on arrays of any kind: as they are if kernels can take them, else band by band."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from . import _isa, _threads
from ._arrays import Array, dense_copy, dense_strides_in, empty, memory_order, pointer, usable_strides
from ._dtypes import whole_range
from ._native import ffi, lib
from ._pieces import pool_one_window
from ._planner import plans
from ._planner.program import Plan, succeeded
from ._problem import Problem
from ._windows import Sliding

BAND_BYTES = 2**21

Slices = tuple[slice, ...]


def forward(problem: Problem, x: Array) -> Array:
    order = memory_order(x.shape, x.strides)
    y = empty(problem.output_shape, problem.output_dtype, order)
    pool(problem, x, [y], order)
    return y


def with_indices(problem: Problem, x: Array, dtype: DTypeLike, relative: bool) -> tuple[Array, Array]:
    order = memory_order(x.shape, x.strides)
    y, indices = (
        empty(problem.output_shape, each, order) for each in (problem.output_dtype, np.dtype(dtype))
    )
    pool(problem, x, [y, indices], order, relative)
    return y, indices


def dense_plan(
    problem: Problem,
    order: tuple[int, ...],
    input_strides: tuple[int, ...] | None = None,
    index_bytes: int = 0,
) -> Plan:
    """For a dense result, and unless told otherwise a dense input. Needs windows that touch the input."""
    strides = (
        input_strides or dense_strides_in(order, problem.shape),
        dense_strides_in(order, problem.output_shape),
    )
    return plans.pooling(_isa.current(), problem, order, *strides, index_bytes, False)


def run(plan: Plan, inputs: Sequence[Array], outputs: Sequence[Array]) -> bool:
    """False, with nothing written, if the arrays overlap or are not aligned."""
    sources, targets = ([*map(pointer, arrays), ffi.NULL][:2] for arrays in (inputs, outputs))
    return succeeded(lib.simdpool_run(plan.native, *sources, *targets, _threads.current()[0]))


def pool(
    problem: Problem, x: Array, outputs: list[Array], order: tuple[int, ...], relative: bool = False
) -> Plan | None:
    """Writes the values to the first output, and their indices to the second if there is one.

    Returns the plan, if that was all the work.
    """
    if outputs[0].size == 0:
        return None
    if not problem.has_empty_windows():
        return _pool_touching(problem, x, outputs, order, relative)

    if found := touching(problem):
        cells, places, inside = found
        _pool_touching(inside, x[cells], [output[places] for output in outputs], order, relative)
    for axis, along in enumerate(problem.windows):
        if along.pools:
            misses = along.table()[1] == 0
            for output, value in zip(outputs, (_of_only_padding(problem), -1)):
                output[(slice(None),) * axis + (misses,)] = value
    return None


def touching(problem: Problem) -> tuple[Slices, Slices, Problem] | None:
    """The cells, outputs and problem without the windows that lie wholly beside the input, if any are left.

    Kernels get no such window. A dilated one may still miss every cell, and is put right afterwards.
    """
    cells = places = (slice(0, None),) * len(problem.windows)
    for axis, along in enumerate(problem.windows):
        if isinstance(along, Sliding) and along.pools:
            if not (kept := along.touching()):
                return None
            taken, problem = problem.cut(axis, kept.start, kept.stop)
            cells, places = _within(cells, axis, taken), _within(places, axis, slice(kept.start, kept.stop))
    return cells, places, problem


def _of_only_padding(problem: Problem) -> float:
    reduction = problem.reduction
    low, high = reduction.clamp or whole_range(problem.output_dtype)
    return {"max": low, "min": high}.get(reduction.name, min(max(0, low), high))


def _pool_touching(
    problem: Problem, x: Array, outputs: list[Array], order: tuple[int, ...], relative: bool
) -> Plan | None:
    if plan := _pool_in_place(problem, x, outputs, order, relative):
        return plan
    if any(np.may_share_memory(x, output) for output in outputs):
        apart = [empty(output.shape, output.dtype.newbyteorder("="), order) for output in outputs]
        _pool_touching(problem, x, apart, order, relative)
        for output, result in zip(outputs, apart):
            output[...] = result
        return None

    dtype, whole = problem.reduction.dtype, (slice(0, None),) * x.ndim
    for cells, places, band in _bands(problem, order, whole, whole):
        block, parts = x[cells], [output[places] for output in outputs]
        if not (block.flags.aligned and usable_strides(block, order, written=False)):
            if parts[0].size == 1 and block.nbytes > 2 * _band_bytes():
                pool_one_window(band, block, parts, relative, _band_bytes(), pool)
                continue
            block = dense_copy(block, dtype, order)
        if not _pool_in_place(band, block, parts, order, relative):
            results = [empty(part.shape, part.dtype.newbyteorder("="), order) for part in parts]
            if not _pool_in_place(band, block, results, order, relative):
                raise RuntimeError("a plan refused dense arrays; please report this fault in simdpool")
            for part, result in zip(parts, results):
                part[...] = result
    return None


def _pool_in_place(
    problem: Problem, x: Array, outputs: list[Array], order: tuple[int, ...], relative: bool
) -> Plan | None:
    """Pools without a copy, if the arrays allow it, and returns the plan."""
    input_strides = usable_strides(x, order, written=False)
    output_strides, *others = {usable_strides(output, order, written=True) for output in outputs}
    if not input_strides or not output_strides or others:
        return None
    index_bytes = outputs[1].itemsize if outputs[1:] else 0
    if problem.first_index and (relative or not index_bytes):  # so that pieces can share a plan
        problem = problem._replace(first_index=0)
    plan = plans.pooling(_isa.current(), problem, order, input_strides, output_strides, index_bytes, relative)
    return plan if run(plan, [x], outputs) else None


def _band_bytes() -> int:
    return 8 * (_isa.current().tile_bytes or 0) or BAND_BYTES


def _bands(
    problem: Problem, order: Sequence[int], cells: Slices, places: Slices
) -> Iterator[tuple[Slices, Slices, Problem]]:
    """Halves the problem until it is small, or until its halves would share most of their cells."""
    sizes = math.prod(problem.shape) * problem.reduction.dtype.itemsize, math.prod(problem.output_shape) * 8
    if max(sizes) > _band_bytes():
        for axis in order:
            along = problem.windows[axis]
            middle = along.outputs // 2
            if middle and (sizes[1] > sizes[0] * 8 or along.reach(middle) <= 0.7 * along.inputs):
                for first, stop in ((0, middle), (middle, along.outputs)):
                    taken, half = problem.cut(axis, first, stop)
                    yield from _bands(
                        half, order, _within(cells, axis, taken), _within(places, axis, slice(first, stop))
                    )
                return
    yield cells, places, problem


def _within(slices: Slices, axis: int, part: slice) -> Slices:
    start = slices[axis].start
    return (*slices[:axis], slice(start + part.start, start + part.stop), *slices[axis + 1 :])
