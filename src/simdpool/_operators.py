"""The operators: arguments checked once, and turned into a problem for each shape and dtype."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, SupportsIndex, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arguments, _execute, _gradients, _isa, _threads
from ._arguments import LIMIT, Bounds, Clamp, Padding, Pairs, PerAxis, Sizes
from ._arrays import Array, as_array, checked_out, empty, is_dask, memory_order
from ._dtypes import DType, clamp_for, is_float, sum_dtype, supported
from ._explain import Explanation, explain
from ._native import ffi, lib
from ._problem import Problem, Reduction
from ._shortcuts import BYTES, Shortcut, all_dense, key_for, remember
from ._windows import Sliding, Windows, adaptive, unpooled

T = TypeVar("T")

# Bound once: every lookup shows in a call that takes a microsecond.
_ndarray, _from_buffer, _run = np.ndarray, ffi.from_buffer, lib.simdpool_run
_settings, _thread_count = _isa.current, _threads.current


@dataclass(frozen=True, init=False)
class Operator:
    """What all operators share. They are immutable, picklable, and safe to share between threads."""

    _reduction: ClassVar[str]
    _size_name: ClassVar[str]  # the argument that says how many axes are pooled

    axes: tuple[int, ...] | None
    ignore_nan: bool
    _cache: dict[Any, Any] = field(repr=False, compare=False)  # of problems and shortcuts

    def _set(self, axes: Sizes | None, ignore_nan: bool, **fields: object) -> None:
        checked_axes = None if axes is None else _arguments.axes(axes)
        vars(self).update(
            fields, axes=checked_axes, ignore_nan=_arguments.flag(ignore_nan, "ignore_nan"), _cache={}
        )
        per_axis = {
            name: value for name, value in vars(self).items() if isinstance(value, tuple) and name != "clamp"
        }
        if len({len(value) for value in per_axis.values()}) > 1:
            listed = ", ".join(f"{name}={value}" for name, value in per_axis.items())
            raise ValueError(
                f"{listed} disagree on the number of pooled axes; give each one entry for each axis"
            )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_cache": {}}

    def __call__(self, x: ArrayLike, *, out: Array | None = None) -> Array:
        """The pooled array."""
        if type(x) is _ndarray:
            # Shortcut.repeat, spelled out for the commonest call. Strides are slow to fetch and to hash,
            # so this tries the layout that came last, and from_buffer refuses any other.
            shortcut = self._cache.get((x.shape, x.dtype, _settings()))
            if shortcut is not None:
                result = shortcut.results[0]
                y = _ndarray(*result) if out is None else out
                if out is None or (type(y) is _ndarray and y.shape == result[0] and y.dtype == result[1]):
                    order = shortcut.order
                    try:
                        source = _from_buffer(x if order is None else x.transpose(order))
                        target = _from_buffer(BYTES, y if order is None else y.transpose(order), True)
                    except ValueError:
                        pass
                    else:
                        if not _run(shortcut.native, source, target, _thread_count()[0]):
                            return y
                del y  # before the long way makes another
        elif is_dask(x):
            from . import _dask

            return _dask.pool(self, x, out)  # type: ignore[arg-type, return-value]
        else:
            return self(as_array(x, "x"), out=out)
        [y], shortcut = self._pool(x, None if out is None else [out])
        if shortcut:
            remember(self._cache, (x.shape, x.dtype, _settings()), shortcut)
        return y

    def _pool(
        self, x: Array, out: Sequence[Array] | None, index_dtype: DType | None = None, relative: bool = False
    ) -> tuple[Sequence[Array], Shortcut | None]:
        """The values, and with `index_dtype` their indices; and the shortcut that gave them, if one did."""
        index_bytes = 0 if index_dtype is None else index_dtype.itemsize
        key = key_for((index_bytes, relative), x, *(out or ()))
        if (shortcut := self._cache.get(key)) and (repeated := shortcut.repeat([x], out)):
            return repeated, shortcut

        problem, order = self._problem(x.shape, x.dtype), memory_order(x.shape, x.strides)
        shape, dtypes = problem.output_shape, [problem.output_dtype]
        if index_dtype is not None:
            problem.check_index_dtype(index_dtype, relative)
            dtypes.append(index_dtype)
        if out is None:
            outputs = [empty(shape, dtype, order) for dtype in dtypes]
        else:
            outputs = [checked_out(y, shape, dtype) for y, dtype in zip(out, dtypes)]
        if all_dense([x, *outputs], order) and not problem.has_empty_windows():
            plan = _execute.dense_plan(problem, order, None, index_bytes, relative)
            shortcut = Shortcut(plan, order, [x], outputs)
            if key:
                remember(self._cache, key, shortcut)
            if shortcut.repeat([x], outputs):
                return out or outputs, shortcut
        _execute.pool(problem, x, outputs, order, relative)
        return out or outputs, None

    def backward(
        self,
        grad: ArrayLike,
        x: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        relative: bool = False,
        out: Array | None = None,
    ) -> Array:
        """The gradient for `x`. Max and min find the indices themselves when none are given."""
        key = None if relative else key_for("backward", grad, x, indices, out)
        if shortcut := self._cache.get(key):
            inputs: list[Any] = [grad] if indices is None else [grad, indices]
            if repeated := shortcut.repeat(inputs, None if out is None else [out]):
                return cast(Array, repeated[0])
        grad, x = as_array(grad, "grad"), as_array(x, "x")
        problem = self._problem(x.shape, x.dtype)
        dtype, shape = problem.reduction.dtype, problem.output_shape
        if not is_float(dtype):
            raise TypeError(f"x has dtype {x.dtype}, but only floats have gradients; convert it to float32")
        if grad.shape != shape:
            raise ValueError(f"grad has shape {grad.shape}, but pooling x of shape {x.shape} gives {shape}")
        if supported(grad.dtype, "grad") != dtype:
            raise TypeError(f"grad has dtype {grad.dtype}, but x has {dtype}; convert one to the other")
        if indices is not None:
            if not problem.reduction.selects:
                raise TypeError(f"{type(self).__name__} has no indices; leave them out")
            indices = checked_indices(indices, shape)
        target = None if out is None else checked_out(out, x.shape, dtype)
        gradient = _gradients.backward(problem, grad, x, indices, relative, target)
        inputs, order = [grad] if indices is None else [grad, indices], memory_order(x.shape, x.strides)
        is_plain = key and all_dense([*inputs, gradient], order)
        if is_plain and (plan := _gradients.whole_plan(problem, order, indices)):
            remember(self._cache, key, Shortcut(plan, order, inputs, [gradient]))
        return gradient if out is None else out

    def output_shape(self, shape: Sizes) -> tuple[int, ...]:
        """The shape of the result for an input of this shape."""
        return tuple([along.outputs for along in self._all_windows(_arguments.shape(shape, "shape"))[0]])

    def explain(self, x: ArrayLike) -> Explanation:
        """The plan for pooling `x`, under the current ISA and thread count."""
        x = as_array(x, "x")
        return explain(self._problem(x.shape, x.dtype), x)

    def _problem(self, shape: tuple[int, ...], dtype: DType) -> Problem:
        problem: Problem | None = self._cache.get((shape, dtype))
        if problem is None:
            windows, axes = self._all_windows(shape)
            problem = Problem(self._reduction_for(supported(dtype)), windows, tuple(sorted(axes)), shape)
            problem.check_limits()
            remember(self._cache, (shape, dtype), problem)
        return problem

    def _all_windows(self, shape: tuple[int, ...]) -> tuple[tuple[Windows, ...], tuple[int, ...]]:
        axes = self._pooled_axes(len(shape))
        windows: list[Windows] = list(map(unpooled, shape))
        for number, axis in enumerate(axes):
            if shape[axis] == 0:
                raise ValueError(f"axis {axis} of shape {shape} is empty, so no window fits; pool other axes")
            windows[axis] = self._windows(number, axis, shape[axis])
        return tuple(windows), axes

    def _pooled_axes(self, ndim: int) -> tuple[int, ...]:
        if self.axes is not None:
            return _arguments.resolve_axes(self.axes, ndim)
        name, size = self._size_name, getattr(self, self._size_name)
        if isinstance(size, int) and ndim > 1:
            raise ValueError(
                f"{name}={size} is ambiguous for an array of {ndim} dimensions. "
                f"Write {name}=({size}, {size}) for the last two axes, "
                f"or name them, as in {name}={size}, axes=(0, 1)"
            )
        count = 1 if isinstance(size, int) else len(size)
        if count > ndim:
            raise ValueError(f"{name}={size} pools {count} axes, but the array has {ndim}")
        if any(isinstance(v, tuple) and len(v) != count for k, v in vars(self).items() if k != "clamp"):
            raise ValueError(f"{name}={size} pools one axis, but {self} has entries for more; give axes=")
        return tuple(range(ndim - count, ndim))

    def _windows(self, number: int, axis: int, length: int) -> Windows:
        """Along the pooled axis that has this number among the per-axis arguments."""
        raise NotImplementedError

    def _reduction_for(self, dtype: DType) -> Reduction:
        if self._reduction == "mean" and dtype.kind == "b":
            raise TypeError(
                "x has dtype bool, which cannot hold a mean; convert it to float32, or use sum_pool"
            )
        clamp = clamp_for(
            getattr(self, "clamp", None), sum_dtype(dtype) if self._reduction == "sum" else dtype
        )
        divisor = getattr(self, "count_include_pad", False), getattr(self, "divisor", None)
        return Reduction(self._reduction, dtype, clamp, self.ignore_nan and is_float(dtype), *divisor)


def checked_indices(indices: ArrayLike, shape: tuple[int, ...]) -> Array:
    indices = as_array(indices, "indices")
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices has dtype {indices.dtype}; give the integers that with_indices returned")
    if indices.shape != shape:
        raise ValueError(f"indices has shape {indices.shape}, but the pooled values have shape {shape}")
    return indices


def _entry(value: T | tuple[T, ...], number: int) -> T:
    return value[number] if isinstance(value, tuple) else value


class _Selecting(Operator):
    def with_indices(
        self,
        x: ArrayLike,
        *,
        dtype: DTypeLike = np.int64,
        relative: bool = False,
        out: tuple[Array, Array] | None = None,
    ) -> tuple[Array, Array]:
        """The pooled array, and where each value came from.

        An index is a row-major position among the pooled axes, or with `relative` in the window.
        """
        try:
            index_dtype = np.dtype(dtype)
        except TypeError:
            raise TypeError(f"dtype is {dtype!r}; give a signed integer type, such as np.int64") from None
        if index_dtype.kind != "i" or not index_dtype.isnative:
            raise TypeError(f"dtype is {index_dtype}; give a signed integer type, such as np.int64")
        if is_dask(x):
            from . import _dask

            return _dask.with_indices(self, x, index_dtype, relative, out)  # type: ignore[arg-type, return-value]
        if out is not None and (not isinstance(out, tuple | list) or len(out) != 2):
            raise TypeError("out must be a pair of arrays: one for the values and one for the indices")
        (y, indices), _ = self._pool(as_array(x, "x"), out, index_dtype, bool(relative))
        return y, indices


@dataclass(frozen=True, init=False)
class _SlidingPool(Operator):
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


class MaxPool(_SlidingPool, _Selecting):
    """The greatest value of each window."""

    _reduction = "max"


class MinPool(_SlidingPool, _Selecting):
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
    _size_name = "output_size"

    output_size: PerAxis

    def __init__(self, output_size: Sizes, *, axes: Sizes | None = None, ignore_nan: bool = False) -> None:
        self._set(axes, ignore_nan, output_size=_arguments.sizes(output_size, "output_size"))

    def _windows(self, number: int, axis: int, length: int) -> Windows:
        return adaptive(length, _entry(self.output_size, number))


class AdaptiveMaxPool(_AdaptivePool, _Selecting):
    """The greatest value of each of `output_size` windows that together cover the axes."""

    _reduction = "max"


class AdaptiveAvgPool(_AdaptivePool):
    """The mean of each of `output_size` windows that together cover the axes."""

    _reduction = "mean"


class Unpool:
    """What `max_unpool` keeps from call to call."""

    def __init__(self, output_shape: Sizes, axes: Sizes) -> None:
        self._shape, self._axes = _arguments.shape(output_shape, "output_shape"), _arguments.axes(axes)
        self._shortcuts: dict[object, Shortcut] = {}

    def __call__(self, y: Array, indices: ArrayLike, out: Array | None) -> Array:
        key = key_for("unpool", y, indices, out)
        if shortcut := self._shortcuts.get(key):
            inputs: list[Any] = [y, indices]
            if repeated := shortcut.repeat(inputs, None if out is None else [out]):
                return repeated[0]
        dtype, indices = supported(y.dtype, "y"), checked_indices(indices, y.shape)
        shape, axes = self._shape, sorted(_arguments.resolve_axes(self._axes, y.ndim))
        if len(shape) != y.ndim or any(n != y.shape[a] for a, n in enumerate(shape) if a not in axes):
            raise ValueError(
                f"output_shape is {shape}; give the whole shape, "
                f"equal to y's {y.shape} on the axes that are not pooled"
            )
        order = memory_order(y.shape, y.strides)
        x = empty(shape, dtype, order) if out is None else checked_out(out, shape, dtype)
        _gradients.scatter(y, indices, axes, x, adds=False)
        is_plain = key and all_dense([y, indices, x], order)
        if is_plain and (
            plan := _gradients.scatter_plan(y.shape, shape, axes, order, dtype, indices.dtype, adds=False)
        ):
            remember(self._shortcuts, key, Shortcut(plan, order, [y, indices], [x]))
        return x if out is None else out
