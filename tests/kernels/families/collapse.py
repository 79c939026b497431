"""Windows of contiguous elements, one output each."""

from ..folds import Fold
from .spans import draw_spans, locate


def shapes(kernel, dice):
    lanes = kernel.width
    runs = dice.runs(lanes)
    # Outputs are packed a vector at a time, so their number has edges too.
    for outputs in (1, 2, 3, lanes - 1, lanes, lanes + 1, 2 * lanes + 1):
        yield {"rows": dice.between(1, 4), "counts": [dice.pick(0, *runs) for _ in range(outputs)]}
        yield {"rows": dice.between(lanes, 2 * lanes + 1), "counts": [dice.between(1, 30)] * min(outputs, 3)}
    for run in runs:
        yield {"rows": dice.between(2, lanes + 2), "counts": [run] * dice.pick(1, 1, 3)}
        yield {"rows": dice.between(lanes, 2 * lanes + 1), "counts": [min(run, 4 * lanes + 1)]}
    yield {"rows": 3, "counts": range(31)}
    # Rows of 320 bytes or more go as four distant streams, and what is left of them as neighbours.
    for rows in (4 * lanes, 9 * lanes + 3) * (kernel.variant != "long"):
        yield {"rows": rows, "counts": [dice.between(1, 30)], "pitch": 320}
        yield {"rows": rows, "counts": [dice.between(81, 128)], "pitch": 320}
    yield {"rows": 17 * lanes + 1, "counts": [3]}
    # These go on from a multiple of the vector's size.
    yield {"rows": 2, "counts": [12 * lanes, 13 * lanes + 1]}
    if lanes == 16:  # sums of float32 take a vector of such rows by aligned loads
        for count in (12 * lanes, 13 * lanes - 1, 13 * lanes + 1, dice.between(14 * lanes, 64 * lanes)):
            yield {"rows": dice.between(lanes, lanes + 3), "counts": [count]}
    # Short windows go a vector of rows at a time, unless a row has too many for that.
    for count, longest in ((2, 2 * lanes), (3, 2 * lanes + 1), (5, lanes + 1), (1024 // lanes + 9, 2)):
        counts = [longest] + [dice.between(0, longest) for _ in range(count - 1)]
        yield from [{"rows": dice.between(lanes + 1, 2 * lanes), "counts": counts}] * 2
    if kernel.dtype.endswith("8") and kernel.operation != "sum":  # these may stop early
        yield from [{"rows": 2, "counts": [8192, dice.between(8193, 16000)]}] * 3
    if kernel.variant == "long":
        yield from [{"rows": 2, "counts": [128 * lanes + dice.between(-1, 1), 600 * lanes + 1]}] * 6


def regular(kernel, rows, count, run):
    return {"rows": rows, "counts": [run] * count}


def build(kernel, dice, rows, counts, pitch=0):
    spans = draw_spans(dice, rows, counts, channels=1, tap_stride=1, output_stride=1)
    if pitch:
        spans["rows"] |= {"input": pitch, "output": 1}
    return Fold(kernel, dice, {"spans": spans}, *locate(spans))
