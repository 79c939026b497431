"""K x K windows: K cross runs folded at each position of a walk."""

import re

import numpy as np

from ..folds import Fold, cross_offsets, grid, loop, walk


def geometry(kernel):
    size, stride, masked = re.fullmatch(r"(\d+)s(\d+)(m?)", kernel.variant).groups()
    return int(size), int(stride), bool(masked)


def shapes(kernel, dice):
    for channels in (*dice.runs(kernel.width), *(dice.between(1, kernel.width) for _ in range(4))):
        is_short = channels < 3 * kernel.width
        yield {
            "rows": dice.between(1, 3 if is_short else 2),
            "inputs": dice.between(1, 12 if is_short else 6),
            "channels": channels,
        }


def regular(kernel, rows, count, run):
    size, stride, _ = geometry(kernel)
    return {"rows": rows, "inputs": (count - 1) * stride + size, "channels": run}


def build(kernel, dice, rows, inputs, channels):
    size, stride, masked = geometry(kernel)
    along = walk(inputs, size, stride, channels, channels, dice)
    span = inputs * along["input_stride"]
    valid = np.array([[0, channels]] * size)
    if masked:
        # The runs are one row, shifted by whole pixels. What they shift in is padding.
        offsets = (np.arange(size) - dice.pick(size // 2, 0, size - 1)) * dice.between(
            1, channels // size + 1
        )
        valid = np.clip(valid - offsets[:, None], 0, channels)
    else:
        offsets, span = cross_offsets(size, span, dice)
        offsets -= dice.pick(0, span // 2)
    rows = loop(rows, span, along["outputs"] * along["output_stride"], dice)
    fields = {"rows": rows, "walk": along, "channels": channels, "offsets": offsets}

    run, tap, row, output, channel = grid(size, size, rows["count"], along["outputs"], channels)
    position = output * stride - along["before"] + tap
    return Fold(
        kernel,
        dice,
        {"slide": fields | {"valid": valid} if masked else fields},
        taps=offsets[run] + row * rows["input"] + position * along["input_stride"] + channel,
        present=(position >= 0)
        & (position < inputs)
        & ((channel >= valid[run, 0]) & (channel < valid[run, 1])),
        positions=row * rows["output"] + output * along["output_stride"] + channel,
        tap_axes=2,
    )
