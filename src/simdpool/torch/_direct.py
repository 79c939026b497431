"""Plans that run on the addresses of dense tensors.

The public operators reach the same plans through NumPy views. Between two convolutions, with cold caches,
making and checking those views takes as long as pooling a megabyte.
"""

import functools

import torch
from torch import Tensor

from .. import _execute, _gradients, _isa
from .._arrays import dense_strides_in, memory_order
from .._native import ffi, lib
from .._planner.program import Plan, succeeded
from .._problem import Problem
from .._windows import Windows
from ._tensors import Layout, layout_of

_ADDRESS = ffi.typeof("void*")


def _all_dense(order: tuple[int, ...], *layouts: Layout) -> bool:
    return all(each.matches(dense_strides_in(order, each.shape, each.dtype.itemsize)) for each in layouts)


def pooling_plan(problem: Problem, source: Layout, result: Layout, index_bytes: int) -> Plan | None:
    """`None` if the layouts are not dense and alike, or if a window needs more than the kernels."""
    order = memory_order(source.shape, source.byte_strides)
    if problem.has_empty_windows() or not _all_dense(order, source, result):
        return None
    return _execute.dense_plan(problem, order, None, index_bytes)


def run(plan: Plan | None, *buffers: Tensor | None) -> bool:
    """On two inputs and two outputs. False, with nothing written, if there is no plan or they are unfit."""
    if plan is None:
        return False
    addresses = [ffi.NULL if tensor is None else ffi.cast(_ADDRESS, tensor.data_ptr()) for tensor in buffers]
    return succeeded(lib.simdpool_run(plan.native, *addresses, torch.get_num_threads()))


def scatter(
    values: Tensor,
    indices: Tensor,
    target: Tensor,
    layout: Layout,
    rank: int,
    adds: bool,
    windows: tuple[Windows, ...],
) -> bool:
    """Zeroes a dense `target` of this layout, then adds or puts the values at their indices.

    False if the quickest plan cannot do it.
    """
    plan = _scattering_plan(
        _isa.current(), layout_of(values), layout_of(indices), layout, rank, adds, windows
    )
    try:
        return run(plan, values, indices, target, None)
    except IndexError:
        return False


@functools.lru_cache(maxsize=256)
def _scattering_plan(
    settings: _isa.Settings,
    values: Layout,
    indices: Layout,
    target: Layout,
    rank: int,
    adds: bool,
    windows: tuple[Windows, ...],
) -> Plan | None:
    """`settings` only keeps the cache's entries apart."""
    order = tuple(range(len(target.shape)))
    axes = order[-rank:]
    if target.strides[-1] > 1:  # The channels are last.
        order = (0, *axes, 1)
    if values.dtype != target.dtype or not _all_dense(order, values, indices):
        return None
    dtypes = target.numpy_dtype, indices.numpy_dtype
    plans = _gradients.scatter_plans(values.shape, target.shape, axes, order, *dtypes, adds, windows)
    return plans[0] if plans else None
