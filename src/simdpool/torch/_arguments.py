"""PyTorch's pooling arguments as simdpool operators.

Each translation raises `ValueError` for a call that is left to PyTorch, either because PyTorch refuses it
(and should say so in its own words) or because its result is a quirk that simdpool does not share.
"""

from numbers import Integral
from typing import Any

import torch

import simdpool

from ._tensors import NUMPY_DTYPES, Layout


def max_pool(
    source: Layout, rank: int, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> simdpool.MaxPool:
    kernel, stride, padding = _window(rank, kernel, stride, padding)
    dilation = _per_axis(dilation, rank)
    _require(
        not any(
            pad and gap > size for pad, gap, size in zip(padding, dilation, source.shape[-rank:], strict=True)
        ),
        "a window could step over the whole input, and PyTorch then gives an index outside it",
    )
    return simdpool.MaxPool(kernel, stride, padding, dilation=dilation, ceil_mode=ceil_mode)


def avg_pool(
    source: Layout,
    rank: int,
    kernel: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None = None,
) -> simdpool.AvgPool:
    _require(source.dtype.is_floating_point, "PyTorch truncates integer averages")
    _require(divisor is None or isinstance(divisor, Integral), "the divisor is not an integer")
    kernel, stride, padding = _window(rank, kernel, stride, padding)
    return simdpool.AvgPool(
        kernel, stride, padding, ceil_mode=ceil_mode, count_include_pad=count_include_pad, divisor=divisor
    )


def adaptive_max_pool(source: Layout, rank: int, output_size: Any) -> simdpool.AdaptiveMaxPool:
    return simdpool.AdaptiveMaxPool(_adaptive_size(source, rank, output_size))


def adaptive_avg_pool(source: Layout, rank: int, output_size: Any) -> simdpool.AdaptiveAvgPool:
    return simdpool.AdaptiveAvgPool(_adaptive_size(source, rank, output_size))


def unpooled_shape(
    source: Layout, rank: int, kernel: Any, stride: Any, padding: Any, output_size: Any
) -> tuple[int, ...]:
    """The whole shape of `max_unpool`'s result."""
    _require(source.dtype.is_floating_point, "PyTorch unpools floats only")
    kernel, stride, padding = _window(rank, kernel, stride, padding)
    sizes = tuple(
        (size - 1) * step + taps - 2 * pad
        for size, taps, step, pad in zip(source.shape[-rank:], kernel, stride, padding, strict=True)
    )
    if output_size is not None:
        _require(isinstance(output_size, tuple) and len(output_size) in (rank, rank + 2), "wrong length")
        wanted = _per_axis(output_size[-rank:], rank)
        _require(
            all(abs(want - size) < step for want, size, step in zip(wanted, sizes, stride, strict=True)),
            "no input of that size pools to this one",
        )
        sizes = wanted
    _require(min(sizes + kernel + stride) > 0 and min(padding) >= 0, "a size is out of range")
    return source.shape[:-rank] + sizes


def check_input(shape: tuple[int, ...], dtype: torch.dtype, rank: int) -> None:
    _require(dtype in NUMPY_DTYPES, "no kernel for this dtype")
    _require(len(shape) - rank in (1, 2), "expected a channel axis and at most one batch axis")
    _require(0 not in shape, "nothing to compute")


def _window(rank: int, kernel: Any, stride: Any, padding: Any) -> tuple[tuple[int, ...], ...]:
    kernel = _per_axis(kernel, rank)
    stride = (
        kernel if stride is None or (isinstance(stride, tuple) and not stride) else _per_axis(stride, rank)
    )
    padding = _per_axis(padding, rank)
    _require(all(pad <= taps // 2 for pad, taps in zip(padding, kernel, strict=True)), "too much padding")
    return kernel, stride, padding


def _adaptive_size(source: Layout, rank: int, output_size: Any) -> tuple[int, ...]:
    _require(source.dtype.is_floating_point, "PyTorch pools floats only")
    if isinstance(output_size, tuple):
        pairs = zip(output_size, source.shape[-rank:], strict=True)
        output_size = tuple(size if wanted is None else wanted for wanted, size in pairs)
    return _per_axis(output_size, rank)


def _per_axis(value: Any, rank: int) -> tuple[int, ...]:
    values = value if isinstance(value, tuple) else (value,)
    _require(len(values) in (1, rank), "expected one value, or one per axis")
    _require(all(isinstance(item, Integral) for item in values), "expected integers")
    return tuple(map(int, values)) * (rank // len(values))


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
