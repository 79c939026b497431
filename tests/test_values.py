"""The value rules, each with its result written out, on every ISA."""

import itertools
from fractions import Fraction
from math import inf, nan

import numpy as np
import pytest

import simdpool as sp
from tests.cases import DTYPES, FLOATS, INTEGERS
from tests.checks import assert_same
from tests.reference import finite_range

pytestmark = pytest.mark.usefixtures("isa")

COPIES = 67  # one more than a whole number of vectors, at any width


def layouts(row, dtype):
    """Copies of `row` with the axis it lies along: across vectors, then along them."""
    rows = np.tile(np.array(row, dtype), (COPIES, 1))
    return [(np.ascontiguousarray(rows.T), 0), (rows, 1)]


def expect(function, row, result, dtypes, *arguments, indices=None, **options):
    """`function` takes `row` to `result` (and `indices`) in each dtype and layout."""
    for dtype in dtypes:
        result_dtype = np.zeros(1, dtype).sum().dtype if function is sp.sum_pool else dtype
        for (x, axis), (y, _) in zip(layouts(row, dtype), layouts(result, result_dtype), strict=True):
            assert_same(function(x, *arguments, axes=(axis,), **options), y)
            if indices is not None:
                values, found = function(x, *arguments, axes=(axis,), return_indices=True, **options)
                assert_same(values, y)
                assert_same(found, layouts(indices, np.int64)[axis][0])


def test_padding_never_wins():
    signed = (*FLOATS, "int8", "int16", "int32", "int64")
    expect(sp.max_pool, [-5, -7, -6], [-5, -6], signed, 2, padding=1, indices=[0, 2])
    expect(sp.min_pool, [5, 7, 6], [5, 6], FLOATS + INTEGERS, 2, padding=1, indices=[0, 2])


def test_padding_loses_a_tie_with_the_lowest_value():
    for dtype in DTYPES:
        lowest, highest = (-inf, inf) if dtype in FLOATS else finite_range(dtype)
        expect(sp.max_pool, [lowest] * 3, [lowest] * 2, [dtype], 2, padding=1, indices=[0, 1])
        expect(sp.min_pool, [highest] * 3, [highest] * 2, [dtype], 2, padding=1, indices=[0, 1])


def test_a_window_of_only_padding():
    for dtype, ignore_nan in itertools.product(DTYPES, [False, True]):
        lowest, highest = (-inf, inf) if dtype in FLOATS else finite_range(dtype)
        options = dict(padding=2, ignore_nan=ignore_nan)
        expect(sp.max_pool, [1, 1], [lowest, 1, lowest], [dtype], 2, indices=[-1, 0, -1], **options)
        expect(sp.min_pool, [0, 0], [highest, 0, highest], [dtype], 2, indices=[-1, 0, -1], **options)
        expect(sp.sum_pool, [1, 1], [0, 2, 0], [dtype], 2, **options)
        if dtype != "bool":
            expect(sp.avg_pool, [1, 1], [0, 1, 0], [dtype], 2, **options)


@pytest.mark.parametrize("function", [sp.max_pool, sp.min_pool, sp.avg_pool, sp.sum_pool])
def test_a_nan_reaches_its_own_windows_and_no_others(function):
    for dtype, sign, kernel in itertools.product(FLOATS, [1, -1], [2, 3, 11, 40]):
        # Row i has its NaN in column i, so the NaN visits every tap and every lane.
        x = np.where(np.eye(COPIES, dtype=bool), np.copysign(nan, sign), 1).astype(dtype)
        reached = np.lib.stride_tricks.sliding_window_view(np.eye(COPIES), kernel, axis=1).any(axis=-1)
        y = np.where(reached, nan, kernel if function is sp.sum_pool else 1).astype(dtype)
        assert_same(function(x, kernel, stride=1, axes=(1,), clamp=(0, 100)), y)
        assert_same(function(x, kernel, stride=1, axes=(0,), clamp=(0, 100)), y.T)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_precision_pattern(dtype, emulated):
    patterns = np.arange(0, 2**16, 31 if emulated else 1, dtype=np.uint16).view(dtype)
    pairs = np.stack([patterns, np.random.default_rng(0).permutation(patterns)])
    with np.errstate(invalid="ignore"):
        wide = pairs.astype(np.float64)
    quiet = np.where(np.isnan(wide), nan, wide)
    for function, ignore_nan, ufunc in [
        (sp.max_pool, False, np.maximum),
        (sp.min_pool, False, np.minimum),
        (sp.max_pool, True, np.fmax),
        (sp.min_pool, True, np.fmin),
    ]:
        y = ufunc(*quiet).astype(dtype)
        assert_same(function(pairs, (2, 1), ignore_nan=ignore_nan)[0], y)
        assert_same(function(pairs.T.ravel(), 2, ignore_nan=ignore_nan), y)
    assert_same(sp.sum_pool(np.stack([patterns, np.zeros_like(patterns)]), (2, 1))[0], patterns)


def test_ignore_nan():
    row = [nan, 1, 3, 2, -nan, nan, nan, -nan, nan, -inf, nan, nan]
    expect(sp.max_pool, row, [3, 2, nan, -inf], FLOATS, 3, ignore_nan=True, indices=[2, 3, 8, 9])
    expect(sp.min_pool, row, [1, 2, nan, -inf], FLOATS, 3, ignore_nan=True, indices=[1, 3, 8, 9])
    expect(sp.avg_pool, row, [2, 2, nan, -inf], FLOATS, 3, ignore_nan=True)
    expect(sp.sum_pool, row, [4, 2, nan, -inf], FLOATS, 3, ignore_nan=True)
    expect(sp.adaptive_max_pool, row, [3, 2, nan, -inf], FLOATS, 4, ignore_nan=True)
    expect(sp.adaptive_avg_pool, row, [2, 2, nan, -inf], FLOATS, 4, ignore_nan=True)


def test_ignore_nan_and_the_divisor():
    row, options = [nan, 6, 6, 6], dict(stride=2, padding=[(1, 0)], ignore_nan=True)
    expect(sp.avg_pool, row, [6, 6], FLOATS, 3, **options)
    expect(sp.avg_pool, row, [3, 6], FLOATS, 3, count_include_pad=True, **options)
    expect(sp.avg_pool, row, [1, 3], FLOATS, 3, divisor=6, **options)


def test_ignore_nan_keeps_the_nan_that_opposite_infinities_make():
    expect(sp.sum_pool, [inf, -inf, 1], [nan], FLOATS, 3, ignore_nan=True)
    x = np.tile(np.array([[inf, -inf], [1, 1]], np.float32), (1, COPIES))
    assert np.isnan(sp.avg_pool(x, (2, 2), ignore_nan=True)).all()
    assert np.isnan(sp.avg_pool(x.T.copy(), (2, 2), ignore_nan=True)).all()


def test_clamp_is_applied_last():
    numbers = FLOATS + INTEGERS
    expect(sp.avg_pool, [0, 8, 0, 2, 9, 9], [4, 2, 6], numbers, 2, clamp=(2, 6))
    expect(sp.sum_pool, [1, 0, 1, 2, 4, 4], [2, 3, 6], numbers, 2, clamp=(2, 6))
    expect(sp.max_pool, [0, 1, 7, 9], [2, 6], numbers, 2, clamp=(2, 6), indices=[1, 3])
    expect(sp.max_pool, [9, 9], [2, 6, 2], numbers, 2, padding=2, clamp=(2, 6), indices=[-1, 0, -1])
    expect(sp.avg_pool, [9, 9], [2, 6, 2], numbers, 2, padding=2, clamp=(2, 6))


def test_either_bound_may_be_left_out():
    row = [-inf, 3, inf]
    expect(sp.max_pool, row, [0, 3, inf], FLOATS, 1, clamp=(0, None))
    expect(sp.min_pool, row, [-inf, 0, 0], FLOATS, 1, clamp=(None, 0))
    expect(sp.max_pool, row, row, FLOATS, 1, clamp=(None, None))
    expect(sp.max_pool, row, row, FLOATS, 1, clamp=(-inf, inf))


def test_bounds_past_the_range_saturate():
    for dtype in INTEGERS:
        ends = list(finite_range(dtype))
        expect(sp.max_pool, ends, ends, [dtype], 1, clamp=(-(2**70), 2**70))
        expect(sp.max_pool, ends, ends, [dtype], 1, clamp=(-inf, inf))
        expect(sp.max_pool, ends, [ends[1]] * 2, [dtype], 1, clamp=(1e30, None))
        expect(sp.min_pool, ends, [ends[0]] * 2, [dtype], 1, clamp=(None, -1e30))
    for dtype in ("float16", "bfloat16", "float32"):
        expect(sp.max_pool, [-inf, inf], finite_range(dtype), [dtype], 1, clamp=(-1e300, 1e300))


def test_fractional_bounds_on_integers_round_inwards():
    expect(sp.max_pool, [0, 3, 9], [2, 3, 5], INTEGERS, 1, clamp=(1.2, 5.9))
    expect(sp.max_pool, [-9, 0], [-5, -2], ["int8", "int64"], 1, clamp=(-5.9, -1.2))


def test_64_bit_bounds_are_exact():
    big = 2**62
    expect(sp.max_pool, [big, big + 9], [big + 1, big + 3], ["int64", "uint64"], 1, clamp=(big + 1, big + 3))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8"])
def test_a_long_window_stops_early_only_for_a_value_that_nothing_can_beat(dtype):
    lowest, highest = finite_range(dtype)
    places = [0, 1023, 1024, 3071, 3072, 7167, 7168, 9000, 20_010]
    has_winner = np.arange(20_011) == np.array([*places, -1])[:, None]
    pools = [(sp.max_pool, highest, highest - 1), (sp.min_pool, lowest, lowest + 1)]
    for function, winner, runner_up in pools:
        x, y = (np.where(mask, winner, runner_up).astype(dtype) for mask in (has_winner, has_winner.any(1)))
        assert_same(function(x, 20_011, axes=(1,))[:, 0], y)
    if dtype != "bool":
        x = np.where(has_winner, 100, 1).astype(dtype)  # for all that the kernel can tell, a mask at first
        assert_same(sp.max_pool(x, 20_011, axes=(1,))[:, 0], x.max(1))
        assert_same(sp.max_pool(x, 20_011, axes=(1,), clamp=(1, 6))[:, 0], x.max(1).clip(1, 6))


def test_ties_go_to_the_first():
    expect(sp.max_pool, [0, 1, 1, 0, 0, 0], [1, 0], DTYPES, 3, indices=[1, 3])
    expect(sp.min_pool, [1, 0, 0, 1, 1, 1], [0, 1], DTYPES, 3, indices=[1, 3])
    for function in (sp.max_pool, sp.min_pool):
        expect(function, [-0.0, 0.0, 0.0, -0.0], [0, 0], FLOATS, 2, indices=[0, 2])


def test_the_last_nan_wins():
    for function in (sp.max_pool, sp.min_pool):
        expect(function, [nan, -nan, inf, -nan, nan, -inf], [nan, nan], FLOATS, 3, indices=[1, 4])


@pytest.mark.parametrize(("corner", "index"), [(1, 1), (nan, 2)])
def test_ties_are_row_major_whatever_the_layout_and_the_order_of_axes(corner, index):
    planes = np.tile(np.array([[0, corner], [corner, 0]], np.float32), (COPIES, 1, 1))
    for order, axes in itertools.product(itertools.permutations(range(3)), [(1, 2), (2, 1)]):
        x = np.ascontiguousarray(planes.transpose(order)).transpose(np.argsort(order))
        _, indices = sp.max_pool(x, 2, axes=axes, return_indices=True)
        assert (indices == index).all(), (order, axes)


def test_indices_count_the_pooled_axes_alone():
    x = np.arange(2 * 4 * 6 * 3, dtype=np.float32).reshape(2, 4, 6, 3)
    _, indices = sp.max_pool(x, 2, axes=(1, 2), return_indices=True)
    assert (np.moveaxis(indices, 3, 1) == [[7, 9, 11], [19, 21, 23]]).all()


def test_relative_indices_count_the_padding_taps():
    x = -np.arange(16, dtype=np.float32).reshape(4, 4)
    _, taps = sp.MaxPool((3, 3), 2, 1).with_indices(x, dtype=np.int8, relative=True)
    assert_same(taps, np.array([[4, 3], [1, 0]], np.int8))


def test_adaptive_relative_indices_count_in_each_windows_own_shape():
    x = np.arange(10, dtype=np.float32).reshape(2, 5)  # windows 2, 3 and 2 wide
    _, taps = sp.AdaptiveMaxPool((1, 3)).with_indices(x, dtype=np.int8, relative=True)
    assert taps.tolist() == [[3, 5, 3]]


def test_int8_serves_a_window_of_128_taps():
    _, taps = sp.MaxPool(128).with_indices(np.arange(256.0), dtype=np.int8, relative=True)
    assert taps.tolist() == [127, 127]


def test_indices_past_what_narrow_lanes_can_count():
    for dtype, position in itertools.product(
        ["uint8", "float16", "float32"], [255, 256, 32768, 65536, 69999]
    ):
        x = np.zeros(70000, dtype)
        x[position] = 1
        assert sp.adaptive_max_pool(x, 1, return_indices=True)[1].tolist() == [position]


def test_divisor():
    row, numbers, options = [12] * 4, FLOATS + INTEGERS, dict(stride=2, padding=1, ceil_mode=True)
    expect(sp.avg_pool, row, [12, 12, 12], numbers, 3, **options)
    expect(sp.avg_pool, row, [8, 12, 6], numbers, 3, count_include_pad=True, **options)
    expect(sp.avg_pool, row, [6, 9, 3], numbers, 3, divisor=4, **options)
    expect(sp.avg_pool, row, [6, 9, 3], numbers, 3, divisor=4, count_include_pad=True, **options)


def test_half_floats_are_added_in_float32_and_rounded_once():
    expect(sp.sum_pool, [2048, 1, 1], [2050], ["float16"], 3)
    expect(sp.sum_pool, [256, 1, 1], [258], ["bfloat16"], 3)
    expect(sp.avg_pool, [60000] * 3, [60000], ["float16"], 3)
    expect(sp.sum_pool, [60000] * 3, [inf], ["float16"], 3)
    for dtype, large in [("float16", 2048), ("bfloat16", 256)]:
        # Rounding after either axis alone would lose one of the ones.
        x = np.tile(np.array([[large, 1], [1, 0]], dtype), (1, COPIES))
        assert_same(sp.sum_pool(x, (2, 2)), np.full((1, COPIES), large + 2, dtype))


def test_half_float_sums_round_to_nearest_even():
    expect(sp.sum_pool, [2048, 1, 2048, 3], [2048, 2052], ["float16"], 2)
    expect(sp.sum_pool, [256, 1, 256, 3], [256, 260], ["bfloat16"], 2)


@pytest.mark.native
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((512, 512), (0, 1)), ((512, 512, 3), (0, 1)), ((512, 512, 17), (0, 1)), ((512 * 512, 5), (0,))],
)
def test_a_long_float32_mean_does_not_drift(shape, axes):
    x = np.full(shape, 0.1, np.float32)
    kernel = [shape[axis] for axis in axes]
    for y in (sp.adaptive_avg_pool(x, 1, axes=axes), sp.avg_pool(x, kernel, axes=axes)):
        np.testing.assert_allclose(y, 0.1, rtol=1e-6)


@pytest.mark.parametrize("outlier", [inf, 1e20])
def test_an_outlier_affects_only_its_own_windows(outlier):
    for kernel in (3, 31, 101):
        row = [1] * 5 + [outlier] + [1] * 200
        sums = [outlier] * min(6, kernel) + [kernel] * (len(row) - kernel - 5)
        sums = [kernel] * max(0, 6 - kernel) + sums
        expect(sp.sum_pool, row, sums, ["float32", "float64", "bfloat16"], kernel, stride=1)


def test_integer_averages_round_half_to_even():
    expect(sp.avg_pool, [0, 1, 1, 2, 2, 3], [0, 2, 2], INTEGERS, 2)
    expect(sp.avg_pool, [0, -1, -1, -2, -2, -3], [0, -2, -2], ["int8", "int16", "int32", "int64"], 2)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_integer_averages_are_exact_for_every_remainder(dtype, emulated):
    lowest, highest = finite_range(dtype)
    for count in (6, 49) if emulated else (2, 3, 4, 6, 7, 9, 10, 14, 25, 49, 128, 129, 255, 258, 300):
        # Sums just above the least and just below the greatest, where a reciprocal errs most.
        sums = [base * count + extra for base in (lowest, highest - 2) for extra in range(2 * count + 1)]
        x = ((np.array(sums) + np.arange(count)[:, None]) // count).astype(dtype)
        y = np.array([round(Fraction(total, count)) for total in sums], dtype)
        assert_same(sp.avg_pool(x, (count, 1))[0], y)
        assert_same(sp.avg_pool(x.T.ravel(), count), y)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_means_of_cubes_round_half_to_even_at_both_ends_of_the_range(dtype):
    highest = finite_range(dtype)[1]
    sums = np.array([base * 8 + extra for base in (0, highest // 2, highest - 4) for extra in range(33)])
    cubes = ((sums[:, None] + np.arange(8)) // 8).astype(dtype).reshape(-1, 2, 2, 2)
    x = np.tile(cubes.transpose(1, 2, 0, 3).reshape(2, 2, -1), (2, 3, 1))
    assert_same(sp.avg_pool(x, 2, axes=(0, 1, 2)), np.tile(np.rint(sums / 8).astype(dtype), (2, 3, 1)))


def test_integer_averages_never_overflow():
    for dtype, count in itertools.product(INTEGERS, [2, 9, 300]):
        lowest, highest = finite_range(dtype)
        ends = [highest, highest - 1, lowest, lowest + 1]
        expect(sp.avg_pool, [end for end in ends for _ in range(count)], ends, [dtype], count)


@pytest.mark.native
def test_integer_sums_past_32_bits():
    for dtype, shape in [("uint16", (70000, 3)), ("int16", (300, 300, 17)), ("uint8", (2**24 + 2**20, 1))]:
        axes = tuple(range(len(shape) - 1))
        for value in set(finite_range(dtype)) - {0}:
            x = np.full(shape, value, dtype)
            assert (sp.adaptive_avg_pool(x, 1, axes=axes) == value).all()
            assert (sp.sum_pool(x, shape[:-1], axes=axes) == value * (x.size // shape[-1])).all()


def test_integer_averages_with_a_small_divisor_saturate():
    for dtype in INTEGERS:
        lowest, highest = finite_range(dtype)
        expect(sp.avg_pool, [highest] * 3 + [lowest] * 3, [highest, lowest], [dtype], 3, divisor=2)


def test_integer_sums_widen_and_then_wrap_like_numpy():
    expect(sp.sum_pool, [255] * 4, [1020], ["uint8"], 4)
    expect(sp.sum_pool, [-128] * 4, [-512], ["int8"], 4)
    expect(sp.sum_pool, [1, 1, 0, 1], [3], ["bool"], 4)
    expect(sp.sum_pool, [2**63 - 1, 1], [-(2**63)], ["int64"], 2)
    expect(sp.sum_pool, [2**64 - 1, 3], [2], ["uint64"], 2)


def test_wide_integers_that_floats_cannot_tell_apart():
    for dtype in ("int32", "uint32", "int64", "uint64"):
        top = finite_range(dtype)[1]
        expect(sp.max_pool, [top - 2, top - 1, top - 3], [top - 1], [dtype], 3, indices=[1])
        expect(sp.min_pool, [top - 2, top - 1, top - 3], [top - 3], [dtype], 3, indices=[2])
        expect(sp.avg_pool, [top - 2, top - 1, top - 3], [top - 2], [dtype], 3)
