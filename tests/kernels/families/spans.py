"""A table of windows along one axis, each tap a run of channels."""

import numpy as np

from ..calls import entry
from ..folds import Fold, grid, loop


def shapes(kernel, dice):
    for channels in dice.runs(kernel.width):
        counts = [dice.between(0, dice.pick(4, 30)) for _ in range(dice.between(1, 3))]
        yield {
            "rows": dice.between(1, 9 if channels < 4 * kernel.width else 3),
            "counts": counts,
            "channels": channels,
        }
    yield {"rows": 1, "counts": range(31), "channels": kernel.width + 1}
    # Channels go sixteen vectors at a time, and the last such block may overlap.
    for vectors in (15, 16, 23, 24, 31, 34):
        channels = vectors * kernel.width + dice.between(0, kernel.width)
        yield {"rows": dice.between(1, 2), "counts": [dice.between(5, 9), 2], "channels": channels}
    # Many taps go four at a time, over 4 to 6 KiB of channels, or twice that if the input is large.
    for vectors, taps in ((7, 24), (8, 25), (9, 26), (17, 27), (8, 28)):
        channels = vectors * kernel.width + dice.between(0, kernel.width)
        yield {"rows": dice.between(1, 2), "counts": [taps], "channels": channels}
    for taps, extra in ((24, -1), (25, 0)):
        yield {"rows": 1, "counts": [taps], "channels": 6144 // entry(kernel).lane_bytes + extra}
    if dice.one_in(3):
        yield {"rows": 4, "counts": [24], "channels": 12288 // entry(kernel).lane_bytes - dice.between(0, 1)}
    if kernel.variant == "long":
        for channels in (1, kernel.width, 4 * kernel.width + 1, 16 * kernel.width):
            yield from [{"rows": 2, "counts": [dice.pick(127, 128, 129), 600], "channels": channels}] * 2


def regular(kernel, rows, count, run):
    return {"rows": rows, "counts": [5] * count, "channels": run}


def build(kernel, dice, rows, counts, channels):
    spans = draw_spans(dice, rows, counts, channels, channels + dice.gap(), channels + dice.gap())
    return Fold(kernel, dice, {"spans": spans}, *locate(spans))


def draw_spans(dice, rows, counts, channels, tap_stride, output_stride):
    """A struct simdpool_spans. Its windows come in any order, and may overlap or leave gaps."""
    counts = np.array(counts)
    steps = np.maximum(counts + dice.pick(0, -1, 1, -9), 0)
    firsts = (steps.cumsum() - steps) * tap_stride
    windows = np.stack([firsts, counts, np.zeros_like(counts)], axis=1)[dice.shuffled(len(counts))]
    return {
        "rows": loop(rows, (firsts + counts * tap_stride).max(), len(counts) * output_stride, dice),
        "window_count": len(counts),
        "windows": windows,
        "channels": channels,
        "tap_stride": tap_stride,
        "output_stride": output_stride,
    }


def locate(spans):
    """The taps, which of them are present, and the outputs, by tap, row, window and channel."""
    rows, (firsts, counts, _) = spans["rows"], spans["windows"].T
    tap, row, window, channel = grid(max(counts.max(), 1), rows["count"], len(counts), spans["channels"])
    taps = row * rows["input"] + firsts[window] + tap * spans["tap_stride"] + channel
    return taps, tap < counts[window], row * rows["output"] + window * spans["output_stride"] + channel
