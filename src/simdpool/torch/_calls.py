"""One pooling call worked out for one layout, and run on tensors. Autograd plays no part here."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

import simdpool

from .. import _execute, _isa
from .._arrays import dense_strides_in, memory_order
from ._tensors import Layout, as_array


class Pooling:
    """An operator, with the layouts of the tensors that it reads and makes."""

    def __init__(
        self, operator: Any, source: Layout, rank: int, original: Callable[[Tensor], Tensor]
    ) -> None:
        shape = operator.output_shape(source.shape)
        self.operator = operator
        self.rank = rank
        self.original = original  # The same call through PyTorch's own operator.
        self.source = source
        self.result = source.for_result(shape, rank, source.dtype)
        self.indices = source.for_result(shape, rank, torch.int64)
        self.gradient = source.for_result(source.shape, rank, source.dtype)
        self._plans: dict[object, Any] = {}  # One per ISA.

    def forward(self, x: Tensor) -> Tensor:
        y = self.result.empty()
        isa = _isa.current()
        if isa not in self._plans:
            self._plans[isa] = self._direct_plan()
        plan = self._plans[isa]
        if plan is None or not plan.run_at(x.data_ptr(), y.data_ptr(), torch.get_num_threads()):
            with simdpool.use_threads(torch.get_num_threads()):
                self.operator(self.source.view(x), out=self.result.view(y))
        return y

    def _direct_plan(self) -> Any:
        """A plan to run on bare addresses, which spares two NumPy views; `None` if the layouts forbid it."""
        dense = self.gradient
        if not self.source.matches(dense.byte_strides):
            return None
        problem = self.operator._problem(dense.shape, dense.numpy_dtype)
        order = memory_order(dense.shape, dense.byte_strides)
        strides = dense_strides_in(order, self.result.shape, dense.numpy_dtype.itemsize)
        if 0 in dense.shape or problem.has_empty_windows() or not self.result.matches(strides):
            return None
        return _execute.dense_plan(problem, order)

    def with_indices(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y, indices = self.result.empty(), self.indices.empty()
        with simdpool.use_threads(torch.get_num_threads()):
            out = (self.result.view(y), self.indices.view(indices))
            self.operator.with_indices(self.source.view(x), out=out)
        return y, indices

    def backward(self, grad: Tensor, *indices: Tensor) -> Tensor:
        gradient = self.gradient.empty()
        out = self.gradient.view(gradient)
        with simdpool.use_threads(torch.get_num_threads()):
            # Only the input's shape matters here, so `out` stands in for it and autograd need not keep it.
            self.operator.backward(as_array(grad), out, *map(as_array, indices), out=out)
        return gradient


class Unpooling:
    """The layouts of one `max_unpool` call."""

    def __init__(self, shape: tuple[int, ...], source: Layout, rank: int) -> None:
        self.rank = rank
        self.source = source
        self.result = source.for_result(shape, rank, source.dtype)
        self._axes = tuple(range(-rank, 0))
        self._cells = math.prod(shape[-rank:])

    def accepts(self, indices: Tensor) -> bool:
        return (
            indices.dtype == torch.int64
            and indices.shape == self.source.shape
            # Seen as unsigned, a negative index is too large, so one pass checks both ends.
            and bool(as_array(indices).view(np.uint64).max() < self._cells)
        )

    def forward(self, y: Tensor, indices: Tensor) -> Tensor:
        x = self.result.empty()
        with simdpool.use_threads(torch.get_num_threads()):
            simdpool.max_unpool(
                self.source.view(y),
                as_array(indices),
                self.result.shape,
                axes=self._axes,
                out=self.result.view(x),
            )
        return x
