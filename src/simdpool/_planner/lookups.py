"""The tables of the gather kernels: which input lane each output lane takes, tap by tap."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._windows import Sliding, Windows
from .memory import ONCE, Loop

_FEWEST_REPEATS = 8  # that are worth kernel calls of their own


class Row(NamedTuple):
    """The windows along a row, and perhaps the rows after it that share its vector."""

    windows: Windows
    channels: int
    copies: int = 1
    copy_stride: int = 0  # elements of the input
    apart: int = 0  # from the first input vector to the second, if it does not follow at once

    @property
    def inputs(self) -> int:
        return (self.copies - 1) * self.copy_stride + self.windows.inputs * self.channels

    @property
    def outputs(self) -> int:
        return self.copies * self.windows.outputs * self.channels


class Stretch(NamedTuple):
    """Part of a row: one block that repeats, which kernels are quickest at, or any blocks once."""

    blocks: NDArray[np.int32]
    target: int
    read: int
    written: int
    repeats: Loop = ONCE


class Lookups(NamedTuple):
    blocks: NDArray[np.int32]  # struct simdpool_block
    stretches: list[Stretch]  # the same, without indices
    tables: NDArray[Any]
    lookups: int  # in each block
    folds_halves: bool


def pixels_per_block(windows: Windows, channels: int, lanes: int) -> int:
    """The most windows whose outputs fit one vector and whose inputs fit two."""
    low, high = 0, min(lanes // channels, windows.outputs)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if windows.reach(middle) * channels <= 2 * lanes else (low, middle - 1)
    return low


@functools.lru_cache(maxsize=32)  # the tiles of a plan often have the same rows
def lookups(
    row: Row,
    lanes: int,
    lane_bytes: int,
    lookup_bytes: int,
    repeats: bool,
    numbering: tuple[int, bool] | None = None,
) -> Lookups:
    """`repeats` says that a short window may take a tap again. `numbering` is (weight, relative)."""
    windows, channels = row.windows, row.channels
    starts, counts = windows.table()
    per_block = pixels_per_block(windows, channels, lanes)
    block_count = -(-windows.outputs // per_block)
    members = np.minimum(np.arange(block_count * per_block), windows.outputs - 1).reshape(
        block_count, per_block
    )
    starts, counts = starts[members], counts[members]
    origins = np.where(counts > 0, starts, windows.inputs - 1).min(axis=1)
    starts = np.maximum(starts - origins[:, None], 0)
    relative = numbering is not None and numbering[1]
    first_indices = windows.skipped()[members] if relative and isinstance(windows, Sliding) else starts

    # A block shares the tables of the one before if its windows lie alike.
    shapes = np.concatenate([starts, counts, first_indices], axis=1)
    is_new = np.ones(block_count, bool)
    is_new[1:] = (shapes[1:] != shapes[:-1]).any(axis=1)

    # From here on the axes are: distinct block, lookup, lane.
    # If the outputs leave the upper half of a vector idle, it takes every other tap.
    outputs = row.copies * per_block * channels
    parts = 2 if 2 * outputs <= lanes and windows.taps > 2 and not numbering else 1
    part, lane = np.divmod(np.arange(lanes), lanes // parts)
    lane = np.minimum(lane, outputs - 1)
    copy, lane = np.divmod(lane, per_block * channels)
    pixel, channel = np.divmod(lane, channels)
    starts, counts, first_indices = shapes[is_new].reshape(-1, 3, 1, per_block)[..., pixel].swapaxes(0, 1)
    wanted = np.arange(0, max(windows.taps, 1), parts)[:, None] + part
    taps = np.minimum(wanted, np.maximum(counts - 1, 0))
    sources = (starts + taps * windows.step) * channels + (channel + copy * row.copy_stride)

    if row.apart:
        sources += (copy * row.copy_stride >= row.apart) * (lanes - row.apart)
    if (pieces := lane_bytes // lookup_bytes) > 1:
        sources = sources[..., None] * pieces + np.arange(pieces)
    tables = sources.astype(f"i{lookup_bytes}", order="C").reshape(*taps.shape, pieces)
    if not repeats:
        tables[wanted >= counts] = -1
    tables = tables.reshape(len(taps), len(wanted), -1).view(np.uint8)

    blocks = np.zeros((block_count, 4), np.int32)
    if numbering:
        indices = (first_indices + taps * (1 if relative else windows.step)) * numbering[0]
        tables = np.concatenate([tables, indices.astype(f"i{lane_bytes}", order="C").view(np.uint8)], axis=2)
        blocks[:, 3] = 0 if relative else origins * numbering[0]
    blocks[:, 0] = origins * channels
    blocks[:, 1] = members[:, 0] * channels
    blocks[:, 2] = (is_new.cumsum() - 1) * (tables[0].nbytes // (lanes * lane_bytes))
    return Lookups(blocks, _stretches(row, blocks), _aligned(tables), len(wanted), parts == 2)


def _stretches(row: Row, blocks: NDArray[np.int32]) -> list[Stretch]:
    """Takes out the evenly spaced blocks around the middle one that share its tables."""
    if len(blocks) <= _FEWEST_REPEATS:
        return [Stretch(blocks, 0, row.inputs, row.outputs)]
    middle = len(blocks) // 2
    step = blocks[middle + 1, :3] - blocks[middle, :3]
    [breaks] = (np.diff(blocks[:, :3], axis=0) != step).any(axis=1).nonzero()
    first = int(breaks[breaks < middle].max(initial=-1)) + 1
    stop = int(breaks[breaks > middle].min(initial=len(blocks) - 1)) + 1
    source_step, target_step, table_step = step.tolist()
    stop = min(stop, row.outputs // target_step)  # the last block may be short
    if table_step or source_step < 0 or stop - first < _FEWEST_REPEATS:
        return [Stretch(blocks, 0, row.inputs, row.outputs)]

    stretches = []
    for start, end in ((0, first), (first, stop), (stop, len(blocks))):
        if start < end:
            target = start * target_step
            if start == first:
                part, repeats = blocks[first : first + 1], (stop - first, source_step, target_step, 0)
                read, written = row.inputs - (stop - first - 1) * source_step, target_step
            else:
                part, repeats = blocks[start:end], ONCE
                read, written = row.inputs, min(end * target_step, row.outputs) - target
            shifted = part - np.array([0, target, 0, 0], np.int32)
            stretches.append(Stretch(shifted, target, read, written, repeats))
    return stretches


def _aligned(table: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A copy in which no vector straddles two cache lines."""
    room = np.empty(table.size + 63, np.uint8)
    start = -room.ctypes.data % 64
    room[start : start + table.size] = table.ravel()
    return room[start : start + table.size]
