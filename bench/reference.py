"""The right answers, in plain NumPy, one pooled axis at a time."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from .case import DTYPES, FLOATS, RELU6, Case

Index = tuple[slice, ...]


def taps(case: Case, pooled_axis: int) -> Iterator[tuple[Index, Index]]:
    """Pairs of (outputs, the cells that they take in) along one axis, each window's in rising order."""
    leading = (slice(None),) * case.axes[pooled_axis]
    size, outputs = case.size[pooled_axis], case.output_size[pooled_axis]
    if case.adaptive:
        for output in range(outputs):
            for cell in range(output * size // outputs, -(-(output + 1) * size // outputs)):
                yield (*leading, slice(output, output + 1)), (*leading, slice(cell, cell + 1))
        return
    window = case.windows[pooled_axis]
    for tap in range(window.kernel):
        offset = tap * window.dilation - window.padding
        first = max(0, -(offset // window.stride))
        last = min(outputs - 1, (size - 1 - offset) // window.stride)
        if first <= last:
            cells = slice(first * window.stride + offset, last * window.stride + offset + 1, window.stride)
            yield (*leading, slice(first, last + 1)), (*leading, cells)


def resized(array: np.ndarray, axis: int, length: int) -> tuple[int, ...]:
    """The shape of `array` with another length along one axis."""
    return (*array.shape[:axis], length, *array.shape[axis + 1 :])


def identity(reduction: str, dtype: np.dtype) -> float:
    """The value that a window starts from."""
    if reduction in ("avg", "sum"):
        return 0
    if dtype.kind == "b":
        return reduction == "min"
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if reduction == "min" else np.iinfo(dtype).min
    return math.inf if reduction == "min" else -math.inf


def result_dtype(case: Case) -> np.dtype:
    dtype = DTYPES[case.dtype]
    return np.zeros(1, dtype).sum().dtype if case.reduction == "sum" and case.dtype not in FLOATS else dtype


def cells_inside(case: Case) -> np.ndarray:
    """How many cells of each window lie inside the input, shaped to broadcast over the result."""
    plane = [length if axis in case.axes else 1 for axis, length in enumerate(case.input_shape)]
    return _fold(case, np.ones(plane), "sum")


def divisor(case: Case) -> np.ndarray:
    """What an average divides by: the padding counts, but `ceil_mode`'s overhang does not."""
    if case.adaptive:
        return cells_inside(case)
    counts = []
    for window in case.windows:
        room = window.size + 2 * window.padding - np.arange(window.outputs) * window.stride
        counts.append(np.minimum(window.kernel, -(-room // window.dilation)))
    return np.expand_dims(functools.reduce(np.multiply.outer, counts), case.to_channels_first[:2])


def forward(case: Case, x: np.ndarray) -> np.ndarray:
    values = _comparable(x) if case.selects else x.astype(np.float64)
    if case.ignore_nan:
        present = ~np.isnan(values)
        counts = _fold(case, present.astype(np.float64), "sum")
        y = _fold(case, np.where(present, values, identity(case.reduction, values.dtype)), case.reduction)
        y[(counts == 0) & (cells_inside(case) > 0)] = np.nan
    else:
        counts = divisor(case)
        y = _fold(case, values, case.reduction)
    if case.reduction == "avg":
        y /= np.maximum(counts, 1)
        if case.dtype not in FLOATS:
            y = np.rint(y)
    if case.clamp:
        y = np.clip(y, *RELU6)
    return y.astype(result_dtype(case), copy=False)


def indices(case: Case, x: np.ndarray) -> np.ndarray:
    """Where each window's winner lies among the pooled axes, for an `x` with no NaN."""
    beats = np.greater if case.reduction == "max" else np.less
    values = _comparable(x)
    plane = np.expand_dims(np.arange(math.prod(case.size)).reshape(case.size), case.to_channels_first[:2])
    positions = np.broadcast_to(plane, x.shape)
    # The last axis goes first so that ties fall to the first cell in row-major order.
    for pooled_axis in reversed(range(case.rank)):
        shape = resized(values, case.axes[pooled_axis], case.output_size[pooled_axis])
        best, winners = np.zeros(shape, values.dtype), np.full(shape, -1, np.int64)
        for outputs, cells in taps(case, pooled_axis):
            wins = beats(values[cells], best[outputs]) | (winners[outputs] < 0)
            best[outputs] = np.where(wins, values[cells], best[outputs])
            winners[outputs] = np.where(wins, positions[cells], winners[outputs])
        values, positions = best, winners
    return positions


def route_gradient(case: Case, grad: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """The backward pass of max and min: each window's gradient goes to its winner."""
    planes, cells = case.batch * case.channels, math.prod(case.size)
    weights, targets = (a.transpose(case.to_channels_first).reshape(planes, -1) for a in (grad, winners))
    weights = np.where(targets >= 0, weights.astype(np.float64), 0)
    targets = np.maximum(targets, 0) + cells * np.arange(planes)[:, None]
    total = np.bincount(targets.ravel(), weights.ravel(), planes * cells).astype(grad.dtype)
    return total.reshape(case.batch, case.channels, *case.size).transpose(case.from_channels_first)


def unpool(case: Case, x: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """Pooling `x` and unpooling the result keeps the cells that won a window, and zeroes the rest."""
    wins = route_gradient(case, np.ones(winners.shape), winners)
    return np.where(wins > 0, x, np.zeros((), x.dtype))


def spread_gradient(case: Case, grad: np.ndarray) -> np.ndarray:
    """The backward pass of averages and sums: each window's gradient goes to all its cells."""
    shares = grad.astype(np.float64)
    if case.reduction == "avg":
        shares /= divisor(case)
    for pooled_axis, axis in enumerate(case.axes):
        total = np.zeros(resized(shares, axis, case.size[pooled_axis]))
        for outputs, cells in taps(case, pooled_axis):
            total[cells] += shares[outputs]
        shares = total
    return shares.astype(grad.dtype)


def _comparable(x: np.ndarray) -> np.ndarray:
    """NumPy compares half floats slowly, and float32 holds them exactly."""
    return x.astype(np.float32) if x.dtype in (DTYPES["f16"], DTYPES["bf16"]) else x


def _fold(case: Case, values: np.ndarray, reduction: str) -> np.ndarray:
    combine = {"max": np.maximum, "min": np.minimum}.get(reduction, np.add)
    for pooled_axis, axis in enumerate(case.axes):
        shape = resized(values, axis, case.output_size[pooled_axis])
        folded = np.full(shape, identity(reduction, values.dtype), values.dtype)
        for outputs, cells in taps(case, pooled_axis):
            combine(folded[outputs], values[cells], out=folded[outputs])
        values = folded
    return values
