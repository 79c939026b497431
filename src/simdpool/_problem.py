"""An operator applied to one shape and dtype: what to compute, with no word on memory."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._dtypes import DType, is_float, sum_dtype
from ._windows import Sliding, Windows


class Reduction(NamedTuple):
    """What becomes of a window's cells."""

    name: str  # "max", "min", "sum" or "mean"
    dtype: DType
    clamp: tuple[float, float] | None = None  # values of the result's dtype
    ignore_nan: bool = False
    count_include_pad: bool = False
    divisor: int | None = None
    narrowed: DType | None = None  # the result's dtype, for a float32 sum that ends as half floats

    @property
    def selects(self) -> bool:
        return self.name in ("max", "min")

    @property
    def output_dtype(self) -> DType:
        if self.narrowed is not None:
            return self.narrowed
        return sum_dtype(self.dtype) if self.name == "sum" else self.dtype

    def divisors(self, windows: Sequence[Windows], with_padding: bool) -> int | NDArray[np.int64]:
        """Each window's cells, in an array that broadcasts to the result, or one number for all."""
        product: int | NDArray[np.int64] = 1
        for axis, along in enumerate(windows):
            cells = along.cells(with_padding)
            product = product * (cells if isinstance(cells, int) else along_axis(cells, axis, len(windows)))
        return product


def along_axis(values: NDArray[np.int64], axis: int, ndim: int) -> NDArray[np.int64]:
    return values.reshape([-1 if other == axis else 1 for other in range(ndim)])


class Problem(NamedTuple):
    reduction: Reduction
    windows: tuple[Windows, ...]  # for every axis, pooled or not
    axes: tuple[int, ...]  # the pooled ones, ascending
    # A piece that was cut out counts its indices as the whole does.
    whole_shape: tuple[int, ...]
    first_index: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple([along.inputs for along in self.windows])

    @property
    def output_shape(self) -> tuple[int, ...]:
        return tuple([along.outputs for along in self.windows])

    @property
    def output_dtype(self) -> DType:
        return self.reduction.output_dtype

    def index_shape(self, relative: bool) -> list[int]:
        """The box that indices number in row-major order; 1 along the axes that are not pooled."""
        if relative:
            return [w.kernel if isinstance(w, Sliding) else w.taps for w in self.windows]
        return [n if axis in self.axes else 1 for axis, n in enumerate(self.whole_shape)]

    def index_weights(self, relative: bool) -> list[int]:
        """What an index grows by with each cell, or each tap, along each axis."""
        box = self.index_shape(relative)
        return [math.prod(box[axis + 1 :]) if n > 1 else 0 for axis, n in enumerate(box)]

    def cut(self, axis: int, first: int, stop: int) -> tuple[slice, Problem]:
        """The cells that these outputs need along an axis, and the problem on those cells alone."""
        start, along = self.windows[axis].cut(first, stop)
        windows = (*self.windows[:axis], along, *self.windows[axis + 1 :])
        first_index = self.first_index + start * self.index_weights(relative=False)[axis]
        return slice(start, start + along.inputs), self._replace(windows=windows, first_index=first_index)

    def check_limits(self) -> None:
        """Refuses the sums that no accumulator holds exactly."""
        name, dtype, _, _, counts_padding, divisor, _ = self.reduction
        if self.reduction.selects:
            return
        cells = math.prod([along.taps for along in self.windows])
        if counts_padding:
            divisor = divisor or math.prod(self.index_shape(relative=True))
        if is_float(dtype) or (name == "sum" and dtype.itemsize >= 4):
            bits = 60
        else:
            bits = 31 if dtype.itemsize >= 4 else 35
        if max(cells, divisor or 1) >= 2**bits:
            raise ValueError(
                f"the {name} of {dtype} takes a kernel of fewer than 2**{bits} cells and a divisor "
                f"below that, not {max(cells, divisor or 1)}; use less"
                + ", or convert x to float64"
                * (bits < 60)
            )

    def check_index_dtype(self, dtype: DType, relative: bool) -> None:
        if (count := math.prod(self.index_shape(relative))) > 1 << 8 * dtype.itemsize - 1:
            what = "taps of a kernel" if relative else "cells of the pooled axes"
            way_out = "a wider dtype" if relative else "a wider dtype or relative=True"
            raise ValueError(f"dtype {dtype} cannot number the {count} {what}; use {way_out}")

    def has_empty_windows(self) -> bool:
        """Whether a window might hold only padding."""
        return any([w.may_miss for w in self.windows if isinstance(w, Sliding)])
