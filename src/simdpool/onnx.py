"""ONNX's pooling operators for its reference evaluator, run by simdpool.

Pass them as `onnx.reference.ReferenceEvaluator(model, new_ops=list(OPS))`.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx.reference.op_run import OpRun

import simdpool

__all__ = ["OPS", "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "LpPool", "MaxPool", "MaxUnpool"]

Array = NDArray[Any]

_AUTO_PADDING = {"VALID": "valid", "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}


class MaxPool(OpRun):
    def _run(self, x: Array, storage_order: int = 0, **window: Any) -> tuple[Array, ...]:
        operator = _operator(simdpool.MaxPool, *_geometry(x, **window))
        if not any(self.output[1:]):
            return (operator(x),)
        y, indices = operator.with_indices(x)
        return y, _column_major(indices, x.shape[2:]) if storage_order else indices


class AveragePool(OpRun):
    def _run(self, x: Array, count_include_pad: int = 0, **window: Any) -> tuple[Array]:
        # When ONNX counts padding it counts ceil_mode's overhang too, so every window has the full divisor.
        divisor = math.prod(window["kernel_shape"]) if count_include_pad else None
        return (_operator(simdpool.AvgPool, *_geometry(x, **window), divisor=divisor)(x),)


class LpPool(OpRun):
    def _run(self, x: Array, p: float = 2, **window: Any) -> tuple[Array]:
        wide = np.float64 if x.dtype == np.float64 else np.float32  # Halves would overflow.
        powers = np.abs(x, dtype=wide)
        powers **= p
        norms = _operator(simdpool.SumPool, *_geometry(x, **window))(powers)
        norms **= 1 / p
        return (norms.astype(x.dtype, copy=False),)


class GlobalMaxPool(OpRun):
    def _run(self, x: Array) -> tuple[Array]:
        return (simdpool.adaptive_max_pool(x, (1,) * (x.ndim - 2)),)


class GlobalAveragePool(OpRun):
    def _run(self, x: Array) -> tuple[Array]:
        return (simdpool.adaptive_avg_pool(x, (1,) * (x.ndim - 2)),)


class MaxUnpool(OpRun):
    def _run(
        self, y: Array, indices: Array, output_shape: Array | None = None, **window: Any
    ) -> tuple[Array]:
        if indices.shape != y.shape:
            raise ValueError(f"MaxUnpool needs indices of its input's shape {y.shape}, not {indices.shape}")
        shape = _unpooled_shape(y, **window) if output_shape is None else tuple(output_shape.tolist())
        # ONNX's indices count through the whole tensor, which makes this unpooling along a single axis.
        flat = simdpool.max_unpool(y.reshape(-1), indices.reshape(-1), (math.prod(shape),), axes=(0,))
        return (flat.reshape(shape),)


OPS: tuple[type[OpRun], ...] = (MaxPool, AveragePool, LpPool, GlobalMaxPool, GlobalAveragePool, MaxUnpool)


@functools.lru_cache(maxsize=256)
def _operator(
    kind: Any, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool, **options: Any
) -> Any:
    """Cached by value and not per node: inside an ONNX function, a node's attributes vary between calls."""
    return kind(kernel, stride, padding, dilation=dilation, ceil_mode=ceil_mode, **options)


def _geometry(
    x: Array,
    kernel_shape: list[int],
    strides: list[int] | None = None,
    pads: list[int] | None = None,
    dilations: list[int] | None = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> tuple[Any, Any, Any, Any, bool]:
    """A node's attributes as simdpool's kernel, stride, padding, dilation and ceil_mode.

    Batch and channels get a window of one cell, so that indices count through the whole tensor, as ONNX's do.
    """
    rank = len(kernel_shape)
    if x.ndim != rank + 2:
        raise ValueError(f"kernel_shape {kernel_shape} needs an input with {rank + 2} axes, not {x.shape}")
    padding: str | tuple[tuple[int, int], ...]
    if auto_pad in _AUTO_PADDING:
        # ONNX's formulas for automatic padding give the same size with ceil_mode as without.
        padding, ceil_mode = _AUTO_PADDING[auto_pad], 0
    elif auto_pad in ("NOTSET", ""):
        pads = pads or [0] * (2 * rank)
        if len(pads) != 2 * rank:
            raise ValueError(f"kernel_shape {kernel_shape} needs {2 * rank} pads, not {pads}")
        padding = ((0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True))
    else:
        raise ValueError(f"auto_pad must be NOTSET, {', '.join(_AUTO_PADDING)}, not {auto_pad!r}")
    ones = (1,) * rank
    kernel, stride, dilation = (
        (1, 1, *sizes) for sizes in (kernel_shape, strides or ones, dilations or ones)
    )
    return kernel, stride, padding, dilation, bool(ceil_mode)


def _unpooled_shape(y: Array, **window: Any) -> tuple[int, ...]:
    kernel, stride, padding, _, _ = _geometry(y, **window)
    axes = zip(y.shape, kernel, stride, padding, strict=True)
    return tuple((size - 1) * step + taps - sum(pads) for size, taps, step, pads in axes)


def _column_major(indices: Array, plane: tuple[int, ...]) -> Array:
    """Reorders positions within each plane. A window of only padding keeps its -1."""
    positions = np.arange(math.prod(plane))
    shifts = positions.reshape(plane[::-1]).T.reshape(-1) - positions
    return np.where(indices < 0, indices, indices + shifts[indices % len(positions)])
