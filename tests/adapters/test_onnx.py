"""ONNX's own pooling cases, then vector-sized inputs against ONNX Runtime."""

import importlib

import numpy as np
import pytest

pytest.importorskip("onnx")

from onnx import helper
from onnx.backend.test.case import node as node_cases
from onnx.reference import ReferenceEvaluator

from simdpool.onnx import OPS

pytestmark = pytest.mark.integration

for op in OPS:
    importlib.import_module(f"{node_cases.__name__}.{op.__name__.lower()}")  # Registers its cases.
CASES = list(node_cases._NodeTestCases)


def evaluate(model, *inputs):
    evaluator = ReferenceEvaluator(model, new_ops=list(OPS))
    assert all(type(node) in OPS for node in evaluator.rt_nodes_)
    return evaluator.run(None, dict(zip(evaluator.input_names, inputs, strict=True)))


def one_node(op_type, inputs, outputs=("y",), **attributes):
    names = [f"input{position}" for position in range(len(inputs))]
    graph = helper.make_graph(
        [helper.make_node(op_type, names, outputs, **attributes)],
        op_type,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in zip(names, inputs, strict=True)
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)


def run(op_type, *inputs, **attributes):
    return evaluate(one_node(op_type, inputs, **attributes), *inputs)


def test_every_operator_has_cases():
    assert len(CASES) >= 60
    assert {case.model.graph.node[0].op_type for case in CASES} == {op.__name__ for op in OPS}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_onnx_case(case):
    for inputs, outputs in case.data_sets:
        for actual, expected in zip(evaluate(case.model, *inputs), outputs, strict=True):
            np.testing.assert_allclose(actual, expected, rtol=case.rtol, atol=case.atol, strict=True)


WINDOW = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 2, 1]}
PAIR = {"outputs": ("y", "indices")}


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("MaxPool", {**WINDOW, **PAIR}),
        ("MaxPool", {**WINDOW, **PAIR, "storage_order": 1}),
        ("MaxPool", {"kernel_shape": [2, 3, 2], **PAIR, "storage_order": 1}),
        ("MaxPool", {**WINDOW, "dilations": [2, 2], "ceil_mode": 1}),
        ("MaxPool", {"kernel_shape": [4], "strides": [2], "auto_pad": "SAME_LOWER"}),
        ("MaxPool", {"kernel_shape": [4], "strides": [2], "auto_pad": "VALID"}),
        ("AveragePool", WINDOW),
        ("AveragePool", {**WINDOW, "count_include_pad": 1}),
        ("LpPool", {**WINDOW, "p": 3}),
        ("GlobalMaxPool", {}),
        ("GlobalAveragePool", {}),
    ],
)
def test_batches_and_channels_agree_with_onnx_runtime(op_type, attributes):
    onnxruntime = pytest.importorskip("onnxruntime")
    rank = len(attributes.get("kernel_shape", (1, 1)))
    x = np.random.default_rng(0).standard_normal((2, 3, *(5, 12, 41)[-rank:]), np.float32)
    model = one_node(op_type, [x], **attributes)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    for actual, expected in zip(evaluate(model, x), session.run(None, {"input0": x}), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)


def test_unpooling_undoes_pooling_in_every_plane():
    x = np.random.default_rng(0).random((2, 3, 6, 8))
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    y, indices = run("MaxPool", x, **PAIR, **window)
    winners = x == y.repeat(2, axis=2).repeat(2, axis=3)
    np.testing.assert_array_equal(run("MaxUnpool", y, indices, **window)[0], np.where(winners, x, 0))


def test_an_unnamed_indices_output_is_left_out():
    x = np.arange(4.0).reshape(1, 1, 4)
    (y,) = run("MaxPool", x, outputs=("y", ""), kernel_shape=[2])
    assert y.tolist() == [[[1, 2, 3]]]


def test_lp_pool_of_halves_does_not_overflow():
    (y,) = run("LpPool", np.array([[[3000, 4000]]], np.float16), kernel_shape=[2])
    np.testing.assert_array_equal(y, np.array([[[5000]]], np.float16), strict=True)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"kernel_shape": [2]}, "3 axes"),
        ({"kernel_shape": [2, 2], "pads": [1, 1]}, "4 pads"),
        ({"kernel_shape": [2, 2], "auto_pad": "SAME"}, "SAME_UPPER"),
    ],
)
def test_bad_attributes_are_named(attributes, message):
    with pytest.raises(ValueError, match=message):
        run("MaxPool", np.ones((1, 1, 4, 4)), **attributes)


def test_unpooling_refuses_an_index_out_of_range():
    with pytest.raises(IndexError):
        run("MaxUnpool", np.ones((1, 1, 1)), np.full((1, 1, 1), 2), kernel_shape=[2])
