"""spans over several cross runs, with the index of each winner."""

import numpy as np

from ..calls import entry
from ..folds import PRIOR_INDICES, ArgFold, cross_offsets, grid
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
    # Many taps go four at a time, over up to 4 KiB of channels.
    chunk = 4096 // entry(kernel).lane_bytes
    for channels in (
        16 * kernel.width + dice.between(0, kernel.width),
        chunk + dice.between(1, 2 * kernel.width),
    ):
        for cross, counts in ((1, [12, 13]), (2, [7]), (3, [5])):
            yield {"rows": 1, "counts": counts, "channels": channels, "cross": cross}


def regular(kernel, rows, count, run):
    return {"rows": rows, "counts": [3] * count, "channels": run, "cross": 3}


def build(kernel, dice, rows, counts, channels, cross):
    spans = draw_spans(dice, rows, counts, channels, channels + dice.gap(), channels + dice.gap())
    return numbered(kernel, dice, spans, cross, has_prior=dice.one_in(3), numbers_channels=dice.one_in(2))


def numbered(kernel, dice, spans, runs, has_prior=False, numbers_channels=False):
    offsets, spans["rows"]["input"] = cross_offsets(runs, spans["rows"]["input"], dice)
    cross = {"count": runs, "offsets": offsets, "indices": dice.arrays.integers(0, 9, runs)}
    spans["rows"]["extra"] = dice.between(0, 9)
    spans["windows"][:, 2] = dice.arrays.integers(0, 20, spans["window_count"])
    fields = {"spans": spans, "cross": cross, "tap_index": dice.between(1, 3), "scale_cross": dice.one_in(2)}

    if has_prior and not dice.one_in(2):
        fields |= {"ascends": True, "tap_index": PRIOR_INDICES}
    if fields.get("ascends") or kernel.family == "argcollapse":  # whose lanes meet by their indices
        taps = 1 if fields["scale_cross"] else spans["windows"][:, 1].max()
        cross["indices"] = dice.between(0, 9) + fields["tap_index"] * np.arange(runs) * taps

    taps, present, positions = locate(spans)
    _, counts, first_indices = spans["windows"].T
    run, tap, row, window, _ = grid(cross["count"], *taps.shape)
    indices = row * spans["rows"]["extra"] + first_indices[window] + tap * fields["tap_index"]
    indices = indices + cross["indices"][run] * np.where(fields["scale_cross"], counts[window], 1)
    if numbers_channels:
        index_dtype = f"i{entry(kernel).lane_index_bytes}"
        fields["channel_indices"] = dice.arrays.integers(0, 30, spans["channels"], index_dtype)
        indices = indices + fields["channel_indices"]
    call = ArgFold(kernel, dice, {"argspans": fields}, cross["offsets"][run] + taps, present, positions, 2)
    return call.number(fields, indices, dice, has_prior)
