"""Whole plans, cached. Strides count elements, and `order` lists the axes from the slowest in memory."""

import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Literal

from .._arrays import dense_strides_in
from .._dtypes import DTYPES, KINDS, DType, gradient_dtype
from .._isa import Settings, kernels
from .._problem import Problem, Reduction
from .._windows import Sliding, unpooled
from .arithmetic import Sum, params
from .finish import finish
from .limits import may_take_one_pass
from .memory import EXTRA_INPUT, EXTRA_OUTPUT, INPUT, OUTPUT, Axis, View, scratch, scratch_for
from .program import NeedsScratchError, Plan, Program
from .strategies import reduce
from .tiles import TILE_BYTES, borders_are_cheap, regions, simplified, streaming_shape, tile_shape
from .values import add_values, reads_twice

_cached = functools.lru_cache(maxsize=256)
_CELLS_TO_A_TALLY = 20  # that take as long to zero in float32 and to round as one input takes to tally


def _span(shape: Sequence[int], strides: Sequence[int]) -> int:
    return sum([(n - 1) * stride for n, stride in zip(shape, strides)]) + 1


@_cached
def pooling(
    settings: Settings,
    problem: Problem,
    order: tuple[int, ...],
    input_strides: tuple[int, ...],
    output_strides: tuple[int, ...],
    index_bytes: int = 0,
    relative: bool = False,
) -> Plan:
    """With `index_bytes` the plan also writes indices, which have the output's strides."""
    reduction, dtype, output_dtype = problem.reduction, problem.reduction.dtype, problem.output_dtype
    weights = problem.index_weights(relative) if index_bytes else [0] * len(order)
    axes = simplified(
        [Axis(problem.windows[a], input_strides[a], output_strides[a], weights[a]) for a in order],
        settings.isa,
    )
    inputs, outputs = _span(problem.shape, input_strides), _span(problem.output_shape, output_strides)
    itemsizes = (dtype.itemsize, 1, output_dtype.itemsize, index_bytes or 1)
    sizes = (inputs, 0, outputs, outputs if index_bytes else 0)

    source = View(INPUT, [axis.input_stride for axis in axes], KINDS[dtype], dtype.itemsize)
    target = View(OUTPUT, [axis.output_stride for axis in axes], KINDS[output_dtype], output_dtype.itemsize)
    if index_bytes:
        # Most programs want no indices, and these take a tenth of the package's time to import.
        from .index_passes import Numbering
        from .indices import add_indices

        numbering = Numbering(
            [axis.weight for axis in axes], relative, math.prod(problem.index_shape(relative)) > 2**31
        )
        indices = View(EXTRA_OUTPUT, target.strides, "", index_bytes)
        axes = [axis._replace(weight=0) for axis in axes] if relative else axes

    windows = [axis.windows for axis in axes]
    # A kernel can divide as it stores only if all its windows have one divisor.
    counts_cells = reduction.name == "mean" and not (reduction.divisor or reduction.ignore_nan)
    is_uneven = not reduction.count_include_pad or any(
        [isinstance(w, Sliding) and w.overhangs for w in windows]
    )
    parts_borders = counts_cells and is_uneven and borders_are_cheap(windows)

    def plan(tile: Sequence[int], streams: bool) -> Plan:
        program = Program(settings, sizes, itemsizes, streams)
        for region in regions(axes, tile, parts_borders):
            if index_bytes:
                add_indices(program, reduction, numbering, source, region.windows, target, indices)
            else:
                add_values(program, reduction, source, region.windows, target)
            first_index = 0 if relative or not index_bytes else problem.first_index + region.first_index
            program.close_region(region.source, region.target, first_index, region.loops)
        return program.finish()

    scratch_itemsize = dtype.itemsize if reduction.selects else max(dtype.itemsize, 4)
    cached = tile_shape(windows, scratch_itemsize, settings.tile_bytes, reads_twice=reads_twice(reduction))
    may_stream = not settings.tile_bytes and may_take_one_pass(windows)
    if may_stream and (long := streaming_shape(windows, dtype.itemsize)) != cached:
        with contextlib.suppress(NeedsScratchError):
            return plan(long, streams=True)
    return plan(cached, streams=False)


@_cached
def dividing(settings: Settings, problem: Problem, order: tuple[int, ...]) -> Plan:
    """From dense values, one for each window of a mean, to their quotients in float32 or wider."""
    dtype, strides = problem.reduction.dtype, dense_strides_in(order, problem.output_shape)
    wide, size = gradient_dtype(dtype), math.prod(problem.output_shape)
    program = Program(settings, (size, 0, size, 0), (dtype.itemsize, 1, wide.itemsize, 1))
    axes = simplified([Axis(problem.windows[a], 0, strides[a]) for a in order], settings.isa)
    source = View(INPUT, [axis.output_stride for axis in axes], KINDS[dtype], dtype.itemsize)
    target = View(OUTPUT, source.strides, KINDS[wide], wide.itemsize)
    tile = tile_shape([unpooled(axis.windows.outputs) for axis in axes], wide.itemsize, settings.tile_bytes)
    for region in regions(axes, tile):
        sums, same = source, [unpooled(along.outputs) for along in region.windows]
        if wide != dtype:
            sums = reduce(program, Sum(Reduction("sum", dtype), ()), source, same, scratch_for(same))
        finish(program, Sum(problem.reduction._replace(clamp=None), region.windows), sums, same, target)
        loops = [(count, step, step, 0) for count, _, step, _ in region.loops]
        program.close_region(region.target, region.target, 0, loops)
    return program.finish()


@_cached
def scattering(
    settings: Settings,
    dtype: DType,
    index_bytes: int,
    operation: Literal["add", "put", "claim"],
    planes: int,
    pixels: int,
    cells: int,
    channels: int,
) -> Plan:
    """From dense planes x pixels x channels values and indices to dense planes x cells x channels."""
    inputs, outputs, kind = pixels * channels, cells * channels, KINDS[dtype]
    itemsizes = (dtype.itemsize, index_bytes, dtype.itemsize, 1)
    program = Program(settings, (planes * inputs, planes * inputs, planes * outputs, 0), itemsizes)
    reducer = f"{kind}_add" if operation == "add" else f"u{8 * dtype.itemsize}_{operation}"
    # Half floats add up in float32: only where they meet if inputs are few, else in every cell.
    adds_halves = operation == "add" and dtype.itemsize == 2
    tallies = adds_halves and pixels < cells / _CELLS_TO_A_TALLY
    if widens := adds_halves and not tallies:
        reducer = "f32_add"
    elif tallies:
        reducer = f"{kind}_tally"
    [kernel] = kernels(settings.isa, reducer, "scatter", f"s{8 * index_bytes}")

    axis = Axis(unpooled(planes), inputs, outputs)
    count = min(max((settings.tile_bytes or TILE_BYTES) // (4 * max(inputs, outputs)), 1), planes)
    for region in regions([axis], [count]):
        loop = (region.windows[0].outputs, inputs, outputs, 0)
        source, target = View(INPUT, [1], kind, dtype.itemsize), View(OUTPUT, [1], kind, dtype.itemsize)
        sums = target
        if widens:
            arithmetic, run = Sum(Reduction("sum", dtype), ()), loop[0] * inputs
            source = reduce(program, arithmetic, source, [unpooled(run)], scratch([run]))
            sums = program.place(scratch([loop[0] * outputs]), "f32", 4)
        indices = View(EXTRA_INPUT, [1], "", index_bytes)
        arguments, unused = (loop, pixels, cells, channels), params(DTYPES["u8"])
        program.add(
            kernel,
            unused,
            "scatter",
            arguments,
            [loop],
            1,
            (source, 0, 0, inputs),
            (sums, 0, outputs),
            indices,
            workspace=program.place(scratch([inputs]), "", 16) if tallies else None,
        )
        if widens:
            finish(program, arithmetic, sums, [unpooled(sums.size)], target)
        program.close_region(region.source, region.target, 0, region.loops)
    return program.finish()
