"""Which tensors are ordinary memory, and how to see that memory as a NumPy array."""

import ctypes
import functools
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import forward_ad

NUMPY_DTYPES: dict[torch.dtype, np.dtype[Any]] = {
    torch.float64: np.dtype(np.float64),
    torch.float32: np.dtype(np.float32),
    torch.float16: np.dtype(np.float16),
    torch.bfloat16: np.dtype(ml_dtypes.bfloat16),
    torch.int64: np.dtype(np.int64),
    torch.int32: np.dtype(np.int32),
    torch.int16: np.dtype(np.int16),
    torch.int8: np.dtype(np.int8),
    torch.uint8: np.dtype(np.uint8),
}

_CPU = torch.device("cpu")

# A dense CPU tensor has these dispatch keys, or fewer in inference mode. Any other key means that its
# bytes are not the whole story: another device, sparse, quantized, batched, lazily negated or zero.
_OTHER_KEYS = ~functools.reduce(
    int.__or__,
    (
        torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, name)).raw_repr()
        for name in ("CPU", "ADInplaceOrView", "AutogradCPU", "AutocastCPU")
    ),
)


def is_plain(tensor: Tensor) -> bool:
    """Whether this is a dense CPU tensor, and nothing is recording or transforming operations on it."""
    return not (
        torch.compiler.is_compiling()  # First, so that the compiler folds away all that follows.
        or torch.overrides.has_torch_function_unary(tensor)
        or not isinstance(tensor, Tensor)
        or torch._C._dispatch_keys(tensor).raw_repr() & _OTHER_KEYS
        or torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    )


class Layout:
    """A tensor's shape, strides and dtype: all that is needed to allocate one or to view one."""

    __slots__ = ("_buffer_type", "byte_strides", "dtype", "numpy_dtype", "shape", "strides")

    def __init__(self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> None:
        self.shape = tuple(shape)
        self.strides = strides
        self.dtype = dtype
        self.numpy_dtype = NUMPY_DTYPES[dtype]
        self.byte_strides = tuple(stride * dtype.itemsize for stride in strides)
        last_element = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        self._buffer_type = ctypes.c_char * ((last_element + 1) * dtype.itemsize)

    def empty(self) -> Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=_CPU)

    def view(self, tensor: Tensor) -> NDArray[Any]:
        """The memory of a plain tensor of this layout. The array must not outlive the tensor.

        `Tensor.numpy()` is slower, refuses bfloat16, and leaves the caller's tensor unable to be resized.
        """
        memory: Any = self._buffer_type.from_address(tensor.data_ptr())
        return np.ndarray(self.shape, self.numpy_dtype, memory, 0, self.byte_strides)

    def matches(self, byte_strides: tuple[int, ...]) -> bool:
        """Whether these strides reach the same bytes; an axis of one element may have any stride."""
        axes = zip(self.shape, self.byte_strides, byte_strides, strict=True)
        return all(size == 1 or ours == theirs for size, ours, theirs in axes)

    def for_result(self, shape: tuple[int, ...], rank: int, dtype: torch.dtype) -> Layout:
        """The layout of a result pooled over `rank` axes: `channels_last` if this is, else row-major."""
        axes = list(reversed(range(len(shape))))
        channels_last = [1, *axes[:-2], 0]
        if rank > 1 and len(shape) == rank + 2 and self._nests(channels_last):
            axes = channels_last
        strides = [0] * len(shape)
        step = 1
        for axis in axes:
            strides[axis] = step
            step *= shape[axis]
        return Layout(shape, tuple(strides), dtype)

    def _nests(self, axes: list[int]) -> bool:
        """Whether `axes` run from the innermost in memory to the outermost; gaps are allowed."""
        reach = 1
        for axis in axes:
            if self.strides[axis] < reach:
                return False
            reach = self.strides[axis] * self.shape[axis]
        return True


cached_layout = functools.lru_cache(maxsize=1024)(Layout)


def layout_of(tensor: Tensor) -> Layout:
    return cached_layout(tensor.shape, tensor.stride(), tensor.dtype)


def as_array(tensor: Tensor) -> NDArray[Any]:
    return layout_of(tensor).view(tensor)
