"""Each input becomes a run of outputs."""

from ..folds import Fold, grid, loop


def shapes(kernel, dice):
    return [
        {"rows": dice.between(1, 5), "run": run} for run in dice.runs(kernel.width) if run >= kernel.width
    ]


def regular(kernel, rows, count, run):
    return {"rows": rows * count, "run": run}


def build(kernel, dice, rows, run):
    rows = loop(rows, 1, run, dice)
    _, row, output = grid(1, rows["count"], run)
    fields = {"fill": {"rows": rows, "run": run}}
    return Fold(kernel, dice, fields, row * rows["input"], True, row * rows["output"] + output)
