"""A few windows of any shape in each plane of one channel."""

import numpy as np

from ..folds import Fold, grid


def shapes(kernel, dice):
    lanes = kernel.width
    for width in (*range(1, lanes + 2), 2 * lanes, 2 * lanes + 1, 3 * lanes + 2):
        heights = [dice.between(1, 5) for _ in range(dice.between(1, 3))]
        widths = [dice.between(1, width) for _ in range(dice.between(0, 3))]
        yield {"planes": dice.between(1, 9), "heights": heights, "widths": [*widths, width]}
    for down, across in ((8, 8), (1, 64), (64, 1)):  # the most that a plane may have
        yield {"planes": 5, "heights": [2] * down, "widths": [3] * across}


def regular(kernel, rows, count, run):
    return {"planes": 4 * rows * count, "heights": [3, 3], "widths": [run, run]}


def windows(counts, stride, dice):
    """They may overlap or leave gaps. Also returns the positions that they span."""
    counts = np.array(counts)
    steps = np.maximum(counts + dice.pick(0, -1, 1, -9), 0)
    firsts = steps.cumsum() - steps
    return np.stack([firsts * stride, counts, 0 * counts], axis=1), (firsts + counts).max()


def build(kernel, dice, planes, heights, widths):
    across, inputs = windows(widths, 1, dice)
    inputs = max(inputs, kernel.width)
    row_stride = inputs + dice.gap()
    down, rows = windows(heights, row_stride, dice)
    pitch, outputs = rows * row_stride + dice.gap(), len(heights) * len(widths)
    fields = {
        "planes": {"count": planes, "input": pitch, "output": outputs},
        "down_count": len(heights),
        "across_count": len(widths),
        "down": down,
        "across": across,
        "row_stride": row_stride,
        "inputs": inputs,
    }
    i, j, plane, y, x = grid(max(heights), max(widths), planes, len(heights), len(widths))
    taps = plane * pitch + down[y, 0] + i * row_stride + across[x, 0] + j
    present, positions = (i < down[y, 1]) & (j < across[x, 1]), plane * outputs + y * len(widths) + x
    last = (planes - 1) * pitch + (rows - 1) * row_stride + inputs - 1
    return Fold(kernel, dice, {"patches": fields}, taps, present, positions, tap_axes=2, reach=(0, last))
