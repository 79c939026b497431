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
        if type(x) is _ndarray and (out is None or type(out) is _ndarray):
            key = (x.shape, x.strides, x.dtype, _settings())
            if (shortcut := self._cache.get(key)) is not None:
                # Shortcut.repeat, spelled out for the commonest call. from_buffer refuses other strides.
                result = shortcut.results[0]
                y = _ndarray(*result) if out is None else out
                if out is None or (out.shape == result[0] and out.dtype == result[1]):
                    order = shortcut.order
                    try:
                        source = _from_buffer(x.transpose(order) if order else x)
                        target = _from_buffer(BYTES, y.transpose(order) if order else y, True)
                    except ValueError:
                        return self._forward(x, out, None)
                    if not _run(shortcut.native, source, target, _thread_count()[0]):
                        return y
            return self._forward(x, out, key)
        if is_dask(x):
            from . import _dask

            return _dask.pool(self, x, out)  # type: ignore[arg-type, return-value]
        if type(x) is not _ndarray:
            return self(as_array(x, "x"), out=out)
        return self._forward(x, out, None)

    def _forward(self, x: Array, out: Array | None, key: object) -> Array:
        problem = self._problem(x.shape, x.dtype)
        [y] = self._pool(problem, x, [problem.output_dtype], None if out is None else [out], key)
        return y

    def _pool(
        self,
        problem: Problem,
        x: Array,
        dtypes: Sequence[DType],
        out: Sequence[Array] | None,
        key: object,
        relative: bool = False,
    ) -> Sequence[Array]:
        """The values, and with a second dtype their indices. Leaves a shortcut under `key` if it can."""
        shape, order = problem.output_shape, memory_order(x.shape, x.strides)
        if out is None:
            outputs = [empty(shape, dtype, order) for dtype in dtypes]
        else:
            outputs = [checked_out(y, shape, dtype) for y, dtype in zip(out, dtypes)]
        if key and 0 not in shape and all_dense([x, *outputs], order) and not problem.has_empty_windows():
            plan = _execute.dense_plan(problem, order, None, dtypes[1].itemsize if dtypes[1:] else 0, relative)
            shortcut = Shortcut(plan, order, [x], outputs)
            remember(self._cache, key, shortcut)
            if shortcut.repeat([x], outputs):
                return out or outputs
        _execute.pool(problem, x, outputs, order, relative)
        return out or outputs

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
        is_plain = key and gradient.size and all_dense([*inputs, gradient], order)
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
        x = as_array(x, "x")
        key = key_for((index_dtype, bool(relative)), x, *(out or ()))
        if (shortcut := self._cache.get(key)) and (repeated := shortcut.repeat([x], out)):
            return repeated[0], repeated[1]

        problem = self._problem(x.shape, x.dtype)
        problem.check_index_dtype(index_dtype, relative)
        y, indices = self._pool(problem, x, [problem.output_dtype, index_dtype], out, key, relative)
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
