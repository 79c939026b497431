"""Arrays and loops as the planner sees them. Offsets and strides count elements."""

import math
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from .._windows import Windows

# As in csrc/plan.h.
INPUT, EXTRA_INPUT, OUTPUT, EXTRA_OUTPUT, SCRATCH, NO_BUFFER = range(6)

Loop = tuple[int, int, int, int]  # struct simdpool_loop: count, input, output, extra
ONCE: Loop = (1, 0, 0, 0)
_OUTPUT_STEP = itemgetter(2)


class View(NamedTuple):
    """One tile's part of an array. Scratch has no place and no type until a pass writes it."""

    buffer: int
    strides: Sequence[int]
    kind: str = ""  # the element type, as kernels name it
    itemsize: int = 0
    base: int = 0  # bytes into the buffer
    offset: int = 0  # from there to the first element
    size: int = 0  # elements that scratch needs, from `base`
    cells: int = 1  # how many of the input's cells each element may be the sum of


def dense_strides(shape: Sequence[int]) -> list[int]:
    strides, step = [], 1
    for length in reversed(shape):
        strides.append(step)
        step *= length
    return strides[::-1]


def scratch(shape: Sequence[int]) -> View:
    return View(SCRATCH, dense_strides(shape), size=math.prod(shape))


def scratch_for(windows: Sequence[Windows]) -> View:
    return scratch([along.outputs for along in windows])


class Axis(NamedTuple):
    windows: Windows
    input_stride: int
    output_stride: int
    weight: int = 0  # of a cell or a tap in an index


def merged(loops: Iterable[Loop]) -> list[Loop]:
    """As few loops as do the same, outermost in the output first."""
    result: list[Loop] = []
    for loop in sorted(loops, key=_OUTPUT_STEP, reverse=True):
        count, source, target, extra = loop
        if count == 1:
            continue
        if result and result[-1][1:] == (source * count, target * count, extra * count):
            loop = (result.pop()[0] * count, source, target, extra)
        result.append(loop)
    return result


def with_run(loops: Iterable[Loop], channels: int = 1, extra_step: int = 0) -> tuple[list[Loop], int]:
    """Merges the loops, and lets a run of `channels` swallow the one that continues it."""
    result = merged(loops)
    if result and result[-1][1:] == (channels, channels, channels * extra_step):
        channels *= result.pop()[0]
    return result, channels
