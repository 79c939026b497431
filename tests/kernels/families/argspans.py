"""spans over several cross runs, with the index of each winner."""

import numpy as np

from ..folds import ArgFold, cross_offsets, grid
from .spans import draw_spans, locate


def shapes(kernel, dice):
    for channels in dice.runs(kernel.width) * 3:
        counts = [dice.between(1, dice.pick(3, 10)) for _ in range(dice.between(1, 3))]
        yield {
            "rows": dice.between(1, 5),
            "counts": counts,
            "channels": channels,
            "cross": dice.between(1, 3),
        }
    yield {"rows": 1, "counts": range(1, 31), "channels": kernel.width + 1, "cross": 1}


def regular(kernel, rows, count, run):
    return {"rows": rows, "counts": [3] * count, "channels": run, "cross": 3}


def build(kernel, dice, rows, counts, channels, cross):
    spans = draw_spans(dice, rows, counts, channels, channels + dice.gap(), channels + dice.gap())
    offsets, spans["rows"]["input"] = cross_offsets(cross, spans["rows"]["input"], dice)
    runs = {"count": cross, "offsets": offsets, "indices": dice.arrays.integers(0, 9, cross)}
    return numbered(kernel, dice, spans, runs, has_prior=dice.one_in(3))


def numbered(kernel, dice, spans, cross, has_prior):
    spans["rows"]["extra"] = dice.between(0, 9)
    spans["windows"][:, 2] = dice.arrays.integers(0, 20, spans["window_count"])
    fields = {"spans": spans, "cross": cross, "tap_index": dice.between(1, 3), "scale_cross": dice.one_in(2)}

    taps, present, positions = locate(spans)
    _, counts, first_indices = spans["windows"].T
    run, tap, row, window, _ = grid(cross["count"], *taps.shape)
    indices = row * spans["rows"]["extra"] + first_indices[window] + tap * fields["tap_index"]
    indices = indices + cross["indices"][run] * np.where(fields["scale_cross"], counts[window], 1)
    call = ArgFold(kernel, dice, {"argspans": fields}, cross["offsets"][run] + taps, present, positions, 2)
    return call.number(fields, indices, dice, has_prior)
