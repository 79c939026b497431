"""The last pass of a sum whose kernels cannot divide, clamp and round by themselves."""

import math
from collections.abc import Sequence

import numpy as np

from .._dtypes import DTYPES, finite_range
from .._isa import best_for, kernels
from .._native import ffi
from .._windows import Windows
from .arithmetic import Sum, division, params
from .memory import View, dense_strides, with_run
from .program import Program, own

_SHORT_RUN = 16  # with fewer channels, a divisor for each element makes longer runs


def finish(
    program: Program,
    arithmetic: Sum,
    sums: View,
    windows: Sequence[Windows],
    target: View,
    companion: View | None = None,
) -> None:
    """`companion` holds the counts of numbers for `ignore_nan`, or the high halves of 64-bit sums."""
    reduction, divisors = arithmetic.reduction, arithmetic.divisors
    output = "s64" if reduction.name == "sum" and target.kind == "u64" else target.kind
    is_exact = sums.kind == "s64"
    choices = kernels(
        program.settings.isa, f"{sums.kind}to{output}_finish", "quotient" if is_exact else "finish"
    )
    lane = DTYPES[f"{output[0]}64" if is_exact else f"f{8 * choices[0].entry.lane_bytes}"]

    add_counts = reduction.ignore_nan and reduction.name == "mean" and not reduction.divisor
    if add_counts:  # to the padding
        divisors = divisors - reduction.divisors(windows, False) if reduction.count_include_pad else 0
    shape = [along.outputs for along in windows]
    table, table_strides, per_channel = ffi.NULL, [0] * len(shape), False
    if isinstance(divisors, int):
        scale = max(divisors, not add_counts)
    else:
        scale = 0
        varying = max(axis for axis, n in enumerate(divisors.shape) if n > 1)
        per_channel = math.prod(shape[varying + 1 :]) < _SHORT_RUN
        table_shape = list(divisors.shape)
        for axis in reversed(range(len(shape) * per_channel)):
            if axis > varying or math.prod(shape[axis + 1 :]) < 4 * _SHORT_RUN:
                table_shape[axis] = shape[axis]
        scales = np.empty(table_shape, lane)
        scales[...] = np.maximum(divisors, int(not add_counts))
        table = program.table("char", scales)
        table_strides = [stride * (n > 1) for n, stride in zip(table_shape, dense_strides(table_shape))]

    if is_exact:
        values = params(lane, arithmetic.bounds or finite_range(reduction.dtype), scale)
    elif add_counts:
        values = params(lane, arithmetic.bounds, scale, divide=True)
    else:
        values = division(lane, arithmetic.bounds, scale)
    loops, run = with_run(zip(shape, sums.strides, target.strides, table_strides), extra_step=per_channel)
    loops = own(loops, 1)
    arguments = (loops[-1], run, table, per_channel, add_counts)
    reads, writes = (sums, 0, 0, run), (target, 0, run)
    program.add(
        best_for(choices, run), values, "finish", arguments, loops, 1, reads, writes, extra_input=companion
    )
