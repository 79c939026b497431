"""simdpool as a contestant, through its public calls."""

from collections.abc import Callable
from typing import Any

import simdpool as sp

from .case import RELU6, Case
from .problem import Contestant, Problem

NAME = "simdpool"


def operator(case: Case) -> Any:
    class_name = f"{'Adaptive' if case.adaptive else ''}{case.reduction.title()}Pool"
    options: dict[str, Any] = {"axes": case.axes, "ignore_nan": case.ignore_nan}
    if not case.adaptive:
        options.update(
            stride=case.stride, padding=case.padding, dilation=case.dilation, ceil_mode=case.ceil_mode
        )
        options["clamp"] = RELU6 if case.clamp else None
        if case.reduction == "avg":
            options["count_include_pad"] = case.counts_padding
    return getattr(sp, class_name)(case.kernel, **options)


def contestant(problem: Problem) -> Contestant:
    return Contestant(NAME, problem.case.method, _call(problem), lambda _: problem.writes)


def explanation(problem: Problem) -> Any:
    """The plan of the forward call, which is the only one that the library explains."""
    return operator(problem.case).explain(problem.x)


def _call(problem: Problem) -> Callable[[], object]:
    case, x, out = problem.case, problem.x, problem.writes[0]
    op = operator(case)
    if case.method == "forward":
        return lambda: op(x, out=out)
    if case.method == "with_indices":
        pair = tuple(problem.writes)
        return lambda: op.with_indices(x, out=pair)
    if case.method == "unpool":
        (y, indices), axes = problem.reads, case.axes
        return lambda: sp.max_unpool(y, indices, out.shape, axes=axes, out=out)
    grad, indices = problem.grad, problem.indices if case.selects else None
    return lambda: op.backward(grad, x, indices, out=out)
