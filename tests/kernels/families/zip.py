"""Gradients of K x K windows at stride 2, for one channel."""

import functools

from . import fan


def shapes(kernel, dice):
    lanes = kernel.width
    for width in (*dice.runs(lanes), *(dice.between(1, 2 * lanes) for _ in range(4))):
        yield {"planes": dice.between(1, 4), "height": dice.between(1, 9), "width": width}
    # Rows go 64 vectors at a time, and small planes in groups of 16 KiB.
    yield {"planes": 1, "height": 3, "width": 64 * lanes + dice.between(1, 3 * lanes)}
    yield {"planes": 12, "height": 30, "width": 50}
    # Where every cell lies in a window, sums need no masks.
    for windows in (lanes - 1, lanes, lanes + 1, 2 * lanes, 3 * lanes - 1):
        width = 2 * windows + dice.between(0, 1)
        yield {"planes": 2, "height": dice.between(2, 7), "width": width, "is_plain": True}
    for flaw in fan.flaws(kernel) * 2:
        yield {"planes": 2, "height": 8, "width": 3 * lanes, "flaw": flaw}


def regular(kernel, rows, count, run):
    return {"planes": rows, "height": 2 * count + 2, "width": run}


build = functools.partial(fan.build, channels=1)
