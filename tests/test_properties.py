"""Seeded Hypothesis problems over every argument, dtype, layout, ISA, strategy and thread count.

`--problems N` is the long mode.
"""

import math
from collections import Counter

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

import simdpool
from simdpool.testing import STRATEGIES
from tests.cases import FLOATS, OPERATORS, SELECTING, VALUES, Case, dtypes_of
from tests.checks import (
    Setting,
    check_backward,
    check_forward,
    check_indices,
    check_unpool,
    index_dtypes,
    reachable_strategies,
)
from tests.reference import finite_range

MOST_CELLS = 20_000
MOST_TAPS = 800_000  # over all windows: the reference's time goes with this
PROBLEMS_PER_SEED = 2000  # Hypothesis remembers every problem of a run


def usual_or_up_to(usual, most, least=1):
    """Half the time a usual value. Hypothesis favours the first, so that one is never trivial."""
    most = max(least, most)
    return st.sampled_from([min(value, most) for value in usual]) | st.integers(least, most)


@st.composite
def shapes(draw):
    rank = draw(st.sampled_from([1, 2, 2, 3, 3, 3, 4, 4, 5]))
    lengths = []
    for remaining in reversed(range(rank)):
        most = min(MOST_CELLS // math.prod(lengths) // 3**remaining, 4000 // rank**2)
        lengths.append(draw(usual_or_up_to([17, 7, 3, 4, 14, 33, 64, 130], most)))
    return tuple(draw(st.permutations(lengths)))


@st.composite
def sliding_windows(draw, lengths, taps_per_cell):
    """Arguments that give at least one window along each of the `lengths`."""
    same = draw(st.sampled_from([None, None, None, "same", "same_lower"]))
    per_axis = []
    for n in lengths:
        stride = draw(usual_or_up_to([2, 1, 1, 3], 9))
        dilation = draw(st.sampled_from([1, 1, 1, 1, 2, 3, 5]))
        before, after = draw(
            st.just((0, 0)) | st.tuples(*[usual_or_up_to([1, 2], min(2 * n, 12), least=0)] * 2)
        )
        padded = n + before + after
        affordable = int(taps_per_cell * stride * n / padded)
        kernel = draw(usual_or_up_to([3, 2, 4, 5], min((padded - 1) // dilation + 1, affordable)))
        stride = draw(st.sampled_from([stride, stride, max(stride, kernel)]))
        taps_per_cell /= kernel * math.ceil(padded / stride) / n
        per_axis.append((kernel, stride, same or (before, after), dilation))
    arguments = dict(
        zip(["kernel", "stride", "padding", "dilation"], zip(*per_axis, strict=True), strict=True)
    )
    return arguments | ({"padding": same} if same else {"ceil_mode": draw(st.booleans())})


@st.composite
def square_windows(draw):
    """The windows of networks and filters, which have kernels of their own but seldom come by chance."""
    kernel, stride = draw(st.sampled_from([(3, 1), (3, 2), (2, 2), (5, 1), (4, 4), (7, 1), (9, 1)]))
    channels = draw(st.sampled_from([1, 1, 3, 24, 70]))
    shape = (
        draw(st.integers(1, 3)),
        draw(st.integers(kernel, 14)),
        draw(st.integers(kernel, 9 + 280 // channels)),
    )
    padding = tuple(draw(st.tuples(*[st.integers(0, kernel - 1)] * 2)) for _ in range(2))
    return (*shape, channels), (1, 2), {"kernel": kernel, "stride": stride, "padding": padding}


def clamps(dtype):
    if dtype in FLOATS:
        bounds = st.floats(-20, 20) | st.floats(allow_nan=False)
    else:
        lowest, highest = finite_range(dtype)
        bounds = st.integers(lowest - 2, highest + 2)
    pairs = st.tuples(bounds, bounds).map(lambda pair: tuple(sorted(pair)))
    return pairs | st.tuples(bounds, st.none()) | st.tuples(st.none(), bounds)


@st.composite
def cases(draw):
    operator = draw(st.sampled_from(OPERATORS))
    dtype = draw(st.sampled_from(FLOATS) | st.sampled_from(dtypes_of(operator)))
    shape = draw(shapes())
    rank = len(shape)
    axes = draw(st.permutations(range(rank)))[: draw(st.integers(1, rank))]
    lengths = [shape[axis] for axis in axes]

    if operator.startswith("Adaptive"):
        growth = (MOST_TAPS / math.prod(shape)) ** (1 / len(axes)) / 2
        sizes = [draw(usual_or_up_to([7, 1, 2, 3], int(n * min(growth, 3)))) for n in lengths]
        arguments = {"output_size": tuple(sizes)}
    else:
        if draw(st.integers(0, 2)):
            arguments = draw(sliding_windows(lengths, MOST_TAPS / math.prod(shape)))
        else:
            shape, axes, arguments = draw(square_windows())
            rank = len(shape)
        if draw(st.booleans()):
            arguments["clamp"] = draw(clamps(dtype))
    if operator == "AvgPool":
        arguments["count_include_pad"] = draw(st.booleans())
        arguments["divisor"] = draw(st.none() | st.none() | usual_or_up_to([3, 1, 2], 2**20))
    arguments["axes"] = tuple(axis - rank * draw(st.booleans()) for axis in axes)
    arguments["ignore_nan"] = draw(st.booleans())

    order = draw(st.none() | st.permutations(range(rank)).map(tuple))
    values = draw(st.sampled_from(list(VALUES)))
    return Case(operator, shape, dtype, arguments, values, draw(st.integers(0, 999)), order)


call_settings = st.builds(
    Setting,
    isa=st.sampled_from(simdpool.available_isas()),
    strategy=st.sampled_from([None, *STRATEGIES]),
    tile_bytes=st.sampled_from([None, 64, 1000, 16384]),
    threads=st.sampled_from([1, 2, 3, 8]),
    flush=st.sampled_from(["end", "start"]),
)


def test_random_problems(pytestconfig, emulated):
    problems = pytestconfig.getoption("problems") or (40 if emulated else 800)
    strategies_run = Counter()

    def check(case, setting, relative, width):
        check_forward(case, setting)
        with setting.applied():
            strategies_run.update(set(case.op.explain(case.x).strategies))
        dtypes = index_dtypes(case, relative)
        index_dtype = dtypes[width % len(dtypes)]
        if case.operator in SELECTING:
            check_indices(case, setting, index_dtype, relative)
            check_unpool(case, setting)
        if case.dtype in FLOATS:
            check_backward(case, setting)
            if case.operator in SELECTING:
                check_backward(case, setting, index_dtype, relative)

    for done in range(0, problems, PROBLEMS_PER_SEED):
        configured = settings(
            max_examples=min(PROBLEMS_PER_SEED, problems - done),
            database=None,
            deadline=None,
            phases=[Phase.generate, Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=[HealthCheck.too_slow],
        )

        @seed(done)
        @configured
        @given(cases(), call_settings, st.booleans(), st.integers(0, 5))
        def run(case, setting, relative, width):
            check(case, setting, relative, width)

        run()

    print("problems by strategy:", dict(strategies_run))
    if problems >= 10_000:  # the rarest strategy suits one problem in several hundred
        assert set(strategies_run) >= reachable_strategies()
