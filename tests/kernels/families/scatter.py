"""Values put or added at the cells that their indices name."""

import numpy as np

from ..calls import Call, Output, params
from ..folds import grid, loop
from ..reducers import rounded
from ..values import DTYPES, is_float, limits


def shapes(kernel, dice):
    for channels in (1, 1, 1, 2, 3, 4, 5, 9, 33, 5000):
        for cells in (1, dice.between(2, 30), 2 + 15000 // channels):
            shape = {"pixels": dice.between(1, 3 + 200 // channels), "cells": cells, "channels": channels}
            yield shape | {"planes": dice.between(1, 3)}
    # Outputs are zeroed a little ahead of the writes, in steps of 64 inputs.
    yield from ({"planes": 2, "pixels": 300, "cells": 1100, "channels": n} for n in (1, 1, 1, 2, 6))
    # Sparse planes are zeroed together, and those of global pooling have a loop of their own.
    yield from [{"planes": 3, "pixels": 1, "cells": n, "channels": 1} for n in (1, 7, 49, 2100)] * 2
    yield from [{"planes": 3, "pixels": 1, "cells": 7, "channels": 1, "bad_index": n} for n in (7, -2)] * 2
    if kernel.operation == "tally":  # more values meet than 16 bits can number
        yield {"planes": 1, "pixels": 50, "cells": 5, "channels": 2500}
    channels = dice.pick(1, 3)
    cells = 2**18 // DTYPES[kernel.dtype].itemsize // channels
    yield {"planes": 1, "pixels": 9, "cells": cells, "channels": channels}
    for bad in (7, 8, -2, *limits(DTYPES[kernel.variant]), *([2**32, 2**32 - 1] * (kernel.variant == "s64"))):
        for channels in (1, 3):
            yield {"planes": 2, "pixels": 9, "cells": 7, "channels": channels, "bad_index": bad}


def regular(kernel, rows, count, run):
    return {"planes": rows, "pixels": count * run, "cells": 4 * count * run, "channels": 1}


def build(kernel, dice, planes, pixels, cells, channels, bad_index=None):
    dtype = DTYPES[kernel.dtype]
    planes = loop(planes, pixels * channels, cells * channels, dice)
    plane, pixel, channel = grid(planes["count"], pixels, channels)
    inputs = plane * planes["input"] + pixel * channels + channel
    size = inputs.max() + 1
    low, high = (-999, 999) if is_float(dtype) else limits(dtype)
    x = dice.arrays.integers(low, high, size, int if is_float(dtype) else dtype).astype(dtype)

    indices = dice.arrays.integers(0, dice.pick(cells, cells // 3 + 1), size).astype(DTYPES[kernel.variant])
    if not dice.one_in(2):  # as pooling leaves them
        indices.sort()
    if dice.one_in(2):
        indices[dice.arrays.random(size) < 0.2] = -1

    if kernel.operation == "claim" and pixels <= cells and not dice.one_in(2):
        indices[inputs] = (pixel + dice.between(0, cells - pixels)).astype(indices.dtype)

    fails = bad_index is not None
    # One more cell takes what index -1 skips.
    results = np.zeros((planes["count"], cells + 1, channels), dtype)
    workspace = []
    if kernel.operation in ("add", "tally"):
        sums = results.astype(np.float64)
        np.add.at(sums, (plane, indices[inputs], channel), x[inputs].astype(np.float64))
        results = (
            rounded(sums.astype(np.float32), dtype) if kernel.operation == "tally" else sums.astype(dtype)
        )
        workspace = [Output(DTYPES["u64"], np.arange(2 * pixels * channels), None)] * (
            kernel.operation == "tally"
        )
    else:
        for at in np.split(inputs, pixels, axis=1):
            fails |= kernel.operation == "claim" and bool(
                results[plane, indices[at], channel][indices[at] >= 0].any()
            )
            results[plane, indices[at], channel] = x[at]
    if bad_index is not None:
        indices[dice.pick(*inputs.flat)] = bad_index

    positions = (plane * planes["output"] + np.arange(cells * channels)).ravel()
    return Call(
        kernel,
        {"scatter": {"planes": planes, "pixels": pixels, "cells": cells, "channels": channels}},
        params(np.zeros(2, dtype)),
        x,
        [Output(dtype, positions, None if fails else results[:, :cells].ravel()), *workspace],
        extra_input=indices,
        fails=fails,
    )
