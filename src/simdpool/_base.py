"""How any operator is called: its methods, and the problems and shortcuts that it remembers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arguments, _execute, _gradients, _isa, _threads
from ._arguments import Sizes
from ._arrays import Array, as_array, checked_out, empty, is_dask, memory_order
from ._dtypes import DType, clamp_for, is_float, sum_dtype, supported
from ._explain import Explanation, explain
from ._problem import Problem, Reduction
from ._shortcuts import Shortcuts, add_shortcut, remember, repeat
from ._windows import Windows, unpooled

# Bound once: every lookup shows in a call that takes a microsecond.
_settings, _thread_count = _isa.current, _threads.current


@dataclass(frozen=True, init=False)
class Operator:
    """What all operators share. They are immutable, picklable, and safe to share between threads."""

    _reduction: ClassVar[str]
    _size_name: ClassVar[str]  # the argument that says how many axes are pooled

    axes: tuple[int, ...] | None
    ignore_nan: bool
    _problems: dict[Any, Problem] = field(repr=False, compare=False)
    _shortcuts: Shortcuts = field(repr=False, compare=False)

    def _set(self, axes: Sizes | None, ignore_nan: bool, **fields: object) -> None:
        checked_axes = None if axes is None else _arguments.axes(axes)
        ignore_nan = _arguments.flag(ignore_nan, "ignore_nan")
        vars(self).update(fields, axes=checked_axes, ignore_nan=ignore_nan, _problems={}, _shortcuts=[])
        per_axis = {
            name: value for name, value in vars(self).items() if isinstance(value, tuple) and name != "clamp"
        }
        if len({len(value) for value in per_axis.values()}) > 1:
            listed = ", ".join(f"{name}={value}" for name, value in per_axis.items())
            raise ValueError(
                f"{listed} disagree on the number of pooled axes; give each one entry for each axis"
            )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_problems": {}, "_shortcuts": []}

    def __call__(self, x: ArrayLike, *, out: Array | None = None) -> Array:
        """The pooled array."""
        y: Array | None = repeat(self._shortcuts, _thread_count()[0], x, None, out, None, _settings())
        if y is not None:
            return y
        if is_dask(x):
            from . import _dask

            return _dask.pool(self, x, out)  # type: ignore[arg-type, return-value]
        if type(x) is not np.ndarray:
            return self(as_array(x, "x"), out=out)
        return self._pool((x, None, out, None, _settings()), x, None if out is None else [out])[0]

    def _pool(
        self,
        call: Sequence[object],
        x: Array,
        out: Sequence[Array] | None,
        index_dtype: DType | None = None,
        relative: bool = False,
    ) -> Sequence[Array]:
        """The values, and with `index_dtype` their indices. `call` has the arguments of a shortcut."""
        problem, order = self._problem(x.shape, x.dtype), memory_order(x.shape, x.strides)
        shape, dtypes = problem.output_shape, [problem.output_dtype]
        if index_dtype is not None:
            problem.check_index_dtype(index_dtype, relative)
            dtypes.append(index_dtype)
        if out is None:
            outputs = [empty(shape, dtype, order) for dtype in dtypes]
        else:
            outputs = [checked_out(y, shape, dtype) for y, dtype in zip(out, dtypes)]
        if plan := _execute.pool(problem, x, outputs, order, relative):
            add_shortcut(self._shortcuts, plan, call, outputs)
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
        call = grad, indices, out, None, _settings(), x, bool(relative)
        gradient: Array | None = repeat(self._shortcuts, _thread_count()[0], *call)
        if gradient is not None:
            return gradient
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
        order = memory_order(x.shape, x.strides)
        gradient = empty(x.shape, dtype, order) if out is None else checked_out(out, x.shape, dtype)
        if (plan := _gradients.backward(problem, grad, x, indices, relative, gradient)) and x is call[5]:
            add_shortcut(self._shortcuts, plan, call, [gradient])
        return gradient if out is None else out

    def output_shape(self, shape: Sizes) -> tuple[int, ...]:
        """The shape of the result for an input of this shape."""
        return tuple([along.outputs for along in self._all_windows(_arguments.shape(shape, "shape"))[0]])

    def explain(self, x: ArrayLike) -> Explanation:
        """The plan for pooling `x`, under the current ISA and thread count."""
        x = as_array(x, "x")
        return explain(self._problem(x.shape, x.dtype), x)

    def _problem(self, shape: tuple[int, ...], dtype: DType) -> Problem:
        problem = self._problems.get((shape, dtype))
        if problem is None:
            windows, axes = self._all_windows(shape)
            problem = Problem(self._reduction_for(supported(dtype)), windows, tuple(sorted(axes)), shape)
            problem.check_limits()
            remember(self._problems, (shape, dtype), problem)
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


class Selecting(Operator):
    """An operator that takes each value from one cell."""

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
        x, relative = as_array(x, "x"), bool(relative)
        call = x, None, *(out or (None, None)), _settings(), index_dtype, relative, out is None
        y, indices = repeat(self._shortcuts, _thread_count()[0], *call) or self._pool(
            call, x, out, index_dtype, relative
        )
        return y, indices
