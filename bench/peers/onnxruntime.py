"""ONNX Runtime, with the input and the outputs bound once."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from ..case import Case
from ..problem import Contestant, Problem, allocate

CONTRIB = "com.microsoft"
OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid(CONTRIB, 1)]
Nodes = list[onnx.NodeProto]

onnxruntime.disable_telemetry_events()


def contestants(problem: Problem, threads: int) -> Iterator[Contestant]:
    case = problem.case.as_sliding()
    if case is None or case.reduction not in ("max", "avg") or case.method in ("backward", "unpool"):
        return
    if case.ignore_nan or case.dtype not in ("f32", "f16", "u8", "s8") or (case.dilated and not case.selects):
        return
    for variant, nodes in _graphs(case, problem.case.is_global):
        yield _contestant(problem, variant, nodes, threads)


def _graphs(case: Case, is_global: bool) -> Iterator[tuple[str, Nodes]]:
    """Graphs from `x` to `y`, and to `indices` where the case wants them."""
    eight_bit = case.dtype in ("u8", "s8")
    geometry: dict[str, Any] = {
        "kernel_shape": case.kernel,
        "strides": case.stride,
        "pads": case.padding * 2,
        "ceil_mode": int(case.ceil_mode),
    }
    if case.selects:
        geometry["dilations"] = case.dilation
        yield "MaxPool", _channels_first(case, "MaxPool", geometry)
        if eight_bit and case.channels_last and case.method == "forward":
            yield "NhwcMaxPool", [helper.make_node("NhwcMaxPool", ["x"], ["y"], domain=CONTRIB, **geometry)]
    else:
        geometry["count_include_pad"] = int(case.counts_padding)
        if eight_bit:
            name = "QLinearGlobalAveragePool" if is_global else "QLinearAveragePool"
            attributes = {"channels_last": int(case.channels_last), **({} if is_global else geometry)}
            inputs = ["x", "scale", "zero", "scale", "zero"]
            yield name, [helper.make_node(name, inputs, ["y"], domain=CONTRIB, **attributes)]
        else:
            yield "AveragePool", _channels_first(case, "AveragePool", geometry)
    if is_global and case.method == "forward" and not eight_bit:
        pool, reduce = ("GlobalMaxPool", "ReduceMax") if case.selects else ("GlobalAveragePool", "ReduceMean")
        yield pool, _channels_first(case, pool, {})
        yield reduce, [helper.make_node(reduce, ["x", "axes"], ["y"])]


def _output_names(case: Case) -> list[str]:
    return ["y", "indices"] if case.method == "with_indices" else ["y"]


def _channels_first(case: Case, operator: str, attributes: dict[str, Any]) -> Nodes:
    """A standard operator, between transposes if need be; the optimizer fuses those that it can."""
    outputs = _output_names(case)
    if not case.channels_last:
        return [helper.make_node(operator, ["x"], outputs, **attributes)]
    return [
        helper.make_node("Transpose", ["x"], ["planar_x"], perm=case.to_channels_first),
        helper.make_node(operator, ["planar_x"], [f"planar_{name}" for name in outputs], **attributes),
        *(
            helper.make_node("Transpose", [f"planar_{name}"], [name], perm=case.from_channels_first)
            for name in outputs
        ),
    ]


def _contestant(problem: Problem, variant: str, nodes: Nodes, threads: int) -> Contestant:
    case, x = problem.case, problem.aligned_x
    buffers = [allocate(array.shape, array.dtype, offset=0) for array in problem.writes]
    outputs = dict(zip(_output_names(case), buffers, strict=True))
    constants = {"scale": np.array(1, np.float32), "zero": np.array(0, x.dtype), "axes": np.array(case.axes)}
    graph = helper.make_graph(
        nodes,
        variant,
        [_value_info("x", x)],
        [_value_info(name, array) for name, array in outputs.items()],
        [numpy_helper.from_array(value, name) for name, value in constants.items() if name in nodes[0].input],
    )
    model = helper.make_model(graph, opset_imports=OPSETS, ir_version=9)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, x.dtype, x.shape, x.ctypes.data)
    for name, array in outputs.items():
        binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    def read(_: None) -> list[np.ndarray]:
        y, *indices = buffers
        # ONNX counts positions through the batch and the channels too.
        return [y, *(flat % math.prod(case.size) for flat in indices)]

    run = partial(session.run_with_iobinding, binding)
    # The binding holds bare addresses, so the call must keep the arrays alive.
    run.arrays = [x, *buffers]
    return Contestant("onnxruntime", variant, run, read)


def _value_info(name: str, array: np.ndarray) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
