"""scikit-image's `block_reduce`, for skipping NaNs. Other block reductions are faster in plain NumPy."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from skimage.measure import block_reduce

from ..problem import Contestant, Problem

FUNCTIONS = {"max": np.nanmax, "min": np.nanmin, "avg": np.nanmean}

warnings.filterwarnings("ignore", message="Mean of empty slice|All-NaN slice", category=RuntimeWarning)


def contestants(problem: Problem, threads: int) -> Iterator[Contestant]:
    case = problem.case
    if case.op in FUNCTIONS and case.ignore_nan and case.is_blocks and case.dtype in ("f32", "f64"):
        block = tuple(n // m for n, m in zip(case.input_shape, case.output_shape, strict=True))
        run = partial(block_reduce, problem.aligned_x, block, FUNCTIONS[case.op])
        yield Contestant("skimage", "block_reduce", run, lambda y: [y])
