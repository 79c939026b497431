"""Output shapes, and the ways to spell a window."""

import itertools

import numpy as np
import pytest

import simdpool as sp
from tests.cases import FUNCTIONS, OPERATORS, SELECTING, Case, window
from tests.checks import Setting, assert_same, check_forward, check_indices
from tests.reference import Pooling

X = np.random.default_rng(0).normal(size=(2, 9, 11, 5)).astype(np.float32)


def test_every_small_window_on_one_axis(emulated):
    paddings = ["valid", "same", "same_lower", ((0, 1),), ((2, 0),), 1, 4]
    every = itertools.product([1, 2, 5, 6], [1, 2, 3, 7], [1, 2, 3], paddings, [1, 2], [False, True])
    for n, kernel, stride, padding, dilation, ceil_mode in list(every)[:: 23 if emulated else 1]:
        arguments = dict(
            kernel=kernel, stride=stride, padding=padding, dilation=dilation, ceil_mode=ceil_mode
        )
        try:
            shape = Pooling("MaxPool", np.zeros(n), **arguments).shape
        except ValueError:
            with pytest.raises(ValueError, match="kernel"):
                sp.MaxPool(**arguments).output_shape((n,))
            continue
        assert sp.MaxPool(**arguments).output_shape((n,)) == shape, (n, arguments)
        check_indices(Case("MaxPool", (n,), "float32", arguments), Setting())
        check_forward(Case("AvgPool", (n,), "int16", arguments | {"count_include_pad": True}), Setting())


def test_every_small_adaptive_size(emulated):
    for n, outputs in list(itertools.product(range(1, 12), range(1, 15)))[:: 7 if emulated else 1]:
        cells = np.arange(n)
        starts = -sp.adaptive_max_pool(-cells, outputs)
        stops = sp.adaptive_max_pool(cells, outputs) + 1
        assert starts.tolist() == [i * n // outputs for i in range(outputs)]
        assert stops.tolist() == [-(-(i + 1) * n // outputs) for i in range(outputs)]


def test_adaptive_bounds_are_computed_in_integers():
    n, outputs = 2**24 + 1, 7  # float32 cannot hold n
    x = np.broadcast_to(np.uint8(0), (n,))
    _, starts = sp.adaptive_max_pool(x, outputs, return_indices=True)
    assert starts.tolist() == [i * n // outputs for i in range(outputs)]


def test_same_padding_puts_the_odd_cell_last_or_first():
    x = np.array([1, 2, 4])
    assert sp.sum_pool(x, 2, stride=1, padding="same").tolist() == [3, 6, 4]
    assert sp.sum_pool(x, 2, stride=1, padding="same_lower").tolist() == [1, 3, 6]
    assert sp.sum_pool(x, 2, stride=1, padding="same", dilation=2).tolist() == [2, 5, 2]


@pytest.mark.parametrize(
    "arguments",
    [
        dict(kernel=3, stride=2, padding=1, axes=(1, 2)),
        dict(kernel=[3, 3], stride=[2, 2], padding=[1, 1], axes=[1, 2]),
        dict(kernel=3, stride=2, padding=[(1, 1), [1, 1]], axes=(-3, -2)),
        dict(kernel=3, stride=2, padding="same", axes=range(1, 3)),
        dict(kernel=np.int8(3), stride=np.uint64(2), padding=np.int32(1), axes=(np.int64(1), np.int64(2))),
        dict(
            kernel=np.array([3, 3]), stride=np.full(2, 2), padding=np.ones((2, 2), int), axes=np.arange(1, 3)
        ),
        dict(kernel=(3, 3, 1), stride=(2, 2, 1), padding=(1, 1, 0)),
        dict(kernel=(1, 3, 3), stride=(1, 2, 2), padding=(0, 1, 1), axes=(3, 2, 1)),
    ],
    ids=str,
)
def test_spellings_of_one_window(arguments):
    right = Pooling("MaxPool", X, kernel=3, stride=2, padding=1, axes=(1, 2)).values()
    assert_same(sp.max_pool(X, **arguments), right)
    assert_same(sp.MaxPool(**arguments)(X), right)


def test_narrow_numpy_integers_do_not_overflow_in_the_geometry():
    op = sp.MaxPool(np.int8(100), np.int8(100), np.int8(100), dilation=np.int8(3))
    assert op.output_shape((1000,)) == (10,)


def test_a_list_changed_between_calls_is_read_again():
    kernel = [2, 2]
    assert sp.max_pool(X, kernel).shape == (2, 9, 5, 2)
    op = sp.MaxPool(kernel)
    kernel[0] = 3
    assert sp.max_pool(X, kernel).shape == (2, 9, 3, 2)
    assert op(X).shape == (2, 9, 5, 2)


def test_per_axis_arguments_follow_the_order_of_axes():
    assert sp.MaxPool((2, 3), axes=(2, 0)).output_shape((12, 12, 12)) == (4, 12, 6)
    assert sp.AdaptiveAvgPool((2, 3), axes=(2, 0)).output_shape((12, 12, 12)) == (3, 12, 2)


def test_an_operator_without_axes_serves_any_rank():
    op = sp.MaxPool((2, 2))
    assert [op(x).shape for x in (X, X[0], X[0, 0])] == [(2, 9, 5, 2), (9, 5, 2), (5, 2)]


def test_many_pooled_axes():
    case = Case("MaxPool", (3, 2, 4, 3, 2, 3, 5), "float32", dict(kernel=(2,) * 7, stride=1), "ties")
    check_forward(case, Setting())
    check_indices(case, Setting())


def test_output_shape_needs_no_data():
    shape = sp.MaxPool((3, 3), 2, 1).output_shape([np.int64(8), 10**6, 10**6])
    assert shape == (8, 500_000, 500_000)
    assert all(type(n) is int for n in shape)


@pytest.mark.parametrize("operator", OPERATORS)
def test_an_empty_axis_that_is_not_pooled_gives_an_empty_result(operator):
    op = getattr(sp, operator)(2, axes=(1, 2))
    for shape, pooled in [((0, 4, 4, 3), (0, 2, 2, 3)), ((3, 4, 4, 0), (3, 2, 2, 0))]:
        x, y = np.zeros(shape, np.float32), np.zeros(pooled, np.float32)
        assert op.output_shape(shape) == pooled
        assert_same(op(x), y)
        assert_same(op.backward(y, x), x)
        if operator in SELECTING:
            indices = op.with_indices(x)[1]
            assert_same(indices, y.astype(np.int64))
            assert_same(sp.max_unpool(y, indices, shape, axes=(1, 2)), x)


@pytest.mark.parametrize("operator", OPERATORS)
def test_functions_pass_every_argument_on(operator):
    x = np.where(X > 1.5, np.nan, X)
    arguments = window(operator, (3, 2)) | dict(axes=(2, 1), ignore_nan=True)
    if "kernel" in arguments:
        arguments |= dict(stride=(2, 3), padding=(2, 1), dilation=(1, 2), ceil_mode=True, clamp=(-0.5, 1))
    function = getattr(sp, FUNCTIONS[operator])
    extras = [{"count_include_pad": True}, {"divisor": 5}] if operator == "AvgPool" else [{}]
    for options in (arguments | extra for extra in extras):
        case = Case(operator, x.shape, "float32", options)
        y = case.op(x)
        out = np.empty_like(y)
        assert function(x, **options, out=out) is out
        assert_same(out, y)
        if "kernel" in options:
            assert_same(sp.pool(x, case.right.reduction, **options), y)
        if operator in SELECTING:
            values, indices = function(x, **options, return_indices=True)
            assert_same(values, y)
            assert_same(indices, case.op.with_indices(x)[1])


def test_stride_and_padding_may_be_positional():
    y = sp.max_pool(X, kernel=(3, 3), stride=2, padding=1)
    assert_same(sp.max_pool(X, (3, 3), 2, 1), y)
    assert_same(sp.pool(X, "max", (3, 3), 2, 1), y)
