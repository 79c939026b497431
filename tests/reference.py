"""Every operator by brute force: list each window's cells, gather them, reduce them.

Nothing here comes from simdpool. Integers are exact and floats are added in a wider type. Internally an
array is a matrix with one row per plane (a position on the axes that are not pooled) and one column per
cell of that plane, in row-major order.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import ml_dtypes
import numpy as np

REDUCTIONS = {
    "MaxPool": "max",
    "MinPool": "min",
    "AvgPool": "mean",
    "SumPool": "sum",
    "AdaptiveMaxPool": "max",
    "AdaptiveAvgPool": "mean",
}
OUTSIDE = -1


def is_float(dtype):
    return np.dtype(dtype).kind not in "biu"


def finite_range(dtype):
    """The dtype's lowest and highest finite values, as Python numbers."""
    if is_float(dtype):
        return float(ml_dtypes.finfo(dtype).min), float(ml_dtypes.finfo(dtype).max)
    if np.dtype(dtype) == bool:
        return 0, 1
    return np.iinfo(dtype).min, np.iinfo(dtype).max


@dataclass
class Axis:
    """The windows along one axis."""

    cells: np.ndarray  # outputs x taps: a position in the input, or OUTSIDE
    sizes: np.ndarray  # the taps of each window
    padded_counts: np.ndarray  # those that lie in the input or its padding


def sliding_axis(n, kernel, stride, padding, dilation, ceil_mode):
    extent = (kernel - 1) * dilation + 1
    if padding in ("same", "same_lower"):
        total = max(0, (-(-n // stride) - 1) * stride + extent - n)
        before = total // 2 if padding == "same" else total - total // 2
        after = total - before
    elif padding == "valid":
        before = after = 0
    else:
        before, after = (padding, padding) if isinstance(padding, int) else padding

    room = n + before + after - extent
    outputs = (-(-room // stride) if ceil_mode else room // stride) + 1
    if ceil_mode and (outputs - 1) * stride >= n + before:
        outputs -= 1
    if outputs < 1:
        raise ValueError("no window fits")

    cells = np.arange(outputs)[:, None] * stride + np.arange(kernel) * dilation - before
    inside = (cells >= 0) & (cells < n)
    return Axis(np.where(inside, cells, OUTSIDE), np.full(outputs, kernel), (cells < n + after).sum(axis=1))


def adaptive_axis(n, outputs):
    starts = np.arange(outputs) * n // outputs
    stops = -(-np.arange(1, outputs + 1) * n // outputs)
    sizes = stops - starts
    cells = starts[:, None] + np.arange(sizes.max())
    return Axis(np.where(cells < stops[:, None], cells, OUTSIDE), sizes, sizes)


def to_planes(array, axes):
    moved = np.moveaxis(array, axes, range(-len(axes), 0))
    return moved.reshape(math.prod(moved.shape[: -len(axes)]), math.prod(moved.shape[-len(axes) :]))


def from_planes(planes, axes, shape):
    rest = [n for axis, n in enumerate(shape) if axis not in axes]
    return np.moveaxis(planes.reshape(rest + [shape[axis] for axis in axes]), range(-len(axes), 0), axes)


def _pair_up(outer, inner, combine):
    """Joins two outputs x taps tables into the table of both axes."""
    both = combine(outer[:, None, :, None], inner[None, :, None, :])
    return both.reshape(len(outer) * len(inner), -1)


class Pooling:
    """The right answers for `simdpool.<operator>(**arguments)` on the array `x`."""

    def __init__(
        self,
        operator,
        x,
        *,
        kernel=None,
        output_size=None,
        stride=None,
        padding=0,
        dilation=1,
        ceil_mode=False,
        axes=None,
        clamp=None,
        ignore_nan=False,
        count_include_pad=False,
        divisor=None,
    ):
        self.x = x
        self.reduction = REDUCTIONS[operator]
        self.selects = self.reduction in ("max", "min")
        self.clamp = clamp or (None, None)
        self.ignore_nan = ignore_nan
        self.count_include_pad = count_include_pad
        self.divisor = divisor
        self.dtype = x.dtype
        if self.reduction == "sum" and not is_float(x.dtype):
            self.dtype = np.sum(x).dtype

        if axes is None:
            axes = range(-np.size(kernel or output_size), 0)
        axes = [axis % x.ndim for axis in np.atleast_1d(axes).tolist()]

        def per_axis(value):
            return value if isinstance(value, tuple | list) else [value] * len(axes)

        lengths = [x.shape[axis] for axis in axes]
        if output_size is not None:
            windows = map(adaptive_axis, lengths, per_axis(output_size), strict=False)
        else:
            arguments = (kernel, stride or kernel, padding, dilation, ceil_mode)
            windows = map(sliding_axis, lengths, *map(per_axis, arguments), strict=False)
        self.windows = dict(sorted(zip(axes, windows, strict=True)))
        self.axes = tuple(self.windows)
        self.shape = tuple(len(self.windows[a].cells) if a in axes else n for a, n in enumerate(x.shape))
        self.taps = math.prod(window.cells.shape[1] for window in self.windows.values())

    def values(self, slack=0):
        """The result. `slack` first moves each float sum by that many times the sum of its magnitudes."""
        with np.errstate(all="ignore"):
            low, high = self._bounds()
            clamped = np.minimum(np.maximum(self._unclamped(slack), low), high)
            return from_planes(clamped.astype(self.dtype), self.axes, self.shape)

    def indices(self, relative=False):
        table = self._window_positions if relative else self._cells
        taps, _ = self._winners
        found = np.where(taps == OUTSIDE, -1, table[np.arange(len(table)), taps])
        return from_planes(found, self.axes, self.shape)

    def within_rounding_of_a_bound(self, slack):
        tiny = float(ml_dtypes.finfo(self.dtype).smallest_subnormal)
        with np.errstate(all="ignore"):
            least, greatest = self._unclamped(-slack) - tiny, self._unclamped(slack) + tiny
            low, high = ((least <= bound) & (bound <= greatest) for bound in self._bounds())
            return from_planes(low | high, self.axes, self.shape)

    def changed_by_clamp(self):
        with np.errstate(all="ignore"):
            low, high = self._bounds()
            value = self._unclamped(0)
            return from_planes((value < low) | (value > high), self.axes, self.shape)

    def backward(self, grad):
        """The gradient for `x`, in float64."""
        grad = to_planes(np.where(self.changed_by_clamp(), 0, grad.astype(np.float64)), self.axes)
        if self.selects:
            cells = to_planes(self.indices(), self.axes)[..., None]
        else:
            cells = np.where(self._gather()[1], self._cells, OUTSIDE)
        if self.reduction == "mean":
            grad = grad / self._divisors
        planes, plane_size = to_planes(self.x, self.axes).shape
        targets = np.arange(planes)[:, None, None] * plane_size + cells
        inside = np.broadcast_to(cells != OUTSIDE, targets.shape)
        shares = np.broadcast_to(grad[..., None], targets.shape)
        sums = np.bincount(targets[inside], shares[inside], self.x.size).astype(np.float64)
        return from_planes(sums, self.axes, self.x.shape)

    @cached_property
    def _cells(self):
        """outputs x taps: the row-major position in the plane of each tap, or OUTSIDE."""
        table = np.zeros((1, 1), np.int64)
        for axis, window in self.windows.items():
            n = self.x.shape[axis]
            table = _pair_up(
                table, window.cells, lambda a, b, n=n: np.where((a < 0) | (b < 0), OUTSIDE, a * n + b)
            )
        return table

    @cached_property
    def _window_positions(self):
        """outputs x taps: the row-major position of each tap in its own window."""
        table = np.zeros((1, 1), np.int64)
        for window in self.windows.values():
            taps = np.indices(window.cells.shape)[1]
            table = _pair_up(table, taps, lambda a, b, sizes=window.sizes: a * sizes[:, None, None] + b)
        return table

    def _gather(self):
        """planes x outputs x taps: each tap's value, and whether it takes part."""
        planes = to_planes(self.x, self.axes)
        if is_float(planes.dtype):
            with np.errstate(invalid="ignore"):
                planes = planes.astype(np.float64)
        values = np.take(planes, self._cells, axis=1)
        counted = np.broadcast_to(self._cells != OUTSIDE, values.shape)
        return values, counted & (values == values) if self.ignore_nan else counted

    @cached_property
    def _winners(self):
        """planes x outputs: the winning tap and its value."""
        values, counted = self._gather()
        lowest, highest = (-np.inf, np.inf) if is_float(values.dtype) else finite_range(values.dtype)
        worst, reduce = (lowest, np.max) if self.reduction == "max" else (highest, np.min)
        best = reduce(np.where(counted, values, values.dtype.type(worst)), axis=-1)
        first_best = (counted & (values == best[..., None])).argmax(axis=-1)

        nans = (values != values) & (self._cells != OUTSIDE)
        last_nan = self.taps - 1 - nans[..., ::-1].argmax(axis=-1)
        empty = ~counted.any(axis=-1)
        nan_wins = nans.any(axis=-1) & (empty | (not self.ignore_nan))
        if nan_wins.any():
            best[nan_wins] = np.nan
        return np.select([nan_wins, empty], [last_nan, OUTSIDE], first_best), best

    @cached_property
    def _sums(self):
        """planes x outputs: each window's sum, the sum of its magnitudes, and the cells added."""
        values, counted = self._gather()
        values = np.where(counted, values, values.dtype.type(0))
        counts = counted.sum(axis=-1)
        if not is_float(values.dtype):
            return values.sum(axis=-1, dtype=object if values.itemsize == 8 else np.int64), 0, counts
        sums = values.sum(axis=-1, dtype=np.longdouble if self.x.itemsize == 8 else np.float64)
        sums[(counts == 0) & (self._cells != OUTSIDE).any(axis=-1)] = np.nan
        magnitudes = np.abs(values).sum(axis=-1)
        return sums, np.where(np.isfinite(sums), magnitudes, 0), counts

    @cached_property
    def _divisors(self):
        if self.divisor is not None:
            return self.divisor
        with np.errstate(invalid="ignore"):
            _, _, counts = self._sums
        if self.count_include_pad:
            padded = math.prod(np.ix_(*(window.padded_counts for window in self.windows.values())))
            counts = counts + padded.ravel() - (self._cells != OUTSIDE).sum(axis=-1)
        return np.maximum(counts, 1)

    def _unclamped(self, slack):
        if self.selects:
            return self._winners[1]
        sums, magnitudes, _ = self._sums
        if is_float(self.dtype):
            return (sums + slack * magnitudes) / (self._divisors if self.reduction == "mean" else 1)
        sums = sums.astype(object)
        if self.reduction == "sum":
            return (sums % 2**64).astype(np.uint64).view(self.dtype)
        quotients, twice_remainders = sums // self._divisors, sums % self._divisors * 2
        tied = twice_remainders == self._divisors
        rounded = quotients + ((twice_remainders > self._divisors) | (tied & (quotients % 2 == 1)))
        return np.clip(rounded, *finite_range(self.dtype)).astype(self.dtype)

    def _bounds(self):
        """The clamp's bounds as values of the result's dtype."""
        lowest, highest = finite_range(self.dtype)
        low = -math.inf if self.clamp[0] is None else self.clamp[0]
        high = math.inf if self.clamp[1] is None else self.clamp[1]

        def saturate(bound):
            return min(max(bound, lowest), highest)

        if is_float(self.dtype):
            return [float(self.dtype.type(b if math.isinf(b) else saturate(b))) for b in (low, high)]
        return self.dtype.type(math.ceil(saturate(low))), self.dtype.type(math.floor(saturate(high)))


def unpool(y, indices, output_shape, axes):
    axes = sorted(axis % y.ndim for axis in axes)
    values, cells = to_planes(y, axes), to_planes(indices, axes)
    planes = to_planes(np.zeros(output_shape, y.dtype), axes)
    for output in range(values.shape[1]):  # in order, so that the last write wins
        (written,) = np.nonzero(cells[:, output] != -1)
        planes[written, cells[written, output]] = values[written, output]
    return from_planes(planes, axes, output_shape)
