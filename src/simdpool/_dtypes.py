"""The element types, under the names that kernels give them."""

import functools
import math
from typing import Any

import ml_dtypes
import numpy as np

from ._arguments import Bounds

DType = np.dtype[Any]
finfo: Any = ml_dtypes.finfo  # NumPy's own does not know bfloat16

DTYPES: dict[str, DType] = {
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f64": np.dtype(np.float64),
    **{f"u{8 * size}": np.dtype(f"u{size}") for size in (1, 2, 4, 8)},
    **{f"s{8 * size}": np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
}
KINDS = {dtype: kind for kind, dtype in DTYPES.items()} | {np.dtype(bool): "u8"}


def supported(dtype: DType, name: str = "x") -> DType:
    """The dtype in native byte order."""
    native = dtype if dtype.isnative else dtype.newbyteorder("=")
    if native not in KINDS:
        raise TypeError(f"{name} has dtype {dtype}; convert it to one of {', '.join(map(str, KINDS))}")
    return native


def is_float(dtype: DType) -> bool:
    return dtype.kind not in "biu"


def sum_dtype(dtype: DType) -> DType:
    return dtype if is_float(dtype) else DTYPES["u64" if dtype.kind == "u" else "s64"]


def gradient_dtype(dtype: DType) -> DType:
    """In which gradients of this dtype are added up."""
    return dtype if dtype.itemsize == 8 else DTYPES["f32"]


@functools.cache
def finite_range(dtype: DType) -> tuple[float, float]:
    if is_float(dtype):
        highest = float(finfo(dtype).max)
        return -highest, highest
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def whole_range(dtype: DType) -> tuple[float, float]:
    return (-math.inf, math.inf) if is_float(dtype) else finite_range(dtype)


def clamp_for(bounds: Bounds | None, dtype: DType) -> tuple[float, float] | None:
    """The bounds as values of the dtype; None if they can change nothing."""
    if bounds is None:
        return None
    lowest, highest = finite_range(dtype)

    def fitted(bound: float, to_integer: Any) -> float:
        saturated = min(max(bound, lowest), highest)
        if not is_float(dtype):
            return int(to_integer(saturated))
        return bound if abs(bound) == math.inf else float(dtype.type(float(saturated)))

    low = fitted(-math.inf if bounds[0] is None else bounds[0], math.ceil)
    high = fitted(math.inf if bounds[1] is None else bounds[1], math.floor)
    if low > high:
        raise ValueError(f"clamp={bounds} holds no {dtype} value; widen it, or pool floats")
    return None if (low, high) == whole_range(dtype) else (low, high)
