"""A repeated call skips the checks in Python, so whatever differs from the first must be noticed in C."""

import pickle
import sys
import weakref
from unittest import mock

import numpy as np
import pytest

import simdpool as sp
from simdpool import _execute
from tests.checks import assert_same

X = np.arange(64, dtype=np.float32).reshape(8, 8)


def maxima(x):
    return x.reshape(4, 2, 4, 2).max(axis=(1, 3))


@pytest.fixture
def op():
    """Has seen X, with and without `out`."""
    op = sp.MaxPool((2, 2))
    op(X, out=op(X))
    return op


def test_a_repeated_call_takes_the_shortcut(op):
    wide = np.tile(X, 2)
    calls = [
        lambda: op(pickle.loads(pickle.dumps(X))),  # has a dtype object of its own
        lambda: op(wide[:, 8:]),
        lambda: op(X, out=np.empty((4, 4), np.float32)),
        lambda: op.with_indices(X)[0],
    ]
    for call in calls:
        call()
        with mock.patch.object(_execute, "run", side_effect=AssertionError):
            assert_same(call(), maxima(X))


def test_an_input_that_differs_in_one_way_gets_its_own_result(op):
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(8, 8)
    for x in (X.T, X[::-1], (-X).view(np.int32), X.astype(">f4"), unaligned):
        assert op(x).tolist() == maxima(x).tolist()
    assert op(X[:6]).tolist() == maxima(X)[:3].tolist()
    assert op(X[None]).shape == (1, 4, 4)


def test_an_output_that_differs_in_one_way_is_checked_again(op):
    out = np.zeros((4, 4), np.float32)
    assert op(X, out=out.T).tolist() == maxima(X).tolist()
    with pytest.raises(TypeError, match="dtype"):
        op(X, out=out.view(np.int32))
    with pytest.raises(ValueError, match="shape"):
        op(X, out=out[:3])
    with pytest.raises(TypeError, match="masked"):
        op(np.ma.array(X), out=out)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        op(X, out=out)


def test_an_output_that_overlaps_the_input_goes_the_long_way(op):
    x = X.copy()
    assert_same(op(x, out=x.reshape(-1)[8:24].reshape(4, 4)), maxima(X))


def test_unpooling_does_not_repeat_a_wrong_guess_at_the_windows():
    x = np.random.default_rng(0).random((16, 16), np.float32)
    y, indices = sp.max_pool(x, (3, 3), stride=2, padding=1, return_indices=True)
    first = sp.max_unpool(y, indices, x.shape, axes=(0, 1))
    with mock.patch.object(_execute, "run", side_effect=AssertionError):
        assert_same(sp.max_unpool(y, indices, x.shape, axes=(0, 1)), first)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_gradient_that_divides_first_takes_the_shortcut_too(dtype):
    op, x = sp.AdaptiveAvgPool(3), np.zeros(5, dtype)  # windows 2, 3 and 2 wide
    op.backward(np.ones(3, dtype), x)
    with mock.patch.object(_execute, "run", side_effect=AssertionError):
        assert op.backward(np.array([2, 6, 8], dtype), x).tolist() == [1, 3, 2, 6, 4]
    out = np.empty_like(x)
    for _ in range(2):  # in place
        out[:3] = 2, 6, 8
        assert op.backward(out[:3], x, out=out).tolist() == [1, 3, 2, 6, 4]
    for _ in range(2):  # a gradient with gaps has to be copied each time
        assert op.backward(np.array([2, 0, 6, 0, 8], dtype)[::2], x).tolist() == [1, 3, 2, 6, 4]


def test_options_are_part_of_a_call(op):
    for _ in range(2):
        assert op.with_indices(X)[1][0].tolist() == [9, 11, 13, 15]
        assert op.with_indices(X, relative=True)[1][0].tolist() == [3] * 4
        assert op.with_indices(X, dtype=np.int32)[1].dtype == np.int32
        with pytest.raises(TypeError, match="out"):
            op.with_indices(X, out=(None, None))


def test_a_shortcut_holds_no_array_and_leaks_no_reference(op):
    x = X.copy()
    y, indices = op.with_indices(x)
    objects = x, y, indices, x.dtype, indices.dtype

    def call_each():
        op(x), op(x, out=y), op.with_indices(x), op.with_indices(x, out=(y, indices))
        op.backward(y, x, indices)

    call_each()
    before = list(map(sys.getrefcount, objects))
    for _ in range(50):
        call_each()
    assert list(map(sys.getrefcount, objects)) == before
    result = weakref.ref(op(x))
    assert result() is None
    fresh = np.zeros((6, 6))
    reference = weakref.ref(fresh)
    op(fresh)
    del fresh
    assert reference() is None
