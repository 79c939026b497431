"""One pooling call worked out for one layout, and run on tensors. Autograd plays no part here."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

import simdpool

from .. import _gradients, _isa
from .._planner.program import Plan
from .._windows import Windows
from . import _direct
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
        fits_int32 = math.prod(source.shape[-rank:]) <= 2**31
        self.narrow_indices = source.for_result(shape, rank, torch.int32 if fits_int32 else torch.int64)
        self.gradient = source.for_result(source.shape, rank, source.dtype)
        self._plans: dict[tuple[_isa.Settings, int], Plan | None] = {}

    @functools.cached_property
    def _problem(self) -> Any:
        return self.operator._problem(self.source.shape, self.source.numpy_dtype)

    @functools.cached_property
    def _spread(self) -> tuple[Windows, ...]:
        return _gradients.spread_windows(self._problem)

    def _plan(self, index_bytes: int) -> Plan | None:
        key = _isa.current(), index_bytes
        if key not in self._plans:
            self._plans[key] = _direct.pooling_plan(self._problem, self.source, self.result, index_bytes)
        return self._plans[key]

    def forward(self, x: Tensor) -> Tensor:
        y, plan = self.result.empty(), self._plan(0)
        if plan is None or not plan.run_at(x.data_ptr(), y.data_ptr(), torch.get_num_threads()):
            with simdpool.use_threads(torch.get_num_threads()):
                self.operator(self.source.view(x), out=self.result.view(y))
        return y

    def with_indices(self, x: Tensor, narrow: bool = False) -> tuple[Tensor, Tensor]:
        """Indices that only autograd will see may be `narrow`, which halves the memory that it keeps."""
        layout = self.narrow_indices if narrow else self.indices
        y, indices = self.result.empty(), layout.empty()
        if not _direct.run(self._plan(layout.numpy_dtype.itemsize), x, None, y, indices):
            with simdpool.use_threads(torch.get_num_threads()):
                out = (self.result.view(y), layout.view(indices))
                self.operator.with_indices(self.source.view(x), dtype=layout.numpy_dtype, out=out)
        return y, indices

    def backward(self, grad: Tensor, *indices: Tensor) -> Tensor:
        gradient = self.gradient.empty()
        if indices and _direct.scatter(
            grad, indices[0], gradient, self.gradient, self.rank, True, self._spread
        ):
            return gradient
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
        self._windows = _gradients.likely_windows(source.shape, shape, self._axes)
        self._cells = math.prod(shape[-rank:])

    def accepts(self, indices: Tensor) -> bool:
        return (
            indices.dtype == torch.int64
            and indices.shape == self.source.shape
            # Seen as unsigned, a negative index is too large, so one pass checks both ends.
            and bool(np.maximum.reduce(as_array(indices).view(np.uint64), None) < self._cells)
        )

    def forward(self, y: Tensor, indices: Tensor) -> Tensor:
        x = self.result.empty()
        if _direct.scatter(y, indices, x, self.result, self.rank, False, self._windows):
            return x
        self._windows = ()  # If the guess was wrong, it would be wrong again.
        with simdpool.use_threads(torch.get_num_threads()):
            simdpool.max_unpool(
                self.source.view(y),
                as_array(indices),
                self.result.shape,
                axes=self._axes,
                out=self.result.view(x),
            )
        return x
