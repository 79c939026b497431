"""Plans that run on the addresses of dense tensors.

The public operators reach the same plans through NumPy views. Between two convolutions, with cold caches,
making and checking those views takes as long as pooling a megabyte.
"""

from __future__ import annotations

import functools
import math

import torch
from torch import Tensor

from .. import _execute, _isa
from .._arrays import dense_strides_in, memory_order
from .._native import ffi, lib
from .._planner import plans
from .._planner.program import Plan, succeeded
from .._problem import Problem
from ._tensors import Layout, layout_of

_ADDRESS = ffi.typeof("void*")


def pooling_plan(problem: Problem, source: Layout, result: Layout, index_bytes: int) -> Plan | None:
    """`None` if the layouts are not dense and alike, or if a window needs more than the kernels."""
    order, itemsize = memory_order(source.shape, source.byte_strides), source.numpy_dtype.itemsize
    if problem.has_empty_windows() or not all(
        layout.matches(dense_strides_in(order, layout.shape, itemsize)) for layout in (source, result)
    ):
        return None
    return _execute.dense_plan(problem, order, None, index_bytes)


def run(plan: Plan | None, *buffers: Tensor | None) -> bool:
    """On two inputs and two outputs. False, with nothing written, if there is no plan or they are unfit."""
    if plan is None:
        return False
    addresses = [ffi.NULL if tensor is None else ffi.cast(_ADDRESS, tensor.data_ptr()) for tensor in buffers]
    return succeeded(lib.simdpool_run_all(plan.native, *addresses, torch.get_num_threads()))


def scatter(values: Tensor, indices: Tensor, target: Tensor, layout: Layout, rank: int, adds: bool) -> bool:
    """Zeroes a dense `target` of this layout, then adds or puts the values at their indices."""
    plan = _scattering_plan(_isa.current(), layout_of(values), layout_of(indices), layout, rank, adds)
    return run(plan, values, indices, target, None)


@functools.lru_cache(maxsize=256)
def _scattering_plan(
    settings: _isa.Settings, values: Layout, indices: Layout, target: Layout, rank: int, adds: bool
) -> Plan | None:
    if values.dtype != target.dtype or not all(
        layout.matches(target.for_result(values.shape, rank, layout.dtype).byte_strides)
        for layout in (values, indices)
    ):
        return None
    pixels, cells = (math.prod(layout.shape[-rank:]) for layout in (values, target))
    channels = target.strides[-1]  # 1 unless they are last.
    planes = math.prod(target.shape[:-rank]) // channels
    index_bytes = indices.numpy_dtype.itemsize
    return plans.scattering(settings, target.numpy_dtype, index_bytes, adds, planes, pixels, cells, channels)
