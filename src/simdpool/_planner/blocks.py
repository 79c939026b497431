"""Gradients of 2x2 and 3x3 windows at stride 2, which kernels write in blocks of 2 x 2 cells."""

import functools
from collections.abc import Sequence

from .._dtypes import DTYPES, KINDS, DType
from .._isa import Kernel, Settings, fitting, kernels
from .._windows import Spread, Windows, unpooled
from .arithmetic import params
from .memory import EXTRA_INPUT, INPUT, OUTPUT, Axis, View
from .passes import Cross, Pass, walk
from .program import Plan, Program, own
from .tiles import TILE_BYTES, regions

_MOST_ROUTED_CELLS = 2**29  # of a plane: kernels number them in 32 bits, with room for NO_CELL


def _choose(isa: str, reducer: str, windows: Sequence[Windows], channels: int) -> Kernel | None:
    """The kernel for these two axes, if there is one."""
    spreads = [w for w in windows if isinstance(w, Spread) and (w.stride, w.dilation) == (2, 1)]
    if not len(spreads) == len(windows) == 2 or (size := spreads[0].kernel) != spreads[1].kernel:
        return None
    if any([w.before < 0 for w in spreads]) or (channels == 1 and size == 2 and spreads[1].before % 2):
        return None
    if channels == 1:
        choices = kernels(isa, reducer, "zip", f"{size}s2")
        return fitting(choices, -(-spreads[1].outputs // 2)) if choices else None
    return next((k for k in reversed(kernels(isa, reducer, "fan", f"{size}s2")) if k.lanes <= channels), None)


def blocks(job: Pass) -> View | None:
    """Like a strategy, but only the gradient of a sum has such windows."""
    if job.arithmetic.idempotent or not job.fits or (job.channels == 1 and not job.has_dense_rows):
        return None
    windows = [axis.windows for axis in job.axes]
    if not (kernel := _choose(job.program.settings.isa, job.reducer, windows, job.channels)):
        return None
    target, loops = job.commit("blocks"), own(job.loops, 1)
    arguments = ((loops[-1], *map(walk, job.axes), job.channels),)
    job.add(kernel, "blocks", arguments, Cross(0, 0, loops, [0]), loops, 1, *job.reach(job.axes))
    return target


@functools.lru_cache(maxsize=256)
def routing(
    settings: Settings,
    dtype: DType,
    index_bytes: int,
    planes: int,
    windows: tuple[Windows, ...],
    channels: int,
) -> Plan | None:
    """A scatter of dense values whose indices each name a cell of their own window, or else it fails.

    `windows` are the transposed ones of the pooled axes.
    """
    reducer = f"{KINDS[dtype]}_route"
    if not (kernel := _choose(settings.isa, reducer, windows, channels)):
        return None
    down, across = windows
    if channels == 1 and across.taps > 1 and across.inputs < kernel.lanes:
        return None  # with idle lanes, windows that overlap go quicker through a scatter
    if channels == 1 and across.inputs <= 5:
        return None  # a vector for each row of windows would be mostly idle
    if across.taps > 1 and dtype.itemsize == 4 and not kernel.masked:
        # Here a scatter is nearly as quick, and has no blocks to spend on borders and on a last vector.
        made = (down.inputs + 1) * (across.inputs + 1) * kernel.cost(channels) * kernel.lanes
        if down.inputs * across.inputs * channels < 0.8 * made:
            return None
    if any([isinstance(w, Spread) and w.before > 1 for w in windows]):
        return None  # the first window's index would not be checked
    row_inputs, row_outputs = across.inputs * channels, across.outputs * channels
    inputs, outputs = down.inputs * row_inputs, down.outputs * row_outputs
    if down.outputs * across.outputs > _MOST_ROUTED_CELLS or row_outputs > _MOST_ROUTED_CELLS:
        return None
    sizes = (planes * inputs, planes * inputs, planes * outputs, 0)
    program = Program(settings, sizes, (dtype.itemsize, index_bytes, dtype.itemsize, 1))
    source, target = (View(buffer, [1], KINDS[dtype], dtype.itemsize) for buffer in (INPUT, OUTPUT))
    indices = View(EXTRA_INPUT, [1], "", index_bytes)

    # No scratch is needed, so tiles only have to be small enough to share out.
    budget = (settings.tile_bytes or 8 * TILE_BYTES) // dtype.itemsize
    # A block that two tiles share is made twice, and slowly.
    fewest_pairs = 1 if settings.tile_bytes else min(16, -(-planes * down.outputs // 8))
    rows = min(2 * max(budget // (2 * row_outputs), fewest_pairs), down.outputs)
    axes = [Axis(unpooled(planes), inputs, outputs), Axis(down, row_inputs, row_outputs)]
    for region in regions(axes, [min(max(budget // outputs, 1), planes), rows]):
        count, part = region.windows[0].outputs, region.windows[1]
        if not (kernel := _choose(settings.isa, reducer, (part, across), channels)):
            return None
        loop = (count, inputs, outputs, 0)
        walks = walk(Axis(part, row_inputs, row_outputs)), walk(Axis(across, channels, channels))
        arguments = ((loop, *walks, channels), across.outputs, index_bytes)
        reads, writes = (source, 0, 0, part.inputs * row_inputs), (target, 0, part.outputs * row_outputs)
        program.add(kernel, params(DTYPES["u8"]), "blocks", arguments, [loop], 1, reads, writes, indices)
        # A tile's first index follows from its place in the output's plane.
        loops = [(n, a, b, b % outputs // channels) for n, a, b, _ in region.loops]
        program.close_region(region.source, region.target, region.target % outputs // channels, loops)
    return program.finish(to_place=planes * inputs)
