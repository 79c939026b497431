"""tinybrain: the 2x2 and 2x2x2 means that make mip levels of microscopy volumes."""

from collections.abc import Iterator
from functools import partial

import tinybrain

from ..problem import Contestant, Problem


def contestants(problem: Problem, threads: int) -> Iterator[Contestant]:
    case = problem.case
    if case.op != "avg" or case.ignore_nan or case.channels_last or not case.is_blocks:
        return
    if case.kernel in ((2, 2), (2, 2, 2)) and case.dtype in ("u8", "s8", "u16", "s16", "f32", "f64"):
        # The transpose is in Fortran order, which tinybrain takes without a copy.
        volume = problem.aligned_x.reshape(-1, *case.size).T
        run = partial(tinybrain.downsample_with_averaging, volume, (*case.kernel, 1))
        yield Contestant("tinybrain", "averaging", run, lambda mips: [mips[0].T])
