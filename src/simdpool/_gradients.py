"""Backward passes and unpooling: a scatter for max and min, and for sums a pooling the other way."""

import contextlib
import functools
import math
from collections.abc import Sequence

import numpy as np

from . import _execute, _isa
from ._arrays import Array, dense_copy, empty, memory_order
from ._dtypes import DTYPES, DType, gradient_dtype
from ._planner import blocks, plans
from ._planner.program import Plan
from ._problem import Problem, Reduction, along_axis
from ._windows import Sliding, Spread, Windows, transposed


def backward(
    problem: Problem, grad: Array, x: Array, indices: Array | None, relative: bool, out: Array
) -> Plan | None:
    """Writes `out`. Returns the plan, if running that on `grad` and `indices` was all the work."""
    reduction = problem.reduction
    if out.size == 0:
        return None
    is_direct = not reduction.clamp and not (reduction.selects and (indices is None or relative))
    unclamped = problem._replace(reduction=reduction._replace(clamp=None)) if reduction.clamp else problem
    y, may_repeat = None, True
    if reduction.selects and indices is None:
        index_dtype = np.int32 if math.prod(problem.index_shape(relative=False)) <= 2**31 else np.int64
        y, indices = _execute.with_indices(unclamped, x, index_dtype, False)
        may_repeat = any(
            not isinstance(w, Sliding) or (w.extent > w.stride and w.outputs > 1) for w in problem.windows
        )
    elif indices is not None and relative:
        indices = _absolute(problem, indices)
    if reduction.clamp:
        y = _execute.forward(unclamped, x) if y is None else y
        with np.errstate(invalid="ignore"):
            grad = np.where((y < reduction.clamp[0]) | (y > reduction.clamp[1]), grad.dtype.type(0), grad)

    if indices is None:
        plan = _spread(problem, grad, x, out)
    else:
        plan = scatter(grad, indices, problem.axes, out, may_repeat, spread_windows(problem))
    return plan if is_direct else None


@functools.lru_cache(maxsize=64)
def _backwards(problem: Problem) -> tuple[Problem, bool]:
    """What pools the gradients of a sum or a mean, and whether they must each be divided first."""
    reduction = problem.reduction
    divisor = 1 if reduction.name == "sum" else reduction.divisor
    if not divisor and not reduction.ignore_nan:
        divisors = reduction.divisors(problem.windows, reduction.count_include_pad)
        divisor = max(divisors, 1) if isinstance(divisors, int) else None
    if divisor:
        reduction = Reduction("mean", reduction.dtype, divisor=divisor)
    else:
        reduction = Reduction("sum", gradient_dtype(reduction.dtype), narrowed=reduction.dtype)
    windows = tuple([transposed(along) if along.pools else along for along in problem.windows])
    return Problem(reduction, windows, problem.axes, problem.output_shape), not divisor


def _spread(problem: Problem, grad: Array, x: Array, out: Array) -> Plan | None:
    """Each cell's gradient is the sum over the windows that hold it."""
    reduction, order = problem.reduction, memory_order(out.shape, out.strides)
    backwards, divides_first = _backwards(problem)
    wide = backwards.reduction.dtype
    quotients = empty(grad.shape, wide, order) if divides_first else grad
    if reduction.ignore_nan:
        with np.errstate(invalid="ignore"):
            nans = np.isnan(x)
        if divides_first:
            missing = _execute.forward(problem._replace(reduction=Reduction("sum", nans.dtype)), nans)
            numbers = reduction.divisors(problem.windows, reduction.count_include_pad) - missing
            np.divide(grad, np.maximum(numbers, 1).astype(wide), out=quotients, dtype=wide)
        _execute.pool(backwards, quotients, [out], order)
        np.copyto(out, reduction.dtype.type(0), where=nans)
        return None
    if not divides_first:
        return _execute.pool(backwards, grad, [out], order)
    dividing, dense = plans.dividing(_isa.current(), problem, order), _dense(grad, reduction.dtype, order)
    _execute.run(dividing, [dense], [quotients])
    spreading = _execute.pool(backwards, quotients, [out], order)
    return spreading.after(dividing) if spreading and dense is grad else None


def _absolute(problem: Problem, taps: Array) -> Array:
    """Positions among the pooled axes, from positions in the windows."""
    rest = _signed(taps).astype(np.int64)
    is_none = rest == -1
    is_valid = rest >= 0
    positions = np.zeros_like(rest)
    for axis, weight in reversed(list(enumerate(problem.index_weights(relative=False)))):
        if axis in problem.axes:
            along = problem.windows[axis]
            starts, counts = (along_axis(values, axis, taps.ndim) for values in along.table())
            rest, tap = np.divmod(rest, along.kernel if isinstance(along, Sliding) else counts)
            if isinstance(along, Sliding) and along.is_padded:
                tap -= along_axis(along.skipped(), axis, taps.ndim)
                is_valid &= (tap >= 0) & (tap < counts)
            positions += tap * (along.step * weight) + starts * weight
    if not (is_valid & (rest == 0) | is_none).all():
        raise IndexError(
            "indices holds a tap outside its window or in the padding; only -1 may stand for none"
        )
    positions[is_none] = -1
    return positions


def _signed(indices: Array) -> Array:
    """The largest uint64 must not pass for -1."""
    return np.minimum(indices, np.uint64(2**63 - 1)) if indices.dtype.str[1:] == "u8" else indices


def spread_windows(problem: Problem) -> tuple[Windows, ...]:
    """For each pooled axis, the windows that hold each cell."""
    return tuple([transposed(problem.windows[axis]) for axis in problem.axes])


def likely_windows(source: Sequence[int], target: Sequence[int], axes: Sequence[int]) -> tuple[Windows, ...]:
    """Unpooling is not told the windows. Where the axes double, they are nearly always of 2 cells."""
    if any([abs(2 * source[axis] - target[axis]) > 1 for axis in axes]):
        return ()
    return tuple([Spread(source[axis], target[axis], 2, 2, 1, 0) for axis in axes])


def scatter(
    values: Array, indices: Array, axes: Sequence[int], out: Array, adds: bool, windows: tuple[Windows, ...]
) -> Plan | None:
    """Zeroes `out`, then adds or puts each value at its index. `axes` ascend.

    It is quicker if each index lies in its own window of `windows`, which are transposed. Returns the
    plan that did it, if that took the arrays as they are.
    """
    if values.size == 0 or out.size == 0:
        if (indices != -1).any():
            raise IndexError("indices holds a position, but the pooled axes of the result are empty")
        out[...] = 0
        return None
    order = _side_by_side(memory_order(out.shape, out.strides), axes)
    dtype = out.dtype if out.dtype.isnative else out.dtype.newbyteorder("=")
    index_dtype = DTYPES["s32" if np.can_cast(indices.dtype, np.int32) else "s64"]
    inputs = [_dense(values, dtype, order), _dense(_signed(indices), index_dtype, order)]
    *quick, general = scatter_plans(values.shape, out.shape, axes, order, dtype, index_dtype, adds, windows)
    if not _is_dense(out, dtype, order) or any([np.may_share_memory(x, out) for x in inputs]):
        result = empty(out.shape, dtype, order)
        scatter(inputs[0], inputs[1], axes, result, adds, windows)
        out[...] = result
        return None
    is_direct = inputs[0] is values and inputs[1] is indices
    for plan in quick:
        with contextlib.suppress(IndexError):
            _execute.run(plan, inputs, [out])
            return plan if is_direct else None
    _execute.run(general, inputs, [out])
    return general if is_direct else None


def _side_by_side(order: tuple[int, ...], axes: Sequence[int]) -> tuple[int, ...]:
    """The kernel needs the pooled axes next to each other in memory, in their own order."""
    first = min(map(order.index, axes))
    if order[first : first + len(axes)] == tuple(axes):
        return order
    return (*[axis for axis in order if axis not in axes], *axes)


def scatter_plans(
    source: Sequence[int],
    target: Sequence[int],
    axes: Sequence[int],
    order: tuple[int, ...],
    dtype: DType,
    index_dtype: DType,
    adds: bool,
    windows: tuple[Windows, ...],
) -> list[Plan]:
    """For dense arrays of the shapes `source` and `target`, if kernels can take them as they are.

    Any plan before the last is quicker, but fails for an index outside its own window.
    """
    if index_dtype not in (DTYPES["s32"], DTYPES["s64"]) or _side_by_side(order, axes) != order:
        return []
    first, settings, index_bytes = order.index(axes[0]), _isa.current(), index_dtype.itemsize
    parts = (target, order[:first]), (source, axes), (target, axes), (target, order[first + len(axes) :])
    planes, pixels, cells, channels = [math.prod([shape[axis] for axis in part]) for shape, part in parts]
    sizes = planes, pixels, cells, channels
    adds = adds and pixels > 1  # one value has nothing to be added to
    quick = blocks.routing(settings, dtype, index_bytes, planes, windows, channels)
    # Half floats would add up by way of float32, which windows that do not overlap have no need of.
    if not quick and adds and dtype.itemsize == 2 and all([along.taps == 1 for along in windows]):
        quick = plans.scattering(settings, dtype, index_bytes, "claim", *sizes)
    general = plans.scattering(settings, dtype, index_bytes, "add" if adds else "put", *sizes)
    return [quick, general] if quick else [general]


def _is_dense(x: Array, dtype: DType, order: Sequence[int]) -> bool:
    return x.dtype == dtype and x.flags.aligned and x.transpose(order).flags.c_contiguous


def _dense(x: Array, dtype: DType, order: Sequence[int]) -> Array:
    return x if _is_dense(x, dtype, order) else dense_copy(x, dtype, order)
