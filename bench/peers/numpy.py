"""NumPy: ufuncs over strided slices, with every view and temporary made beforehand."""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from .. import reference
from ..case import FLOATS, Case
from ..problem import Contestant, Problem, allocate
from ..timing import Call

UFUNCS = {"max": np.maximum, "min": np.minimum, "avg": np.add, "sum": np.add}
# Beyond this many taps, one axis at a time always wins.
MOST_DIRECT_TAPS = 9
Taps = Iterable[tuple[reference.Index, reference.Index]]


def contestants(problem: Problem, threads: int) -> Iterator[Contestant]:
    case = problem.case
    if case.method != "forward" or case.ignore_nan:
        return
    strategies = [_reduce] if case.is_global else [_separable]
    if not case.adaptive and case.rank > 1 and math.prod(case.kernel) <= MOST_DIRECT_TAPS:
        strategies.append(_direct)
    for strategy in strategies:
        out = problem.new_output()
        total = allocate(out.shape, _sum_dtype(case, out), offset=0) if case.reduction == "avg" else out
        steps = list(strategy(case, problem.aligned_x, total))
        if case.reduction == "avg":
            divisor = reference.divisor(case).astype(np.promote_types(total.dtype, np.float32))
            divisor = divisor.flat[0] if np.ptp(divisor) == 0 else divisor
            steps.append(partial(np.divide, total, divisor, out=out, casting="unsafe"))
        yield _contestant(strategy.__name__.lstrip("_"), steps, out)


def _contestant(variant: str, steps: list[Call], out: np.ndarray) -> Contestant:
    return Contestant("numpy", variant, lambda: [step() for step in steps], lambda _: [out])


def _sum_dtype(case: Case, out: np.ndarray) -> np.dtype:
    if case.dtype in FLOATS:
        return np.dtype(np.float64 if case.dtype == "f64" else np.float32)
    return np.dtype(np.int32 if out.itemsize <= 2 else np.int64)


def _reduce(case: Case, x: np.ndarray, out: np.ndarray) -> Iterator[Call]:
    yield partial(UFUNCS[case.reduction].reduce, x, case.axes, out.dtype, out, keepdims=True)


def _separable(case: Case, x: np.ndarray, out: np.ndarray) -> Iterator[Call]:
    for pooled_axis, axis in enumerate(case.axes):
        shape = reference.resized(x, axis, case.output_size[pooled_axis])
        folded = out if axis == case.axes[-1] else allocate(shape, out.dtype, offset=0)
        yield from _fold(case, x, folded, reference.taps(case, pooled_axis))
        x = folded


def _direct(case: Case, x: np.ndarray, out: np.ndarray) -> Iterator[Call]:
    leading = (slice(None),) * case.axes[0]
    per_axis = (reference.taps(case, pooled_axis) for pooled_axis in range(case.rank))
    taps = [
        ((*leading, *(outputs[-1] for outputs, _ in tap)), (*leading, *(cells[-1] for _, cells in tap)))
        for tap in itertools.product(*per_axis)
    ]
    return _fold(case, x, out, taps)


def _fold(case: Case, x: np.ndarray, out: np.ndarray, taps: Taps) -> Iterator[Call]:
    combine = partial(UFUNCS[case.reduction], dtype=out.dtype)
    views = sorted(((out[outputs], x[cells]) for outputs, cells in taps), key=lambda pair: -pair[0].size)
    # Two taps that reach every output can start the result, which saves filling it first.
    if len(views) > 1 and views[1][0].size == out.size:
        yield partial(combine, views[0][1], views[1][1], out=out)
        views = views[2:]
    else:
        yield partial(out.fill, reference.identity(case.reduction, out.dtype))
    for outputs, cells in views:
        yield partial(combine, outputs, cells, out=outputs)
