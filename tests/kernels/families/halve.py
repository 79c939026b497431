"""Means of 2 x 2 pixels of a few integers."""

import numpy as np

from ..calls import Call, Output, params
from ..folds import grid, loop
from ..reducers import rounded
from ..values import DTYPES, limits


def shapes(kernel, dice):
    for channels in (2, 3, 4):
        fewest = -(-32 // channels)
        for pixels in (*range(fewest, 2 * fewest + 2), 100):
            yield {"rows": dice.between(1, 3), "pixels": pixels, "channels": channels}


def regular(kernel, rows, count, run):
    return {"rows": rows * count, "pixels": max(run, 32) // 4, "channels": 4}


def build(kernel, dice, rows, pixels, channels):
    dtype, outputs = DTYPES[kernel.dtype], pixels * channels
    below = 2 * outputs + dice.gap()
    rows = loop(rows, 2 * below, outputs, dice)
    down, across, row, pixel, channel = grid(2, 2, rows["count"], pixels, channels)
    taps = row * rows["input"] + down * below + (2 * pixel + across) * channels + channel
    x = dice.arrays.integers(*limits(dtype), taps.max() + 1, dtype, endpoint=True)
    positions = row * rows["output"] + pixel * channels + channel
    means = Output(dtype, positions.ravel(), rounded(x[taps].mean(axis=(0, 1)).ravel(), dtype))
    fields = {"rows": rows, "below": below, "channels": channels, "outputs": outputs}
    return Call(kernel, {"halve": fields}, params(np.zeros(2, dtype)), x, [means])
