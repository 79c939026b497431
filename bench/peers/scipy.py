"""SciPy's running maximum and minimum filters, for stride 1."""

from collections.abc import Iterator
from functools import partial

from scipy import ndimage

from ..problem import Contestant, Problem, allocate


def contestants(problem: Problem, threads: int) -> Iterator[Contestant]:
    case, x = problem.case, problem.aligned_x
    if case.op not in ("max", "min") or case.ignore_nan or case.dilated or max(case.stride) > 1:
        return
    if case.dtype in ("f16", "bf16") or any(w.padding > (w.kernel - 1) // 2 for w in case.windows):
        return
    # SciPy centres a window on every cell; with less padding than that, the result is a view of the middle.
    middle = [slice(None)] * x.ndim
    for axis, window in zip(case.axes, case.windows, strict=True):
        first = window.kernel // 2 - window.padding
        middle[axis] = slice(first, first + window.outputs)
    function = ndimage.maximum_filter if case.op == "max" else ndimage.minimum_filter
    out = allocate(x.shape, x.dtype, offset=0)
    run = partial(function, x, case.kernel, output=out, mode="nearest", axes=case.axes)
    yield Contestant("scipy", function.__name__, run, lambda _: [out[tuple(middle)]])
