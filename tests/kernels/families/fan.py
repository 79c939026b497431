"""Gradients of K x K windows at stride 2, over runs of channels."""

import numpy as np

from ..calls import Call, Output, params
from ..folds import Fold, grid, loop
from ..reducers import rounded
from ..values import DTYPES
from .slide import geometry

FLAWS = ("outside", "neighbour", "none", "wide")


def flaws(kernel):
    return FLAWS * (kernel.operation == "route")


def shapes(kernel, dice):
    lanes = kernel.width
    for channels in (run for run in dice.runs(lanes) if run >= lanes):
        most = 9 if channels < 4 * lanes else 4
        sides = {"height": dice.between(1, most), "width": dice.between(1, most)}
        yield {"planes": dice.between(1, 2), "channels": channels, **sides}
    for flaw in flaws(kernel) * 2:
        yield {"planes": 2, "height": 8, "width": 9, "channels": lanes + 1, "flaw": flaw}


def regular(kernel, rows, count, run):
    return {"planes": rows, "height": 4, "width": 2 * count + 2, "channels": run}


def walk(cells, size, input_run, output_run, dice, even=False, is_plain=False):
    """Over so many cells. The last of them may lie in no window, and the last window in no cell."""
    before = dice.between(0, size) & ~int(even)
    windows = max((before + cells + 1) // 2 + dice.pick(0, -1, 0, -2, 1), 1)
    if is_plain:
        before, windows = 0, cells // 2
    strides = {"input_stride": input_run, "output_stride": output_run}
    return {"inputs": windows, "outputs": cells, "before": before, **strides}


def build(kernel, dice, planes, height, width, channels, flaw=None, is_plain=False):
    size, _ = geometry(kernel)
    if kernel.family == "zip":
        across = walk(width, size, 1, 1, dice, even=size == 2, is_plain=is_plain)
    else:
        across = walk(width, size, channels + dice.gap(), channels + dice.gap(), dice)
    rows = across["inputs"] * across["input_stride"], width * across["output_stride"]
    down = walk(height, size, *(row + dice.gap() for row in rows), dice, is_plain=is_plain)
    planes = loop(planes, down["inputs"] * down["input_stride"], height * down["output_stride"], dice)
    fields = {"slide": {"planes": planes, "down": down, "across": across, "channels": channels}}

    def input_at(plane, row, column, channel):
        return (
            plane * planes["input"] + row * down["input_stride"] + column * across["input_stride"] + channel
        )

    i, j, plane, y, x, channel = grid(size - 1, size - 1, planes["count"], height, width, channels)
    (row, has_row), (column, has_column) = holders(down, y, i, size), holders(across, x, j, size)
    taps, present = input_at(plane, row, column, channel), has_row & has_column
    positions = plane * planes["output"] + y * down["output_stride"] + x * across["output_stride"] + channel
    last = input_at(planes["count"] - 1, down["inputs"] - 1, across["inputs"] - 1, channels - 1)
    if kernel.operation == "sum":
        return Fold(kernel, dice, {"blocks": fields}, taps, present, positions, tap_axes=2, reach=(0, last))

    # Each window names one of its cells or, as a tile's may, one that is not this call's.
    fields |= {"row_cells": width + 8 + dice.gap(), "index_bytes": 8 if flaw == "wide" else dice.pick(8, 4)}
    extra = 4 * fields["row_cells"] + dice.pick(0, 77, 2**28)
    cells = np.broadcast_to(extra + y * fields["row_cells"] + x, taps.shape)
    is_checked = (row >= down["before"] // 2) & (column >= across["before"] // 2)
    indices = np.zeros(last + 1, f"i{fields['index_bytes']}")
    plane, row, column, channel = grid(planes["count"], down["inputs"], across["inputs"], channels)
    at = input_at(plane, row, column, channel)
    y = 2 * row - down["before"] + dice.arrays.integers(0, size, at.shape)
    x = 2 * column - across["before"] + dice.arrays.integers(0, size, at.shape)
    indices[at] = extra + y * fields["row_cells"] + x
    if flaw:
        victim = dice.pick(*taps[is_checked & present & (indices.take(taps, mode="clip") == cells)])
        indices[victim] = {
            "outside": extra + (height + 1) * fields["row_cells"],
            "neighbour": indices[victim] + 6,
            "none": -1,
            "wide": int(indices[victim]) + dice.pick(2**32, 2**62, -(2**63)),
        }[flaw]

    values = dice.arrays.integers(-999, 999, last + 1).astype(DTYPES[kernel.dtype])
    if dice.one_in(2):
        values[dice.arrays.random(last + 1) < 0.05] = dice.pick(np.nan, np.inf)
    takes = present & (indices.take(taps, mode="clip") == cells)
    sums = np.where(takes, values.take(taps, mode="clip").astype(np.float32), 0).sum(axis=(0, 1))
    fails = flaw in ("none", "wide")
    return Call(
        kernel,
        {"blocks": fields},
        params(np.zeros(2, np.uint8)),
        values,
        [Output(values.dtype, positions.ravel(), None if fails else rounded(sums.ravel(), values.dtype))],
        extra_input=indices,
        extra=extra,
        fails=fails,
        placed=None if fails else takes.sum(),
    )


def holders(walk, cells, back, size):
    """The window `back` before the last that may hold each cell, and whether it does."""
    windows = (cells + walk["before"]) // 2 - back
    return windows, (windows >= 0) & (windows < walk["inputs"]) & (
        cells + walk["before"] - 2 * windows < size
    )
