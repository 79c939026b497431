"""Sums divided, clamped and rounded to the output's type."""

import numpy as np

from .. import values
from ..calls import Call, Output, entry, params
from ..folds import grid, loop
from ..reducers import rounded
from ..values import DTYPES, is_float, limits


def dtypes(kernel):
    """Of the sums and of the output."""
    return [DTYPES[name] for name in kernel.dtype.split("to")]


def lane_dtype(kernel):
    return DTYPES[f"f{8 * entry(kernel).lane_bytes}"]


def shapes(kernel, dice):
    for channels in dice.runs(kernel.width) * 2:
        yield {"rows": dice.between(1, 6), "channels": channels}


def regular(kernel, rows, count, run):
    return {"rows": rows * count, "channels": run}


class Rows:
    """Where the sums and the outputs lie, and which divisor each takes. `draw(n)` makes n divisors."""

    def __init__(self, dice, rows, channels, draw):
        source = dice.pick("scale", "row", "channel")
        rows = loop(rows, channels, channels, dice, extra=dice.pick(0, 1, channels + 1))
        self.fields = {"rows": rows, "channels": channels, "per_channel": source == "channel"}
        self.extra = dice.between(0, 5)

        row, channel = grid(rows["count"], channels)
        self.inputs = (row * rows["input"] + channel).ravel()
        self.positions = (row * rows["output"] + channel).ravel()
        in_table = (self.extra + row * rows["extra"] + channel * (source == "channel")).ravel()
        self.scale, table = draw(1)[0], draw(in_table.max() + 1)
        self.has_table = source != "scale"
        self.divisors = table[in_table] if self.has_table else np.full(in_table.size, self.scale)
        if self.has_table:
            self.fields["divisors"] = table

    def spread(self, elements):
        """An input that holds these, and ones in its gaps."""
        array = np.ones(self.inputs[-1] + 1, elements.dtype)
        array[self.inputs] = elements
        return array


def build(kernel, dice, rows, channels):
    (source, target), lane = dtypes(kernel), lane_dtype(kernel)
    at = Rows(dice, rows, channels, lambda count: dice.arrays.integers(1, 13, count).astype(lane))
    divides = at.has_table or not dice.one_in(2)
    if not divides:
        at.divisors[:] = 2 ** dice.between(0, 4)
        at.scale = 1 / at.divisors[0]

    counts = None
    if is_float(target):
        ladder = values.ladder(target, dice).astype(lane)
        sums = ladder[values.rungs(at.inputs.size, 1, dice)] * dice.arrays.uniform(1, 9, at.inputs.size)
        sums = np.nan_to_num(sums).clip(1, 2) if dice.tame else sums  # subnormals are slow on some CPUs
        sums = sums.astype(source)
        bounds = values.draw_bounds(ladder, lane, dice)
        if dice.one_in(3):
            values.sprinkle(sums, values.nans(source), 0.1, dice)
        if dice.one_in(2):
            counts = dice.arrays.integers(0, 4, sums.size).astype(source)
            at.fields["add_counts"] = divides and dice.one_in(2)
    else:
        sums, bounds = _integer_sums(source, target, lane, at.divisors, dice)

    means = sums.astype(lane) / (
        at.divisors + counts.astype(lane) if at.fields.get("add_counts") else at.divisors
    )
    if counts is not None:
        means[counts == 0] = np.nan
    return Call(
        kernel,
        {"finish": at.fields},
        params(bounds, at.scale, divide=divides),
        at.spread(sums),
        [Output(target, at.positions, rounded(np.clip(means, *bounds), target))],
        extra=at.extra,
        extra_input=None if counts is None else at.spread(counts),
    )


def _integer_sums(source, target, lane, divisors, dice):
    """Sums whose means fit the output, or else a clamp that makes them fit."""
    most = {"int16": 2**15 - 1, "uint16": 2**16 - 1, "float32": 2**23, "float64": 2**50}[source.name]
    low, high = max(limits(target)[0], -most), min(limits(target)[1], most)
    means = dice.arrays.uniform(low, high, divisors.size) / dice.pick(1, 12)
    bounds = values.draw_bounds(np.linspace(low, high, 64).round(), lane, dice)
    if dice.one_in(4):
        means, bounds = 3 * means - 9, np.array([low, high], lane)
    return np.clip(np.rint(means * divisors), max(-most, limits(source)[0]), most).astype(source), bounds
