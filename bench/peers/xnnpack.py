"""XNNPACK, as LiteRT's default delegate, running a model of one operator."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from .. import reference
from ..case import FLOATS, Case, Shape, Window
from ..problem import Contestant, Problem

TENSOR_TYPES = {"f32": schema.TensorType.FLOAT32, "u8": schema.TensorType.UINT8, "s8": schema.TensorType.INT8}
POOLS = {"max": schema.BuiltinOperator.MAX_POOL_2D, "avg": schema.BuiltinOperator.AVERAGE_POOL_2D}
REDUCERS = {"max": schema.BuiltinOperator.REDUCE_MAX, "avg": schema.BuiltinOperator.MEAN}


def contestants(problem: Problem, threads: int) -> Iterator[Contestant]:
    case = problem.case
    if case.method != "forward" or case.reduction not in POOLS or case.dtype not in TENSOR_TYPES:
        return
    if case.ignore_nan or case.dilated:
        return
    if case.is_global:
        yield _reducer(problem, threads)
    sliding = case.as_sliding()
    images = sliding and sliding.as_2d()
    if images:
        yield from _pool(problem, images, threads)


def _reducer(problem: Problem, threads: int) -> Contestant:
    case = problem.case
    options = schema.ReducerOptionsT()
    options.keepDims = True
    model = _model(case, REDUCERS[case.reduction], schema.BuiltinOptions.ReducerOptions, options, case.axes)
    interpreter = _interpreter(model, problem.x, threads)
    return Contestant("xnnpack", "reduce", interpreter.invoke, lambda _: [_output(interpreter)])


def _pool(problem: Problem, case: Case, threads: int) -> Iterator[Contestant]:
    if not case.channels_last:
        case = replace(case, layout="channels_last", batch=case.batch * case.channels, channels=1)
    options = schema.Pool2DOptionsT()
    options.filterHeight, options.filterWidth = case.kernel
    options.strideH, options.strideW = case.stride
    mirrored: Shape = ()
    if all(window.padding == 0 and window.padding_after <= 0 for window in case.windows):
        options.padding = schema.Padding.VALID
    elif all(map(_is_same_padding, case.windows)):
        options.padding = schema.Padding.SAME
        # SAME puts the odd cell last. Where the case puts it first, a mirrored image is the same problem.
        mirrored = tuple(1 + i for i, w in enumerate(case.windows) if w.padding > max(w.padding_after, 0))
    else:
        return
    # LiteRT's averages leave the padding out of the divisor: the same work, so the check allows for it.
    rescaled = case.reduction == "avg" and any(case.padding)

    def read(_: None) -> list[np.ndarray]:
        y = np.flip(_output(interpreter), mirrored)
        return [y * reference.cells_inside(case) / reference.divisor(case) if rescaled else y]

    model = _model(case, POOLS[case.reduction], schema.BuiltinOptions.Pool2DOptions, options)
    interpreter = _interpreter(model, np.flip(problem.x.reshape(case.input_shape), mirrored), threads)
    yield Contestant("xnnpack", "pool", interpreter.invoke, read)


def _is_same_padding(window: Window) -> bool:
    enough_outputs = window.outputs == -(-window.size // window.stride)
    return enough_outputs and abs(window.padding - max(window.padding_after, 0)) <= 1


def _interpreter(model: bytes, x: np.ndarray, threads: int) -> Interpreter:
    interpreter = Interpreter(model_content=model, num_threads=threads)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, np.ascontiguousarray(x))
    return interpreter


def _output(interpreter: Interpreter) -> np.ndarray:
    return interpreter.get_tensor(1)


def _tensor(shape: Shape, dtype: str) -> schema.TensorT:
    tensor = schema.TensorT()
    tensor.shape, tensor.type = list(shape), TENSOR_TYPES[dtype]
    if dtype not in FLOATS:
        tensor.quantization = schema.QuantizationParametersT()
        tensor.quantization.scale, tensor.quantization.zeroPoint = [1.0], [0]
    return tensor


def _model(case: Case, builtin: int, options_type: int, options: Any, reduced_axes: Shape = ()) -> bytes:
    """A flatbuffer in which tensor 0 is the input and tensor 1 the output."""
    operator = schema.OperatorT()
    operator.inputs, operator.outputs = [0], [1]
    operator.builtinOptionsType, operator.builtinOptions = options_type, options

    graph = schema.SubGraphT()
    graph.tensors = [_tensor(case.input_shape, case.dtype), _tensor(case.output_shape, case.dtype)]
    graph.inputs, graph.outputs, graph.operators = [0], [1], [operator]

    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = builtin

    model = schema.ModelT()
    model.version, model.operatorCodes, model.subgraphs = 3, [code], [graph]
    model.buffers = [schema.BufferT()]

    if reduced_axes:
        axes, values = schema.TensorT(), schema.BufferT()
        axes.shape, axes.type, axes.buffer = [len(reduced_axes)], schema.TensorType.INT32, 1
        values.data = np.array(reduced_axes, np.int32).view(np.uint8)
        model.buffers.append(values)
        graph.tensors.append(axes)
        operator.inputs.append(2)

    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
