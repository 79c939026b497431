"""OpenVINO's CPU plugin, with a shared input tensor and one reused request."""

import functools
from collections.abc import Iterator

import numpy as np
import openvino as ov
from openvino import opset1, opset8

from ..case import Case
from ..problem import Contestant, Problem

ELEMENT_TYPES = {
    "f32": ov.Type.f32,
    "f16": ov.Type.f16,
    "bf16": ov.Type.bf16,
    "u8": ov.Type.u8,
    "s8": ov.Type.i8,
}


def contestants(problem: Problem, threads: int) -> Iterator[Contestant]:
    case = problem.case
    if case.reduction not in ("max", "avg") or case.method in ("backward", "unpool"):
        return
    if case.dtype not in ELEMENT_TYPES or case.ignore_nan or (case.dilated and not case.selects):
        return
    # Adaptive pooling has a slow operator of its own, for windows that the usual one cannot express.
    yield _contestant(problem, case.as_sliding() or case, threads)


@functools.cache
def _core() -> ov.Core:
    return ov.Core()


def _pool(case: Case, x: ov.Node) -> list[ov.Output]:
    """The pooled values of a channels-first `x`, then the indices if the operator makes them."""
    if case.adaptive:
        adaptive = opset8.adaptive_max_pool if case.selects else opset8.adaptive_avg_pool
        # The CPU plugin cannot compile this operator with 64-bit indices.
        index_type = ["i32"] if case.selects else []
        return adaptive(x, np.array(case.kernel, np.int32), *index_type).outputs()
    geometry = {
        "strides": list(case.stride),
        "pads_begin": list(case.padding),
        "pads_end": list(case.padding),
        "kernel_shape": list(case.kernel),
        "rounding_type": "ceil" if case.ceil_mode else "floor",
    }
    if case.selects:
        return opset8.max_pool(x, dilations=list(case.dilation), axis=2, **geometry).outputs()
    # With no padding to count, leaving it out gives `ceil_mode`'s overhang the right divisor.
    return opset1.avg_pool(x, exclude_pad=not any(case.padding), **geometry).outputs()


def _contestant(problem: Problem, case: Case, threads: int) -> Contestant:
    x, element_type = problem.aligned_x, ELEMENT_TYPES[case.dtype]
    parameter = opset8.parameter(x.shape, element_type)
    wanted = len(problem.writes)
    if case.channels_last:
        planar = _pool(case, opset8.transpose(parameter, np.array(case.to_channels_first)))[:wanted]
        results = [opset8.transpose(y, np.array(case.from_channels_first)).output(0) for y in planar]
    else:
        results = _pool(case, parameter)[:wanted]
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        # Pinning would tie the calling thread, which every contestant shares, to one core.
        "ENABLE_CPU_PINNING": False,
        "ENABLE_HYPER_THREADING": True,
    }
    request = _core().compile_model(ov.Model(results, [parameter]), "CPU", settings).create_infer_request()
    # OpenVINO's bindings carry bfloat16 in float16 arrays.
    carrier = x.view(np.float16) if case.dtype == "bf16" else x
    request.set_input_tensor(ov.Tensor(carrier, ov.Shape(x.shape), element_type))

    def read(_: object) -> list[np.ndarray]:
        y, *indices = (tensor.data for tensor in request.output_tensors)
        return [y.view(x.dtype), *indices]

    return Contestant("openvino", "pool", functools.partial(request.infer, share_outputs=True), read)
