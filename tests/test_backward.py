"""Gradients and unpooling: the rules, the adjoint identity, and the checks on a caller's indices."""

import itertools
import random
from math import inf, nan
from unittest import mock

import numpy as np
import pytest

import simdpool as sp
from simdpool import _execute
from tests import catalogue
from tests.cases import DTYPES, FLOATS, OPERATORS, Case
from tests.checks import Setting, assert_same, check_backward, check_unpool
from tests.guarded import guarded

pytestmark = pytest.mark.usefixtures("isa")


def expect_gradient(op, x, grad, result):
    for dtype in FLOATS:
        x_, grad_, result_ = (np.array(row, dtype) for row in (x, grad, result))
        assert_same(op.backward(grad_, x_), result_)
        if isinstance(op, sp.MaxPool | sp.MinPool):
            assert_same(op.backward(grad_, x_, op.with_indices(x_)[1]), result_)


@pytest.mark.parametrize("operator", OPERATORS)
def test_backward_is_the_adjoint_of_forward(operator, emulated):
    """<J x, g> = <x, J' g>. Unclamped, each operator is its own linearisation at x: J x = op(x)."""
    rng = np.random.default_rng(0)
    for case in catalogue.cases(operator, "float64")[:: 12 if emulated else 1]:
        op = getattr(sp, operator)(
            **{name: value for name, value in case.arguments.items() if name != "clamp"}
        )
        x = case.lay_out(rng.normal(size=case.shape))
        y = op(x)
        grad = rng.normal(size=y.shape)
        y[np.isinf(y)] = 0  # windows of only padding do not depend on x
        assert (x * op.backward(grad, x)).sum() == pytest.approx((y * grad).sum(), abs=1e-9), case


def test_no_gradient_where_the_clamp_changed_the_value():
    x, grad = [-2, -1, 0, 0, 2, 4, 6, 6, 8, 9], [2, 4, 6, 8, 10]
    expect_gradient(sp.MaxPool(2, clamp=(0, 6)), x, grad, [0, 0, 4, 0, 0, 6, 8, 0, 0, 0])
    expect_gradient(sp.MinPool(2, clamp=(0, 6)), x, grad, [0, 0, 4, 0, 6, 0, 8, 0, 0, 0])
    expect_gradient(sp.AvgPool(2, clamp=(0, 6)), x, grad, [0, 0, 2, 2, 3, 3, 4, 4, 0, 0])
    expect_gradient(sp.SumPool(2, clamp=(0, 6)), x, grad, [0, 0, 4, 4, 6, 6, 0, 0, 0, 0])


def test_a_nan_passes_the_clamp_and_takes_the_gradient():
    expect_gradient(sp.MaxPool(3, clamp=(0, 6)), [nan, nan, 9], [2], [0, 2, 0])
    expect_gradient(sp.AvgPool(2, clamp=(0, 6)), [nan, 9], [2], [1, 1])


def test_ignored_nans_get_no_gradient():
    x = [nan, 1, 3, nan, 5, nan]
    expect_gradient(sp.MaxPool(3, ignore_nan=True), x, [2, 4], [0, 0, 2, 0, 4, 0])
    expect_gradient(sp.AvgPool(3, ignore_nan=True), x, [2, 4], [0, 1, 1, 0, 4, 0])
    expect_gradient(sp.SumPool(3, ignore_nan=True), x, [2, 4], [0, 2, 2, 0, 4, 0])
    expect_gradient(sp.AvgPool(2, ignore_nan=True), [nan, nan], [2], [0, 0])


def test_a_window_of_only_padding_gives_no_gradient():
    expect_gradient(sp.MaxPool(2, padding=2), [1, 2], [nan, 4, inf], [0, 4])
    expect_gradient(sp.AvgPool(2, padding=2), [1, 2], [nan, 4, inf], [2, 2])


def test_an_infinite_gradient_stays_in_its_window():
    expect_gradient(sp.MaxPool(2), [1, 2, 4, 3], [inf, 1], [0, inf, 1, 0])
    expect_gradient(sp.MaxPool(2, clamp=(0, 3)), [1, 2, 4, 3], [1, inf], [0, 1, 0, 0])
    expect_gradient(sp.SumPool(2, 1), [0] * 5, [inf, 1, 1, 1], [inf, inf, 2, 2, 1])
    expect_gradient(sp.SumPool(2, ignore_nan=True), [nan, 1], [inf], [0, inf])


@pytest.mark.parametrize(("dtype", "large"), [("float16", 2048), ("bfloat16", 256)])
def test_half_float_gradients_are_added_in_float32(dtype, large):
    x, grad = np.array([0, 0, 7, 0, 0], dtype), np.array([large, 1, 1], dtype)
    for op in (sp.MaxPool(3, 1), sp.SumPool(3, 1)):
        assert float(op.backward(grad, x)[2]) == large + 2


def test_backward_follows_the_indices_it_is_given():
    x, grad, op = np.array([9.0, 0, 9, 0]), np.array([1.0, 2]), sp.MaxPool(2)
    assert op.backward(grad, x, np.array([1, 3])).tolist() == [0, 1, 0, 2]
    assert op.backward(grad, x, np.array([-1, 2])).tolist() == [0, 0, 2, 0]
    assert op.backward(grad, x, np.array([1, -1], np.int8), relative=True).tolist() == [0, 1, 0, 0]


def test_an_index_may_lie_outside_its_window():
    x, grad = np.zeros((6, 6, 20), np.float32), np.ones((3, 3, 20), np.float32)
    gradient = sp.MaxPool(2, axes=(0, 1)).backward(grad, x, np.full(grad.shape, 35))
    x[5, 5] = 9
    assert_same(gradient, x)


def stride_two_cases(operator, dtype):
    """The geometries that have gradient kernels of their own, in both layouts."""
    rng = random.Random(f"{operator} {dtype}")
    for kernel, padding, channels in itertools.product([2, 3], [0, 1, "same", ((1, 0), (0, 1))], [0, 1]):
        height, width = rng.randrange(3, 12), rng.choice([4, 7, 31, 32, 33, 66])
        shape = (2, height, width, rng.choice([8, 16, 21, 40])) if channels else (5, height, width)
        arguments = dict(kernel=kernel, stride=2, padding=padding, ceil_mode=rng.random() < 0.5, axes=(1, 2))
        yield Case(operator, shape, dtype, arguments, "peaks", 0, None), rng.choice([None, 64, 2000])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("operator", ["MaxPool", "AvgPool"])
def test_gradients_at_stride_two(operator, dtype, isa, emulated):
    for case, tile_bytes in itertools.islice(
        stride_two_cases(operator, dtype), 0, None, 5 if emulated else 1
    ):
        setting = Setting(isa, None, tile_bytes, threads=2)
        check_backward(case, setting)
        if operator == "MaxPool":
            check_backward(case, setting, "int64", False)
            check_unpool(case, setting)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_gradients_of_long_windows_come_in_streaks(dtype, isa, emulated):
    """With gaps between the windows, with overlaps, and with cells after the last."""
    windows = [dict(kernel=k, stride=s, padding=p) for k, s, p in [(40, 40, 0), (30, 70, 5), (90, 35, 44)]]
    layouts = [((3, 431), (1,)), ((431, 9), (0,)), ((2, 95, 131), (1, 2))]
    every = list(itertools.product([*windows, dict(output_size=3), dict(output_size=7)], layouts))
    for seed, (window, (shape, axes)) in enumerate(every[:: 4 if emulated else 1]):
        case = Case(
            "AvgPool" if "kernel" in window else "AdaptiveAvgPool", shape, dtype, window | {"axes": axes}
        )
        check_backward(case, Setting(isa, None, [None, 512][seed % 2], flush=["start", "end"][seed // 2 % 2]))


def test_indices_from_pooling_need_no_second_plan(isa):
    """A kernel that miscounted would still give the right gradient, by way of the scatter."""
    for case, tile_bytes in stride_two_cases("MaxPool", "float32"):
        with Setting(isa, None, tile_bytes).applied():
            y, indices = case.op.with_indices(case.x)
            with mock.patch.object(_execute, "run", wraps=_execute.run) as run:
                case.op.backward(y, case.x, indices)
        assert run.call_count == 1, case


@pytest.mark.parametrize("padding", [0, 1, 2])
@pytest.mark.parametrize(("shape", "axes"), [((7, 7, 16), (0, 1)), ((2, 7, 7), (1, 2))])
def test_no_window_hides_an_index_that_is_right_in_32_bits(shape, axes, padding):
    op, x = sp.MaxPool(3, 2, padding, axes=axes), np.zeros(shape, np.float32)
    y, indices = op.with_indices(x)
    op.backward(y, x, indices)
    for position in range(0, indices.size, 3):
        indices.flat[position] += 2**32
        with pytest.raises(IndexError):
            op.backward(y, x, indices)
        indices.flat[position] -= 2**32


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_gradients_add_up_at_a_repeated_index_though_windows_do_not_overlap(dtype):
    op, x, grad = sp.MaxPool(3), np.zeros(9, dtype), np.array([1, 2, 4], dtype)
    for indices, expected in [([0, 3, 8], {0: 1, 3: 2, 8: 4}), ([3, 8, 3], {3: 5, 8: 2})]:
        assert op.backward(grad, x, np.array(indices)).tolist() == [expected.get(i, 0) for i in range(9)]


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_gradient_of_a_global_mean_fills_each_plane(dtype):
    for side in (2, 3, 4, 7, 16):
        x, grad = np.zeros((3, side, side), dtype), np.array([1, -2, 4], dtype).reshape(3, 1, 1)
        result = sp.AdaptiveAvgPool((1, 1)).backward(grad, x, out=guarded(x))
        assert_same(result, np.broadcast_to((grad.astype(float) / side**2).astype(dtype), x.shape))


def test_unpool_puts_values_back_and_the_last_write_wins():
    for dtype, index_dtype in itertools.product(DTYPES, ["int32", "int64"]):
        y, indices = np.array([1, 1, 0, 1], dtype), np.array([4, 1, 4, -1], index_dtype)
        assert_same(sp.max_unpool(y, indices, (6,), axes=(0,)), np.array([0, 1, 0, 0, 0, 0], dtype))


def test_unpool_zeroes_the_whole_output():
    y, indices = sp.max_pool(np.arange(1.0, 26).reshape(5, 5), (2, 2), return_indices=True)
    out = sp.max_unpool(y, indices, (5, 5), axes=(0, 1), out=np.full((5, 5), nan))
    assert out[1::2, 1::2].tolist() == [[7, 9], [17, 19]]
    assert np.count_nonzero(out) == 4


def bad_indices(shape, dtype, stop):
    """Zeros with one index out of range, at the start, inside or at the end."""
    info = np.iinfo(dtype)
    # 2**32 and 2**62 come back into range if they are narrowed or scaled before the check.
    values = [value for value in (stop, -2, info.max, info.min, 2**32, 2**62) if value <= info.max]
    for value, position in itertools.product(values, [0, 37, -1]):
        indices = np.zeros(shape, dtype)
        indices.flat[position] = value
        yield indices


@pytest.mark.parametrize(("shape", "axes"), [((2, 6, 6, 19), (1, 2)), ((2, 19, 6, 6), (2, 3))])
def test_an_index_out_of_range_is_an_index_error(shape, axes):
    op, x = sp.MaxPool(2, axes=axes), np.zeros(shape, np.float32)
    grad, out = op(x), guarded(x)
    for dtype in (np.int32, np.int64):
        for indices in bad_indices(grad.shape, dtype, stop=36):
            with pytest.raises(IndexError, match="ind"):
                op.backward(grad, x, indices, out=out)
            with pytest.raises(IndexError, match="ind"):
                sp.max_unpool(grad, indices, shape, axes=axes, out=out)
    for dtype in (np.int8, np.int64):
        for taps in bad_indices(grad.shape, dtype, stop=4):
            with pytest.raises(IndexError, match="ind"):
                op.backward(grad, x, taps, relative=True, out=out)


@pytest.mark.parametrize(("tap", "flush"), [(0, "start"), (8, "end")])
def test_a_relative_index_that_names_padding_is_an_index_error(tap, flush):
    x = np.zeros((4, 4), np.float32)
    with pytest.raises(IndexError):
        sp.MaxPool((3, 3), 1, 1).backward(
            x, x, np.full(x.shape, tap, np.int8), relative=True, out=guarded(x, flush)
        )


def test_a_relative_index_past_a_short_adaptive_window_is_an_index_error():
    x = np.zeros(5)  # windows 2, 3 and 2 wide
    with pytest.raises(IndexError):
        sp.AdaptiveMaxPool(3).backward(np.ones(3), x, np.array([0, 0, 2]), relative=True, out=guarded(x))
