"""Bottleneck's moving-window functions, for one unpadded axis at stride 1."""

from collections.abc import Iterator
from functools import partial

import bottleneck

from ..problem import Contestant, Problem

FUNCTIONS = {
    "max": bottleneck.move_max,
    "min": bottleneck.move_min,
    "avg": bottleneck.move_mean,
    "sum": bottleneck.move_sum,
}


def contestants(problem: Problem, threads: int) -> Iterator[Contestant]:
    case = problem.case
    if case.op not in FUNCTIONS or case.dtype not in ("f32", "f64"):
        return
    if case.stride == case.dilation == (1,) and case.padding == (0,):
        function, (kernel,), (axis,) = FUNCTIONS[case.op], case.kernel, case.axes
        run = partial(function, problem.aligned_x, kernel, min_count=1, axis=axis)
        # Each window ends at its output, so the first `kernel - 1` are incomplete.
        complete = (*[slice(None)] * axis, slice(kernel - 1, None))
        yield Contestant("bottleneck", function.__name__, run, lambda y: [y[complete]])
