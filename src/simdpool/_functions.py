"""The operators as functions: `x`, then the operator's own arguments."""

import pickle
from collections.abc import Callable
from typing import Any, Literal, SupportsIndex, TypedDict, Unpack, overload

from numpy.typing import ArrayLike

from ._arguments import Clamp, Padding, Sizes
from ._arrays import Array, as_array
from ._base import Operator
from ._operators import (
    AdaptiveAvgPool,
    AdaptiveMaxPool,
    AvgPool,
    MaxPool,
    MinPool,
    SumPool,
    Unpool,
)
from ._shortcuts import remember

Pair = tuple[Array, Array]


class _AdaptiveOptions(TypedDict, total=False):
    axes: Sizes | None
    ignore_nan: bool


class _Options(_AdaptiveOptions, total=False):
    dilation: Sizes
    ceil_mode: bool
    clamp: Clamp


class _AvgOptions(_Options, total=False):
    count_include_pad: bool
    divisor: SupportsIndex | None


_operators: dict[object, Any] = {}


def _operator[AnyOperator: Operator | Unpool](
    make: Callable[..., AnyOperator], arguments: tuple[object, ...], options: Any
) -> AnyOperator:
    """Operators are kept, with their plans. Unlike a tuple, a pickle takes lists and tells 2.0 from 2."""
    try:
        key = make, pickle.dumps((arguments, options))
    except pickle.PicklingError, TypeError, AttributeError:
        return make(*arguments, **options)
    op: AnyOperator | None = _operators.get(key)
    if op is None:
        op = make(*arguments, **options)
        remember(_operators, key, op)
    return op


@overload
def max_pool(
    x: ArrayLike,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    return_indices: Literal[False] = False,
    out: Array | None = None,
    **options: Unpack[_Options],
) -> Array: ...
@overload
def max_pool(
    x: ArrayLike,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    return_indices: Literal[True],
    out: Pair | None = None,
    **options: Unpack[_Options],
) -> Pair: ...
@overload
def max_pool(
    x: ArrayLike,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    return_indices: bool,
    out: Array | Pair | None = None,
    **options: Unpack[_Options],
) -> Array | Pair: ...
def max_pool(
    x: ArrayLike,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    return_indices: bool = False,
    out: Any = None,
    **options: Any,
) -> Array | Pair:
    """The greatest value of each window. The options are those of `MaxPool`."""
    op = _operator(MaxPool, (kernel, stride, padding), options)
    return op.with_indices(x, out=out) if return_indices else op(x, out=out)


@overload
def min_pool(
    x: ArrayLike,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    return_indices: Literal[False] = False,
    out: Array | None = None,
    **options: Unpack[_Options],
) -> Array: ...
@overload
def min_pool(
    x: ArrayLike,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    return_indices: Literal[True],
    out: Pair | None = None,
    **options: Unpack[_Options],
) -> Pair: ...
@overload
def min_pool(
    x: ArrayLike,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    return_indices: bool,
    out: Array | Pair | None = None,
    **options: Unpack[_Options],
) -> Array | Pair: ...
def min_pool(
    x: ArrayLike,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    return_indices: bool = False,
    out: Any = None,
    **options: Any,
) -> Array | Pair:
    """The least value of each window. The options are those of `MinPool`."""
    op = _operator(MinPool, (kernel, stride, padding), options)
    return op.with_indices(x, out=out) if return_indices else op(x, out=out)


def avg_pool(
    x: ArrayLike,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    out: Array | None = None,
    **options: Unpack[_AvgOptions],
) -> Array:
    """The mean of each window. The options are those of `AvgPool`."""
    return _operator(AvgPool, (kernel, stride, padding), options)(x, out=out)


def sum_pool(
    x: ArrayLike,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    out: Array | None = None,
    **options: Unpack[_Options],
) -> Array:
    """The sum of each window. The options are those of `SumPool`."""
    return _operator(SumPool, (kernel, stride, padding), options)(x, out=out)


@overload
def adaptive_max_pool(
    x: ArrayLike,
    output_size: Sizes,
    *,
    return_indices: Literal[False] = False,
    out: Array | None = None,
    **options: Unpack[_AdaptiveOptions],
) -> Array: ...
@overload
def adaptive_max_pool(
    x: ArrayLike,
    output_size: Sizes,
    *,
    return_indices: Literal[True],
    out: Pair | None = None,
    **options: Unpack[_AdaptiveOptions],
) -> Pair: ...
@overload
def adaptive_max_pool(
    x: ArrayLike,
    output_size: Sizes,
    *,
    return_indices: bool,
    out: Array | Pair | None = None,
    **options: Unpack[_AdaptiveOptions],
) -> Array | Pair: ...
def adaptive_max_pool(
    x: ArrayLike, output_size: Sizes, *, return_indices: bool = False, out: Any = None, **options: Any
) -> Array | Pair:
    """Max pooling to a given size. The options are those of `AdaptiveMaxPool`."""
    op = _operator(AdaptiveMaxPool, (output_size,), options)
    return op.with_indices(x, out=out) if return_indices else op(x, out=out)


def adaptive_avg_pool(
    x: ArrayLike, output_size: Sizes, *, out: Array | None = None, **options: Unpack[_AdaptiveOptions]
) -> Array:
    """Average pooling to a given size. The options are those of `AdaptiveAvgPool`."""
    return _operator(AdaptiveAvgPool, (output_size,), options)(x, out=out)


_BY_REDUCTION: dict[str, Callable[..., Any]] = {
    "max": max_pool,
    "min": min_pool,
    "mean": avg_pool,
    "sum": sum_pool,
}


def pool(
    x: ArrayLike,
    reduction: Literal["max", "min", "mean", "sum"],
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    **options: Any,
) -> Any:
    """`max_pool`, `min_pool`, `avg_pool` or `sum_pool`, by name."""
    if not isinstance(reduction, str) or reduction not in _BY_REDUCTION:
        raise ValueError(f"reduction is {reduction!r}; choose from {', '.join(map(repr, _BY_REDUCTION))}")
    return _BY_REDUCTION[reduction](x, kernel, stride, padding, **options)


def max_unpool(
    y: ArrayLike, indices: ArrayLike, output_shape: Sizes, *, axes: Sizes, out: Array | None = None
) -> Array:
    """Zeros of the whole `output_shape`, with `y` put back at `indices`.

    The last write wins, and -1 is skipped.
    """
    return _operator(Unpool, (output_shape, axes), {})(as_array(y, "y"), indices, out)
