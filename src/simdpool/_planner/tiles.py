"""Cuts a problem into tiles that fit a cache, and groups the tiles that differ only in where they lie."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._isa import kernels
from .._windows import Sliding, Spread, Windows, adaptive, unpooled
from .memory import Axis, Loop

TILE_BYTES = 32 * 1024  # of a tile after its first pass: scratch that stays in the first-level cache
_SHORTEST_RUN_BYTES = 256
_SHORTEST_STREAM_BYTES = 4096  # the same where reading the input is nearly all the work
_AMPLE_INPUT_BYTES = 2**19
_FEW_TAPS = 64
_LONGEST_ROW_BYTES = 2**20
_MOST_IRREGULAR_TILES = 16  # along an axis whose tiles each need planning
_MOST_SHARES_TRIED = 32
_FEWEST_TILES = 8  # that a problem keeps for threads to share, where tiles could grow


def simplified(axes: Sequence[Axis], isa: str) -> list[Axis]:
    """Joins neighbours in memory that are both left alone, or both pooled whole."""
    lanes = kernels(isa, "f32_sum", "spans")[-1].lanes
    result: list[Axis] = []
    axes = [axis for axis in axes if axis.windows.pools or axis.windows.inputs != 1]
    for position, axis in enumerate(axes):
        inner = axis.windows
        if result and _continues(result[-1], axis):
            outer = result[-1].windows
            if not outer.pools and not inner.pools:
                result[-1] = axis._replace(windows=unpooled(outer.inputs * inner.inputs))
                continue
            # Pooling the outer axis first makes long runs, which fill vectors and stream well.
            later = axes[position + 1 :]
            channels = math.prod(
                [other.windows.inputs for other in later if not all(map(_pools_whole, later))]
            )
            sizes = outer.inputs * inner.inputs, outer.outputs * inner.outputs
            are_whole = _pools_whole(result[-1]) and _pools_whole(axis)
            needs_longer_runs = 1 < channels < (16 if sizes[0] <= _FEW_TAPS else 8 * lanes)
            if are_whole and 1 in sizes and not needs_longer_runs:
                result[-1] = axis._replace(windows=adaptive(*sizes))
                continue
        result.append(axis)
    return result


def _pools_whole(axis: Axis) -> bool:
    return axis.windows.pools and axis.windows.is_whole


def _continues(outer: Axis, inner: Axis) -> bool:
    w = inner.windows
    return outer[1:] == (
        inner.input_stride * w.inputs,
        inner.output_stride * w.outputs,
        inner.weight * w.inputs,
    )


def tile_shape(
    windows: Sequence[Windows],
    itemsize: int,
    tile_bytes: int | None,
    usual_bytes: int = TILE_BYTES,
    reads_twice: bool = False,
) -> list[int]:
    """The outputs of a tile along each axis. Outer axes are cut first, which keeps the runs long."""
    budget = max((tile_bytes or usual_bytes) // itemsize, 1)
    shape = [along.outputs for along in windows]
    pooled = [position for position, along in enumerate(windows) if along.pools]
    # What each axis multiplies the scratch by.
    spans = [float(max(along.inputs, along.outputs)) for along in windows]
    for position in pooled[:1]:
        if len(pooled) > 1 or not _overlap(windows[position]):
            spans[position] = max(windows[position].outputs, windows[position].inputs / 4)
        if len(pooled) > 1 and windows[position].outputs >= 4 * windows[position].inputs:
            spans[position] /= 4  # an axis that grows goes last
    shrinks = any([windows[position].inputs >= 8 * windows[position].outputs for position in pooled[:1]])
    shortest_run = _SHORTEST_STREAM_BYTES if shrinks else _SHORTEST_RUN_BYTES

    for position, along in enumerate(windows):
        size = math.prod(spans)
        if size <= 1.25 * budget:
            break
        least = 1
        if not tile_bytes:
            # The cells that two tiles share are read twice, and but for the first pass pooled twice.
            least = max(
                math.ceil(_overlap(along) * (2 if pooled[:1] == [position] and len(pooled) > 1 else 4)), 1
            )
            later = windows[position + 1 :]
            run = shortest_run // (itemsize * math.prod([w.outputs for w in later]))
            # Much input makes up for few outputs. If it is read twice, it must stay in the cache.
            ample = shortest_run if reads_twice else _AMPLE_INPUT_BYTES
            least = max(least, min(run, ample // (itemsize * math.prod([w.inputs for w in later]))))
        count = max(int(along.outputs * budget / size), least)
        first, stop, period, _ = along.pattern()
        if not along.pools and position == len(windows) - 1 and not tile_bytes:
            period = max(least, 1)
        if period <= max(4 * count, along.outputs // _MOST_IRREGULAR_TILES):
            irregular = along.outputs - (stop - first)
            count = max(count, irregular // _MOST_IRREGULAR_TILES)
            tiles = -(-along.outputs // count)
            count = -(-along.outputs // (tiles * period)) * period
        else:
            count = max(count, along.outputs // _MOST_IRREGULAR_TILES)
        if period == 1 and not tile_bytes and not _overlap(along):
            count = _even_share(along.outputs, count, least)
        shape[position] = min(count, along.outputs)
        spans[position] *= shape[position] / along.outputs
        if shape[position] > 1 or along.pools:
            budget = max(
                (tile_bytes or 8 * TILE_BYTES) // itemsize, 1
            )  # short runs cost more than a cache further out
    return shape


def _even_share(outputs: int, count: int, least: int) -> int:
    """`count`, or a little less if then no shorter tile is left over, which would need planning too."""
    for share in range(count, max(count * 2 // 3, count - _MOST_SHARES_TRIED, least - 1), -1):
        if outputs % share == 0:
            return share
    return count


def streaming_shape(windows: Sequence[Windows], itemsize: int) -> list[int]:
    """A tile for kernels that need no scratch. They are slow to start, so it is as large as threads allow.

    It takes whole rows along the outermost axis where it would part windows that overlap.
    """
    share = itemsize * math.prod([max(along.outputs, along.inputs / 2) for along in windows]) / _FEWEST_TILES
    cached = tile_shape(windows, itemsize, None, min(max(int(share), TILE_BYTES), 4 * TILE_BYTES))
    for position, along in enumerate(windows[:-1]):
        # A gradient's rows come in blocks, and one that two tiles share is made twice.
        overlap = 4 * (along.taps - 1) if isinstance(along, Spread) else _overlap(along)
        if cached[position] == along.outputs or not overlap:
            continue
        row = windows[position + 1 :]
        row_bytes = itemsize * math.prod([later.inputs for later in row])
        if row_bytes > _LONGEST_ROW_BYTES:
            continue
        pairs = max(math.ceil(2 * overlap), cached[position] // 2)  # such kernels take two rows at a time
        if 2 * pairs * row_bytes <= TILE_BYTES:
            pairs *= 4
        return [*cached[:position], min(2 * pairs, along.outputs), *[later.outputs for later in row]]
    return list(cached)


def _overlap(windows: Windows) -> float:
    """How many of a window's neighbours on one side share cells with it."""
    if isinstance(windows, Sliding) and windows.outputs > 1:
        return max(windows.reach(1) / windows.stride - 1, 0)
    return 0


class Region(NamedTuple):
    windows: tuple[Windows, ...]  # of its first tile
    source: int
    target: int
    first_index: int
    loops: list[Loop]


def regions(axes: Sequence[Axis], shape: Sequence[int], parts_borders: bool = False) -> Iterator[Region]:
    """With `parts_borders`, whole windows share no tile with those that the padding cuts short."""
    tiles = [
        _parted_tiles(*pair) if parts_borders else _alike_tiles(*pair)
        for pair in zip(axes, shape, strict=True)
    ]
    for parts in itertools.product(*tiles):
        windows, sources, targets, indices, loops = zip(*parts) if parts else ((),) * 5
        yield Region(
            windows, sum(sources), sum(targets), sum(indices), [loop for loop in loops if loop[0] > 1]
        )


type _Tiles = list[tuple[Windows, int, int, int, Loop]]  # along one axis; the fields are a region's


def borders_are_cheap(windows: Sequence[Windows]) -> bool:
    """Whether borders as tiles of their own would be thin, and have long runs or a small share of a row."""
    padded = [at for at, along in enumerate(windows) if isinstance(along, Sliding) and along.is_padded]
    for position in padded:
        along, run = windows[position], math.prod([later.outputs for later in windows[position + 1 :]])
        share = along.segment_count() / along.outputs
        if (along.segment_count() > 3 and share > 1 / 16) or (run < 16 and share > run / 128):
            return False
    return len(padded) <= 2  # each more would triple the planning


def _parted_tiles(axis: Axis, count: int) -> _Tiles:
    windows, source_stride, target_stride, _ = axis
    if not isinstance(windows, Sliding) or not windows.is_padded:
        return _alike_tiles(axis, count)
    first, stop, _, _ = windows.pattern()
    tiles = []
    for begin, end in itertools.pairwise(sorted({0, first, stop, windows.outputs})):
        start, part = windows.cut(begin, end)
        for tile, source, target, index, loop in _alike_tiles(
            axis._replace(windows=part), min(count, end - begin)
        ):
            tiles.append((tile, source + start * source_stride, target + begin * target_stride, index, loop))
    return tiles


def _alike_tiles(axis: Axis, count: int) -> _Tiles:
    windows, source_stride, target_stride, weight = axis
    if count == windows.outputs:
        start, whole = windows.cut(0, count) if windows.pools else (0, windows)
        return [(whole, start * source_stride, 0, start * weight, (1, 0, 0, 0))]
    first, stop, period, advance = windows.pattern()
    advance = advance * count // period
    parts, output = [], 0
    while output < windows.outputs:
        repeats = max((stop - output) // count, 1) if output >= first and count % period == 0 else 1
        length = count
        if output == 0 and isinstance(windows, Spread) and (lead := -windows.before % period):
            length, repeats = count + lead, 1  # later tiles then start where a window does
        start, part = windows.cut(output, min(output + length, windows.outputs))
        loop = (repeats, advance * source_stride, count * target_stride, advance * weight)
        parts.append((part, start * source_stride, output * target_stride, start * weight, loop))
        output += repeats * length
    return parts
