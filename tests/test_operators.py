"""Every operator x dtype x ISA x planner strategy against the reference, between guard pages."""

import itertools
import random

import numpy as np
import pytest

import simdpool
from simdpool.testing import STRATEGIES
from tests import catalogue
from tests.cases import FLOATS, OPERATORS, SELECTING, Case, dtypes_of
from tests.checks import (
    Setting,
    check_backward,
    check_forward,
    check_indices,
    check_unpool,
    index_dtypes,
    reachable_strategies,
)
from tests.guarded import guarded

TILE_BYTES = (None, None, 256, 4096)


def distinct_strategies(case, isa):
    """The planner's own choice, and each strategy that leads to another plan."""
    plans = {}
    for strategy in (None, *STRATEGIES):
        with Setting(isa, strategy).applied():
            plan = case.op.explain(case.x)
        plans.setdefault((tuple(plan.strategies), tuple(plan.kernels)), strategy)
    return plans.values()


def check_every_method(case, isa, rng):
    flushes = itertools.cycle(rng.sample(["start", "end"], 2))

    def setting(strategy):
        return Setting(isa, strategy, rng.choice(TILE_BYTES), flush=next(flushes))

    def any_setting():
        return setting(rng.choice([None, rng.choice(STRATEGIES)]))

    check_forward(case, Setting(isa, flush=next(flushes)))
    for strategy in distinct_strategies(case, isa):
        check_forward(case, setting(strategy))

    relative = rng.random() < 0.4
    index_dtype = rng.choice(index_dtypes(case, relative))
    if case.operator in SELECTING:
        check_indices(case, any_setting(), index_dtype, relative)
        if rng.random() < 0.2:
            check_unpool(case, any_setting(), rng.choice(["int32", "int64"]))
    if case.dtype in FLOATS:
        check_backward(case, any_setting())
        if case.operator in SELECTING:
            check_backward(case, any_setting(), index_dtype, relative)


def pairings():
    for exhaustive, operator in itertools.product([False, True], OPERATORS):
        for dtype in dtypes_of(operator):
            name = f"{operator}-{dtype}" + "-exhaustive" * exhaustive
            yield pytest.param((operator, dtype, exhaustive), id=name, marks=[pytest.mark.slow] * exhaustive)


@pytest.fixture(scope="module", params=pairings())
def cases(request, emulated):
    """Module-scoped, so that the ISAs share the reference's answers."""
    cases = catalogue.cases(*request.param)
    return random.Random(str(request.param)).sample(cases, 2) if emulated else cases


def test_agrees_with_the_reference(cases, isa):
    for case in cases:
        check_every_method(case, isa, random.Random(f"{case} {isa}"))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "float16", "float32"])
def test_plain_means_of_two_and_of_four(dtype, isa, emulated):
    """With no clamp and no padding, these have loops of their own."""
    lengths = [17, 63] if emulated else [7, 9, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 100, 129]
    for length, flush in itertools.product(lengths, ["end", "start"]):
        planes, image, pixels = (2, 4, 2 * length), (2, 5, length, 2 + length % 3), (1, 4, 5, length)
        for shape, kernel in [(planes, 2), (image, 2), (pixels, 2), (pixels, (2, 1))]:
            case = Case("AvgPool", shape, dtype, {"kernel": kernel, "axes": (1, 2)}, "peaks", length)
            check_forward(case, Setting(isa, flush=flush))
        x = np.arange(4 * length).reshape(2, -1).astype(dtype)
        repeated = simdpool.avg_pool(np.broadcast_to(guarded(x, flush), (3, *x.shape)), (2, 2))
        assert (repeated == simdpool.avg_pool(x, (2, 2))).all()


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_means_of_two_and_of_four_round_every_remainder(dtype, isa):
    """They halve twice and then correct, so each mix of low bits counts, at both ends of the range."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = [*range(low, low + 4), *range(high - 3, high + 1), (low + high) // 2]
    cells = np.array(list(itertools.product(values, repeat=4)), dtype).T.reshape(2, 2, -1).copy()
    with simdpool.use_isa(isa):
        for kernel, axes in [((2, 2), (0, 1)), ((2,), (0,))]:
            means = simdpool.avg_pool(cells, kernel, axes=axes)
            assert np.array_equal(means, np.rint(cells.mean(axes, keepdims=True)))


@pytest.mark.parametrize("kernel", [(7, 7), (8, 16), (3, 43), (16, 16), (1, 257)])
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_sums_of_bytes_stay_in_16_bits_only_while_they_fit(kernel, dtype, isa):
    x = np.empty((2, 20, 300), dtype)
    x[0], x[1] = ends = np.iinfo(dtype).min, np.iinfo(dtype).max
    for stride in (1, (1, 2)):
        sums, means = (pool(x, kernel, stride) for pool in (simdpool.sum_pool, simdpool.avg_pool))
        assert [set(plane.flat) for plane in sums] == [{end * kernel[0] * kernel[1]} for end in ends]
        assert [set(plane.flat) for plane in means] == [{end} for end in ends]


@pytest.mark.parametrize("dtype", ["uint16", "int16"])
def test_sums_of_16_bit_integers_stay_in_float32_only_while_they_are_exact(dtype, isa):
    """The first pass fits, but whole windows do not, whichever strategy takes the second."""
    top = np.iinfo(dtype).max
    x = np.random.default_rng(0).integers(top - 99, top, (6, 60, 300), dtype)
    for strategy, size in itertools.product((None, *STRATEGIES), (25, 60)):
        with Setting(isa, strategy).applied():
            sums = simdpool.sum_pool(x, (30, size))
        assert np.array_equal(sums, x.reshape(6, 2, 30, -1, size).sum((2, 4), np.int64)), strategy


@pytest.mark.parametrize("dtype", ["uint16", "int16"])
def test_sliding_sums_of_16_bit_integers_widen_before_they_outgrow_float32(dtype, isa):
    top = np.iinfo(dtype).max
    x = np.random.default_rng(0).integers(top - 99, top, (36, 40, 19), dtype)
    sums = np.lib.stride_tricks.sliding_window_view(x, (31, 31), (0, 1)).sum((3, 4), np.int64)
    assert np.array_equal(simdpool.sum_pool(x, 31, stride=1, axes=(0, 1)), sums)
    assert np.array_equal(simdpool.avg_pool(x, 31, stride=1, axes=(0, 1)), np.rint(sums / 31**2))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "float32"])
@pytest.mark.parametrize("operator", ["MaxPool", "AvgPool"])
def test_a_stride_and_a_dilation_with_a_common_factor(operator, dtype, isa):
    """The cells in no window are dropped first. The padding decides which those are."""
    geometries = itertools.product(((2, 2), (6, 4), (3, 9)), (0, 1, 2, 5))
    for seed, ((stride, dilation), padding) in enumerate(geometries):
        window = dict(kernel=5, stride=stride, dilation=dilation, padding=padding, ceil_mode=seed % 2 == 0)
        case = Case(operator, (2, 90 + seed), dtype, window | {"axes": (1,)}, "peaks", seed)
        check_forward(case, Setting(isa, flush=["start", "end"][seed % 2]))


def test_a_huge_dilated_window_is_not_copied_to_scratch():
    x = np.zeros(4_000_001, np.float32)
    assert simdpool.MaxPool(2_000_000, stride=2_000_000, dilation=2).explain(x).scratch_bytes < 2**20


@pytest.mark.parametrize("shape, axes", [((3, 4, 20, 20), (1, 2, 3)), ((2, 4, 20, 20, 1), (1, 2, 3))])
def test_global_pooling_of_one_channel_takes_one_pass(shape, axes):
    plan = simdpool.AdaptiveMaxPool(1, axes=axes).explain(np.zeros(shape, np.float32))
    assert "separable" not in plan.strategies


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float16", "float32"])
@pytest.mark.parametrize("operator", ["AdaptiveMaxPool", "AdaptiveAvgPool"])
def test_global_pooling_stacks_the_pixels_of_few_channels(operator, dtype, isa):
    """With no pixel left over, with some, and with more layers than an accumulator takes."""
    for seed, shape in enumerate([(2, 12288, 3), (2, 4001, 20), (1, 50021, 5)]):
        case = Case(operator, shape, dtype, {"output_size": 1, "axes": (1,)}, "peaks", seed)
        check_forward(case, Setting(isa, flush=["start", "end"][seed % 2]))
        with simdpool.use_isa(isa):
            assert "stacking" in case.op.explain(case.x).strategies or isa == "scalar" or dtype == "int64"


@pytest.mark.parametrize("shape, axis", [((33, 201), 1), ((16, 1000), 1), ((201, 272), 0), ((3001, 12), 0)])
def test_a_float_sum_is_the_same_at_any_address(shape, axis, isa):
    """These kernels align their loads, which moves each cell to another lane."""
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    room, op = np.empty(x.size + 16, np.float32), simdpool.AdaptiveAvgPool(1, axes=(axis,))
    with simdpool.use_isa(isa):
        for shift in range(16):
            moved = room[shift : shift + x.size].reshape(shape)
            moved[...] = x
            assert np.array_equal(op(moved), op(x))


@pytest.mark.parametrize("shape, kernel", [((9, 10, 20), 3), ((90, 85, 17), 5), ((6, 400, 1), 3)])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_borders_of_a_mean_have_their_own_divisors(shape, kernel, dtype, isa):
    """These are thin enough to be tiles of their own."""
    for stride in (1, 2):
        arguments = {"kernel": kernel, "stride": stride, "padding": kernel // 2, "axes": (0, 1)}
        check_forward(Case("AvgPool", shape, dtype, arguments, "peaks", stride), Setting(isa))


@pytest.mark.parametrize("counts_padding", [False, True])
def test_windows_that_overhang_the_padding_have_their_own_divisors(counts_padding, isa):
    for padding in (0, 1):
        arguments = dict(kernel=3, stride=2, padding=padding, ceil_mode=True, axes=(0, 1))
        case = Case("AvgPool", (12, 14, 20), "float32", arguments | {"count_include_pad": counts_padding})
        check_forward(case, Setting(isa))
        with simdpool.use_isa(isa):
            assert not any("finish" in name for name in case.op.explain(case.x).kernels)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_a_few_windows_in_each_of_many_planes(dtype, isa):
    for seed, (shape, size) in enumerate([((9, 19, 23), (3, 4)), ((6, 40, 17), (7, 2)), ((5, 300), (7,))]):
        for operator in ("AdaptiveMaxPool", "AdaptiveAvgPool"):
            case = Case(operator, shape, dtype, {"output_size": size}, "specials", seed)
            check_forward(case, Setting(isa, "patches", flush=["start", "end"][seed % 2]))
    plan = simdpool.AdaptiveAvgPool((4, 4)).explain(np.zeros((8, 21, 21), dtype))
    assert "patches" in plan.strategies or plan.isa in ("scalar", "sse2")


def test_global_pooling_of_large_planes_has_tiles_for_threads():
    assert simdpool.AdaptiveAvgPool((1, 1)).explain(np.zeros((256, 64, 64), np.float32)).tiles >= 8


def test_the_catalogue_reaches_every_strategy():
    seen = set()
    for operator, dtype in [("MaxPool", "float32"), ("MaxPool", "uint8"), ("AvgPool", "float32")]:
        for case, strategy in itertools.product(catalogue.cases(operator, dtype), STRATEGIES):
            with Setting(strategy=strategy).applied():
                seen.update(case.op.explain(case.x).strategies)
    assert seen == reachable_strategies()
