"""Streaks of outputs that share a window."""

import numpy as np

from ..folds import Fold, grid, loop


def shapes(kernel, dice):
    runs = dice.runs(kernel.width)
    for run in runs:
        yield {"rows": dice.between(1, 5), "lengths": [run]}
        yield {"rows": dice.between(1, 3), "lengths": [dice.pick(1, 2, *runs), run, dice.between(1, 3)]}


def regular(kernel, rows, count, run):
    return {"rows": rows * count, "lengths": [run], "most_taps": 1}


def build(kernel, dice, rows, lengths, most_taps=4):
    counts = dice.arrays.integers(0, most_taps + 1, len(lengths))
    counts[dice.between(0, len(lengths) - 1)] = most_taps
    firsts = np.arange(len(lengths)) * dice.between(1, most_taps)
    rows = loop(rows, (firsts + counts).max(), sum(lengths), dice)
    windows = np.stack([firsts, counts, lengths], axis=1)
    fields = {"rows": rows, "window_count": len(lengths), "windows": windows, "outputs": sum(lengths)}
    tap, row, output = grid(most_taps, rows["count"], sum(lengths))
    window = np.arange(len(lengths)).repeat(lengths)[output]
    taps, positions = row * rows["input"] + firsts[window] + tap, row * rows["output"] + output
    return Fold(kernel, dice, {"fill": fields}, taps, tap < counts[window], positions)
