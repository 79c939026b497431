"""PyTorch's CPU operators, plain and quantized, in the memory format of the case."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ..case import DTYPES, FLOATS, Case, Shape
from ..problem import Contestant, Problem, placed

# Quantized tensors are deprecated, but they are still PyTorch's fastest way to pool bytes.
warnings.filterwarnings("ignore", message=".*quantize", category=UserWarning)


def contestants(problem: Problem, threads: int) -> Iterator[Contestant]:
    case = problem.case
    if case.reduction not in ("max", "avg") or case.ignore_nan or (case.dilated and not case.selects):
        return
    torch.set_num_threads(threads)
    # Only the 2-D and 3-D operators have channels-last kernels, and the 2-D ones are often the best tuned.
    images = case.as_2d()
    # Indices count cells of the whole volume, so they do not survive being split into frames.
    if case.rank == 3 and case.selects and case.method != "forward":
        images = None
    for view in [case, images] if images and images != case else [case]:
        yield from {"backward": _backward, "unpool": _unpool}.get(case.method, _forward)(problem, view)


def _forward(problem: Problem, case: Case) -> Iterator[Contestant]:
    x = _tensor(case, problem.aligned_x, case.input_shape)
    read = partial(_arrays, case)
    variant = f"{case.rank}d"
    if case.dtype in FLOATS or _pools_integers(case):
        yield Contestant("torch", variant, _pool(case, x), read)
    if case.is_global and case.method == "forward" and (case.selects or case.dtype in FLOATS):
        reduce = torch.amax if case.selects else torch.mean
        yield Contestant("torch", "reduce", partial(reduce, x, tuple(range(2, x.ndim)), True), read)
    if case.dtype in ("u8", "s8") and case.op in ("max", "avg", "adaptive_avg") and case.rank > 1:
        quantized = torch._make_per_tensor_quantized_tensor(x, 1.0, 0)
        yield Contestant("torch-quantized", variant, _pool(case, quantized), lambda y: read(y.int_repr()))


def _pools_integers(case: Case) -> bool:
    if case.reduction != "max" or case.adaptive or case.rank == 1:
        return False
    if case.dtype not in ("u8", "s8", "s16", "s32", "s64"):
        return False
    # The channels-last kernel counts cells in a signed integer as wide as the values.
    channels_last = case.channels_last or case.channels == 1
    return not channels_last or math.prod(case.size) < 2 ** (8 * DTYPES[case.dtype].itemsize - 1)


def _unpool(problem: Problem, case: Case) -> Iterator[Contestant]:
    if case.rank == 2 and case.dtype in FLOATS:
        y, indices = (_tensor(case, placed(array, offset=0), case.output_shape) for array in problem.reads)
        run = partial(torch.ops.aten.max_unpool2d.default, y, indices, case.size)
        yield Contestant("torch", "2d", run, partial(_arrays, case))


def _backward(problem: Problem, case: Case) -> Iterator[Contestant]:
    if case.rank == 1:
        return
    x = _tensor(case, problem.aligned_x, case.input_shape)
    grad, *indices = (_tensor(case, placed(array, offset=0), case.output_shape) for array in problem.reads)
    name = {
        "max_backward": "max_pool{}d_with_indices_backward",
        "avg_backward": "avg_pool{}d_backward",
        "adaptive_max_backward": "adaptive_max_pool{}d_backward",
        "adaptive_avg_backward": "_adaptive_avg_pool{}d_backward",
    }[case.op].format(case.rank)
    no_divisor_override = [None] if case.op == "avg_backward" else []
    geometry = () if case.adaptive else _geometry(case)
    run = partial(getattr(torch.ops.aten, name).default, grad, x, *geometry, *no_divisor_override, *indices)
    yield Contestant("torch", f"{case.rank}d", run, partial(_arrays, case))


def _pool(case: Case, x: torch.Tensor) -> Callable[[], Any]:
    name = f"{'adaptive_' if case.adaptive else ''}{case.reduction}_pool{case.rank}d"
    if case.method == "with_indices":
        name += "_with_indices"
    # `functional` wraps the plain max pools in a microsecond of Python.
    return partial(getattr(torch if case.op == "max" else functional, name), x, *_geometry(case))


def _geometry(case: Case) -> tuple[Any, ...]:
    if case.adaptive:
        return (case.kernel,)
    if case.selects:
        return case.kernel, case.stride, case.padding, case.dilation, case.ceil_mode
    return case.kernel, case.stride, case.padding, case.ceil_mode, case.counts_padding


def _tensor(case: Case, array: np.ndarray, shape: Shape) -> torch.Tensor:
    if array.dtype == DTYPES["bf16"]:
        tensor = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    else:
        tensor = torch.from_numpy(array)
    return tensor.view(shape).permute(case.to_channels_first)


def _arrays(case: Case, result: torch.Tensor | tuple[torch.Tensor, ...]) -> list[np.ndarray]:
    tensors = result if isinstance(result, tuple) else (result,)
    widened = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor for tensor in tensors)
    return [tensor.permute(case.from_channels_first).numpy() for tensor in widened]
