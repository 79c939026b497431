"""Windows of any length at stride 1."""

import numpy as np

from ..calls import Output, entry
from ..folds import Fold, grid, loop, walk


def shapes(kernel, dice):
    lanes = kernel.width
    for channels in dice.runs(lanes):
        if channels >= lanes:
            taps, rows = dice.between(1, 6), dice.between(1, 9 if channels < 4 * lanes else 2)
            yield {"rows": rows, "inputs": dice.between(1, 3 * taps), "taps": taps, "channels": channels}
    for taps in (*(dice.between(low, low + 4) for low in (5, 10, 15, 20)), 30):
        yield {"rows": 1, "inputs": dice.between(1, 2 * taps), "taps": taps, "channels": lanes + 1}


def regular(kernel, rows, count, run):
    return {"rows": rows, "inputs": count + 6, "taps": 7, "channels": run}


def build(kernel, dice, rows, inputs, taps, channels):
    along = walk(inputs, taps, 1, channels, channels, dice)
    rows = loop(rows, inputs * along["input_stride"], along["outputs"] * along["output_stride"], dice)
    vector = np.dtype(f"V{kernel.width * entry(kernel).lane_bytes}")

    tap, row, output, channel = grid(taps, rows["count"], along["outputs"], channels)
    position = output - along["before"] + tap
    return Fold(
        kernel,
        dice,
        {"scan": {"rows": rows, "walk": along, "kernel": taps, "channels": channels}},
        taps=row * rows["input"] + position * along["input_stride"] + channel,
        present=(position >= 0) & (position < inputs),
        positions=row * rows["output"] + output * along["output_stride"] + channel,
        workspace=[Output(vector, np.arange(4 * min(taps, along["outputs"])), None)],
    )
