"""Operators as Python objects: immutable, picklable, and able to explain themselves."""

import copy
import pickle

import numpy as np
import pytest

import simdpool as sp
from tests.cases import OPERATORS, window
from tests.checks import assert_same

X = np.random.default_rng(0).normal(size=(2, 9, 11, 20)).astype(np.float32)
X[X > 2] = np.nan


@pytest.fixture(params=OPERATORS)
def op(request):
    """An operator with no argument left at its default."""
    arguments = window(request.param, (3, 2)) | dict(axes=(2, 1), ignore_nan=True)
    if "kernel" in arguments:
        arguments |= dict(
            stride=(2, 3), padding=((2, 0), (1, 1)), dilation=(1, 2), ceil_mode=True, clamp=(-1, 1)
        )
    if request.param == "AvgPool":
        arguments |= dict(count_include_pad=True, divisor=5)
    return getattr(sp, request.param)(**arguments)


def test_copies_pool_alike(op):
    y = op(X)
    for twin in (pickle.loads(pickle.dumps(op)), copy.copy(op), copy.deepcopy(op)):
        assert type(twin) is type(op)
        assert_same(twin(X), y)


def test_a_pickle_holds_no_plans(op):
    fresh = pickle.dumps(op)
    op(X)
    assert pickle.dumps(op) == fresh


def test_operators_are_immutable(op):
    for name in ("axes", "ignore_nan"):
        with pytest.raises(AttributeError):
            setattr(op, name, None)
        with pytest.raises(AttributeError):
            delattr(op, name)


def test_repr_rebuilds_the_operator(op):
    assert_same(eval(repr(op), vars(sp).copy())(X), op(X))


def test_explain_prints_the_plan(op, isa):
    plan = op.explain(X)
    assert plan.kernels
    assert set(plan.kernels) <= {kernel.name for kernel in sp.microkernels()}
    assert min(plan.indirection_bytes, plan.scratch_bytes, plan.threads - 1) >= 0
    for word in (*plan.kernels, "indirection", "scratch", "thread"):
        assert word in str(plan)


def test_explain_refuses_what_a_call_would(op):
    with pytest.raises(ValueError, match="axes"):
        op.explain(X[0, 0])


def test_one_operator_takes_one_shape_in_changing_layouts(op):
    expected = copy.copy(op)(X)
    spaced = np.repeat(X, 2, axis=3)[..., ::2]
    layouts = [X, np.asfortranarray(X), spaced, X.swapaxes(1, 2).copy().swapaxes(1, 2)]
    for x in [x for x in layouts for _ in range(2)] + layouts:
        result = op(x)
        np.testing.assert_allclose(result, expected, atol=1e-5)
        assert result.flags.f_contiguous == x.flags.f_contiguous
        np.testing.assert_allclose(op(x, out=np.zeros(expected.shape, X.dtype)), expected, atol=1e-5)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2), (3, 2, 1, 0)])
def test_unpooling_again_reads_the_new_values(order):
    for seed in range(3):
        x = np.random.default_rng(seed).random((2, 6, 8, 5)).transpose(order).copy()
        x = x.transpose(np.argsort(order))
        y, indices = sp.max_pool(x, 2, axes=(1, 2), return_indices=True)
        expected = np.where(x == y.repeat(2, 1).repeat(2, 2), x, 0)
        assert_same(sp.max_unpool(y, indices, x.shape, axes=(1, 2)), expected)
        assert_same(sp.max_unpool(y, indices, x.shape, axes=(1, 2), out=np.ones_like(x)), expected)
