"""`torch.nn.functional`'s pooling functions: one class per signature, one instance per rank."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, overload

import torch
from torch import Tensor

from . import _arguments
from ._autograd import Average, Maximum, Unpool, is_recorded, record
from ._calls import Pooling, Unpooling
from ._tensors import Layout, cached_layout, is_plain

Size = int | Sequence[int]
OutputSize = int | Sequence[int | None]

_HALF_DTYPES = (torch.float16, torch.bfloat16)


class _Function[Call: (Pooling, Unpooling)]:
    """Stands in for one PyTorch function, and passes on to it whatever simdpool should not run."""

    _family: ClassVar[str]

    def __init__(self, rank: int) -> None:
        self.__name__ = f"{self._family}{rank}d"
        self.__doc__ = f"`torch.nn.functional.{self.__name__}`, run by simdpool for plain CPU tensors."
        self._rank = rank
        self._original: Callable[..., Any] = getattr(torch.nn.functional, self.__name__)
        self._cached_call: Callable[..., Call | None] = functools.lru_cache(1024, typed=True)(self._new_call)

    def __repr__(self) -> str:
        return f"<function simdpool.torch.{self.__name__}>"

    def __reduce__(self) -> str:
        return self.__name__  # Pickled and copied by name, like any function.

    def _call_for(self, x: Tensor, arguments: tuple[Any, ...]) -> Call | None:
        if not is_plain(x):
            return None
        try:
            return self._cached_call(x.shape, x.stride(), x.dtype, *arguments)
        except TypeError:  # A list or an array cannot be a key; converting only then keeps other calls cheap.
            frozen = (tuple(item) if hasattr(item, "__len__") else item for item in arguments)
            return self._cached_call(x.shape, x.stride(), x.dtype, *frozen)

    def _new_call(
        self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype, *arguments: Any
    ) -> Call | None:
        try:
            _arguments.check_input(shape, dtype, self._rank)
            return self._translate(cached_layout(shape, strides, dtype), arguments)
        except TypeError, ValueError:
            return None

    def _translate(self, source: Layout, arguments: tuple[Any, ...]) -> Call:
        raise NotImplementedError


class _PoolFunction(_Function[Pooling]):
    def _translate(self, source: Layout, arguments: tuple[Any, ...]) -> Pooling:
        operator = getattr(_arguments, self._family)(source, self._rank, *arguments)
        return Pooling(operator, source, self._rank, lambda x: self._original(x, *arguments))

    def _maximum(self, x: Tensor, arguments: tuple[Any, ...], return_indices: bool) -> Any:
        call = self._call_for(x, arguments)
        if call is None:
            return self._original(x, *arguments, return_indices=return_indices)
        if is_recorded(x):
            pair = record(Maximum, x, call, return_indices)
            return pair if return_indices else pair[0]
        return call.with_indices(x) if return_indices else call.forward(x)

    def _average(self, x: Tensor, arguments: tuple[Any, ...]) -> Tensor:
        if self._rank == 3:
            x = _autocast_to_float(x)
        call = self._call_for(x, arguments)
        if call is None:
            y: Tensor = self._original(x, *arguments)
            return y
        return record(Average, x, call) if is_recorded(x) else call.forward(x)


def _autocast_to_float(x: Tensor) -> Tensor:
    """CPU autocast runs unpooling and most 3-D pooling in float32, and leaves other pooling as it is."""
    if torch.is_autocast_enabled("cpu") and is_plain(x) and x.dtype in _HALF_DTYPES:
        return x.float()
    return x


class _MaxPool(_PoolFunction):
    _family = "max_pool"

    @overload
    def __call__(
        self,
        input: Tensor,
        kernel_size: Size,
        stride: Size | None = ...,
        padding: Size = ...,
        dilation: Size = ...,
        ceil_mode: bool = ...,
        return_indices: Literal[False] = ...,
    ) -> Tensor: ...
    @overload
    def __call__(
        self, input: Tensor, kernel_size: Size, *args: Any, return_indices: Literal[True], **kwargs: Any
    ) -> tuple[Tensor, Tensor]: ...
    @overload
    def __call__(
        self, input: Tensor, kernel_size: Size, *args: Any, **kwargs: Any
    ) -> Tensor | tuple[Tensor, Tensor]: ...
    def __call__(  # type: ignore[misc]  # The overloads' *args and **kwargs are the arguments named here.
        self,
        input: Tensor,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        dilation: Size = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        if self._rank == 3 and not return_indices:
            input = _autocast_to_float(input)
        return self._maximum(input, (kernel_size, stride, padding, dilation, ceil_mode), return_indices)


class _AvgPool1d(_PoolFunction):
    _family = "avg_pool"

    def __call__(
        self,
        input: Tensor,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> Tensor:
        stride = () if stride is None else stride
        return self._average(input, (kernel_size, stride, padding, ceil_mode, count_include_pad))


class _AvgPool(_PoolFunction):
    _family = "avg_pool"

    def __call__(
        self,
        input: Tensor,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        window = (kernel_size, () if stride is None else stride, padding, ceil_mode, count_include_pad)
        if isinstance(divisor_override, int) and divisor_override < 0:  # simdpool's divisor is positive.
            return -self._average(input, (*window, -divisor_override))
        return self._average(input, (*window, divisor_override))


class _AdaptiveMaxPool(_PoolFunction):
    _family = "adaptive_max_pool"

    @overload
    def __call__(
        self, input: Tensor, output_size: OutputSize, return_indices: Literal[False] = ...
    ) -> Tensor: ...
    @overload
    def __call__(
        self, input: Tensor, output_size: OutputSize, return_indices: Literal[True]
    ) -> tuple[Tensor, Tensor]: ...
    @overload
    def __call__(
        self, input: Tensor, output_size: OutputSize, return_indices: bool
    ) -> Tensor | tuple[Tensor, Tensor]: ...
    def __call__(self, input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
        if self._rank == 3:
            input = _autocast_to_float(input)
        return self._maximum(input, (output_size,), return_indices)


class _AdaptiveAvgPool(_PoolFunction):
    _family = "adaptive_avg_pool"

    def __call__(self, input: Tensor, output_size: OutputSize) -> Tensor:
        return self._average(input, (output_size,))


class _MaxUnpool(_Function[Unpooling]):
    _family = "max_unpool"

    def __call__(
        self,
        input: Tensor,
        indices: Tensor,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        input = _autocast_to_float(input)
        arguments = (kernel_size, stride, padding, output_size)
        call = self._call_for(input, arguments)
        result: Tensor
        if call is None or not (is_plain(indices) and call.accepts(indices)):
            result = self._original(input, indices, *arguments)
        elif is_recorded(input):
            result = record(Unpool, input, indices, call)
        else:
            result = call.forward(input, indices)
        return result

    def _translate(self, source: Layout, arguments: tuple[Any, ...]) -> Unpooling:
        return Unpooling(_arguments.unpooled_shape(source, self._rank, *arguments), source, self._rank)


max_pool1d, max_pool2d, max_pool3d = map(_MaxPool, (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = _AvgPool1d(1), _AvgPool(2), _AvgPool(3)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = map(_AdaptiveMaxPool, (1, 2, 3))
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = map(_AdaptiveAvgPool, (1, 2, 3))
max_unpool1d, max_unpool2d, max_unpool3d = map(_MaxUnpool, (1, 2, 3))
