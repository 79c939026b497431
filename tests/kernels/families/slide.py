"""K x K windows over runs of channels."""

import numpy as np

from ..folds import Fold, grid, loop, walk


def geometry(kernel):
    return map(int, kernel.variant.split("s"))


def shapes(kernel, dice):
    lanes = kernel.width
    for channels in (*dice.runs(lanes), *(dice.between(1, lanes) for _ in range(4))):
        most = 9 if channels < 2 * lanes else 4
        sides = {"height": dice.between(1, most - 2), "width": dice.between(1, most + 2)}
        yield {"planes": dice.between(1, 2), "channels": channels, **sides}
    # Whether a pair of rows needs its checks depends on the padding above and below.
    for height in (3, 4, 5, 6) * 4 * (kernel.operation == "sum"):
        yield {"planes": 1, "height": height, "width": 7, "channels": lanes}
    # Channels go 2 KiB at a time.
    yield {"planes": 1, "height": 2, "width": 2, "channels": 128 * lanes + dice.between(1, 2 * lanes)}


def regular(kernel, rows, count, run):
    size, stride = geometry(kernel)
    return {"planes": rows, "height": size + stride, "width": (count - 1) * stride + size, "channels": run}


def build(kernel, dice, planes, height, width, channels, dense=False):
    size, stride = geometry(kernel)
    across = walk(width, size, stride, channels, channels, dice)
    if dense:
        across |= {"input_stride": channels, "output_stride": channels}
    runs = width * across["input_stride"], across["outputs"] * across["output_stride"]
    down = walk(height, size, stride, *runs, dice)
    return fold_planes(kernel, dice, planes, down, across, channels, (size, size), stride)


def fold_planes(kernel, dice, planes, down, across, channels, sizes, stride):
    height, width = down["inputs"], across["inputs"]
    planes = loop(planes, height * down["input_stride"], down["outputs"] * down["output_stride"], dice)
    i, j, plane, y, x, channel = grid(*sizes, planes["count"], down["outputs"], across["outputs"], channels)
    row, column = y * stride - down["before"] + i, x * stride - across["before"] + j
    last = (planes["count"] - 1) * planes["input"] + (height - 1) * down["input_stride"]
    return Fold(
        kernel,
        dice,
        {"slide": {"planes": planes, "down": down, "across": across, "channels": channels}},
        taps=plane * planes["input"] + row * down["input_stride"] + column * across["input_stride"] + channel,
        present=np.logical_and((row >= 0) & (row < height), (column >= 0) & (column < width)),
        positions=plane * planes["output"]
        + y * down["output_stride"]
        + x * across["output_stride"]
        + channel,
        tap_axes=2,
        reach=(0, last + (width - 1) * across["input_stride"] + channels - 1),
    )
