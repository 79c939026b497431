"""Takes in the callers' arrays, and tells how they lie in memory."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._dtypes import DTYPES, DType
from ._native import ffi

Array = NDArray[Any]
_DLPACK_CPU = (1, 3, 11)  # ordinary memory, and the pinned host memory of CUDA and ROCm


def is_dask(x: object) -> bool:
    # If a package has not been imported, this cannot be one of its arrays.
    return (
        type(x) is not np.ndarray
        and "dask.array" in sys.modules
        and isinstance(x, sys.modules["dask.array"].Array)
    )


def as_array(x: Any, name: str) -> Array:
    if type(x) is np.ndarray:
        return x
    if "numpy.ma" in sys.modules and isinstance(x, np.ma.MaskedArray):
        raise TypeError(
            f"{name} is a masked array; pool {name}.astype(float).filled(np.nan) with ignore_nan=True instead"
        )
    if hasattr(x, "__dask_graph__") and x.__dask_graph__() is not None:
        raise TypeError(
            f"{name} is backed by Dask. Only forward pooling of a bare Dask array is lazy, not backward or "
            "max_unpool; pass that array, or compute it first"
        )
    if hasattr(x, "__dlpack_device__"):
        if x.__dlpack_device__()[0] not in _DLPACK_CPU:
            raise TypeError(f"{name} is not in the CPU's memory; copy it there first, as with {name}.cpu()")
        if str(getattr(x, "dtype", "")) == "torch.bfloat16":  # NumPy can take it by neither protocol
            return np.asarray(x.view(sys.modules["torch"].int16)).view(DTYPES["bf16"])
        if not hasattr(x, "__array__"):
            return np.from_dlpack(x)
    return np.asarray(x)


def checked_out(out: Any, shape: tuple[int, ...], dtype: DType) -> Array:
    if not isinstance(out, np.ndarray) or ("numpy.ma" in sys.modules and isinstance(out, np.ma.MaskedArray)):
        raise TypeError(
            f"out is a {type(out).__name__}; give a NumPy array of shape {shape} and dtype {dtype}"
        )
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if out.dtype != dtype and out.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"out has dtype {out.dtype}, but the result has dtype {dtype}")
    if not out.flags.writeable:
        raise ValueError("out is read-only; give a writable array, or leave it out")
    return out if type(out) is np.ndarray else np.asarray(out)


def memory_order(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, ...]:
    """The axes from the slowest in memory. Those that have no stride to speak of keep their places."""
    order = list(range(len(shape)))
    places = [axis for axis in order if shape[axis] > 1 and strides[axis]]
    for place, (_, axis) in zip(places, sorted([(-abs(strides[axis]), axis) for axis in places])):
        order[place] = axis
    return tuple(order)


def dense_strides_in(order: Sequence[int], shape: Sequence[int], itemsize: int = 1) -> tuple[int, ...]:
    strides = [0] * len(shape)
    for axis in reversed(order):
        strides[axis] = itemsize
        itemsize *= shape[axis]
    return tuple(strides)


def empty(shape: tuple[int, ...], dtype: DType, order: Sequence[int]) -> Array:
    try:
        return np.ndarray(shape, dtype, None, 0, dense_strides_in(order, shape, dtype.itemsize))
    except ValueError:
        raise ValueError(f"the result would have shape {shape}, which no array can hold") from None


def dense_copy(x: Array, dtype: DType, order: Sequence[int]) -> Array:
    copy = empty(x.shape, dtype, order)
    copy[...] = x
    return copy


def usable_strides(x: Array, order: Sequence[int], written: bool) -> tuple[int, ...] | None:
    """The strides in elements, if kernels can work on the array as it is: forwards, and in runs."""
    if not x.dtype.isnative:
        return None
    shape, strides, itemsize = x.shape, list(x.strides), x.itemsize
    span = 1
    for axis in reversed(order):
        stride, odd = divmod(strides[axis], itemsize) if shape[axis] > 1 else (span, 0)
        if odd or stride < (span if written else 0) or (span == 1 and stride != 1):
            return None
        strides[axis] = stride
        span = max(span, stride * shape[axis]) if stride == span else span + stride * (shape[axis] - 1)
    return tuple(strides)


def pointer(x: Array) -> Any:
    """To the first element. The caller keeps the array alive."""
    return ffi.from_buffer(x) if x.flags.c_contiguous else ffi.cast("void*", x.ctypes.data)
