"""The operators: arguments checked once, and turned into windows for each shape."""

from dataclasses import dataclass
from typing import SupportsIndex

from numpy.typing import ArrayLike

from . import _arguments, _gradients, _isa, _threads
from ._arguments import LIMIT, Bounds, Clamp, Padding, Pairs, PerAxis, Sizes
from ._arrays import Array, checked_out, empty, memory_order
from ._base import Operator, Selecting, checked_indices
from ._dtypes import supported
from ._shortcuts import Shortcuts, add_shortcut, repeat
from ._windows import Sliding, Windows, adaptive


def _entry[T](value: T | tuple[T, ...], number: int) -> T:
    return value[number] if isinstance(value, tuple) else value


@dataclass(frozen=True, init=False)
class _SlidingPool(Operator):
    """Windows of one size, at even steps."""

    _size_name = "kernel"

    kernel: PerAxis
    stride: PerAxis
    padding: Pairs
    dilation: PerAxis
    ceil_mode: bool
    clamp: Bounds | None

    def __init__(
        self,
        kernel: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        *,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        axes: Sizes | None = None,
        clamp: Clamp = None,
        ignore_nan: bool = False,
    ) -> None:
        sizes = _arguments.sizes(kernel, "kernel")
        self._set(
            axes,
            ignore_nan,
            kernel=sizes,
            stride=sizes if stride is None else _arguments.sizes(stride, "stride"),
            padding=_arguments.padding(padding),
            dilation=_arguments.sizes(dilation, "dilation"),
            ceil_mode=_arguments.flag(ceil_mode, "ceil_mode"),
            clamp=_arguments.clamp(clamp),
        )

    def _windows(self, number: int, axis: int, length: int) -> Windows:
        kernel, stride = _entry(self.kernel, number), _entry(self.stride, number)
        dilation = _entry(self.dilation, number)
        extent = (kernel - 1) * dilation + 1
        if extent > LIMIT:
            raise ValueError(f"kernel {kernel} with dilation {dilation} spans more than 2**60 cells")
        if isinstance(self.padding, str):
            total = (
                0 if self.padding == "valid" else max((length - 1) // stride * stride + extent - length, 0)
            )
            before = (total + (self.padding == "same_lower")) // 2
            after = total - before
        else:
            before, after = (self.padding,) * 2 if isinstance(self.padding, int) else self.padding[number]

        room = length + before + after - extent
        outputs = (room + (stride - 1) * self.ceil_mode) // stride + 1
        if self.ceil_mode and (outputs - 1) * stride >= length + before:
            outputs -= 1
        if outputs < 1:
            raise ValueError(
                f"kernel {kernel} with dilation {dilation} spans {extent} cells, but axis {axis} has "
                f"{length} and {before + after} of padding; use a smaller kernel or more padding"
            )
        return Sliding(length, outputs, kernel, stride, dilation, before, after)


class MaxPool(_SlidingPool, Selecting):
    """The greatest value of each window."""

    _reduction = "max"


class MinPool(_SlidingPool, Selecting):
    """The least value of each window."""

    _reduction = "min"


class SumPool(_SlidingPool):
    """The sum of each window. Integers and bool get the dtype that `np.sum` gives them."""

    _reduction = "sum"


@dataclass(frozen=True, init=False)
class AvgPool(_SlidingPool):
    """The mean of each window. For integers it is exact, and rounded half to even."""

    _reduction = "mean"

    count_include_pad: bool
    divisor: int | None

    def __init__(
        self,
        kernel: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        *,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        axes: Sizes | None = None,
        clamp: Clamp = None,
        ignore_nan: bool = False,
        count_include_pad: bool = False,
        divisor: SupportsIndex | None = None,
    ) -> None:
        super().__init__(
            kernel,
            stride,
            padding,
            dilation=dilation,
            ceil_mode=ceil_mode,
            axes=axes,
            clamp=clamp,
            ignore_nan=ignore_nan,
        )
        vars(self).update(
            count_include_pad=_arguments.flag(count_include_pad, "count_include_pad"),
            divisor=None if divisor is None else _arguments.integer(divisor, "divisor", 1),
        )


@dataclass(frozen=True, init=False)
class _AdaptivePool(Operator):
    """Windows that share each axis out among a given number of outputs."""

    _size_name = "output_size"

    output_size: PerAxis

    def __init__(self, output_size: Sizes, *, axes: Sizes | None = None, ignore_nan: bool = False) -> None:
        self._set(axes, ignore_nan, output_size=_arguments.sizes(output_size, "output_size"))

    def _windows(self, number: int, axis: int, length: int) -> Windows:
        return adaptive(length, _entry(self.output_size, number))


class AdaptiveMaxPool(_AdaptivePool, Selecting):
    """The greatest value of each of `output_size` windows that together cover the axes."""

    _reduction = "max"


class AdaptiveAvgPool(_AdaptivePool):
    """The mean of each of `output_size` windows that together cover the axes."""

    _reduction = "mean"


class Unpool:
    """What `max_unpool` keeps from call to call."""

    def __init__(self, output_shape: Sizes, axes: Sizes) -> None:
        self._shape, self._axes = _arguments.shape(output_shape, "output_shape"), _arguments.axes(axes)
        self._shortcuts: Shortcuts = []

    def __call__(self, y: Array, indices: ArrayLike, out: Array | None) -> Array:
        call = y, indices, out, None, _isa.current()
        x: Array | None = repeat(self._shortcuts, _threads.current()[0], *call)
        if x is not None:
            return x
        dtype, indices = supported(y.dtype, "y"), checked_indices(indices, y.shape)
        shape, axes = self._shape, sorted(_arguments.resolve_axes(self._axes, y.ndim))
        if len(shape) != y.ndim or any(n != y.shape[a] for a, n in enumerate(shape) if a not in axes):
            raise ValueError(
                f"output_shape is {shape}; give the whole shape, "
                f"equal to y's {y.shape} on the axes that are not pooled"
            )
        order = memory_order(y.shape, y.strides)
        x = empty(shape, dtype, order) if out is None else checked_out(out, shape, dtype)
        if plan := _gradients.scatter(
            y, indices, axes, x, False, _gradients.likely_windows(y.shape, shape, axes)
        ):
            add_shortcut(self._shortcuts, plan, call, [x])
        return x if out is None else out
