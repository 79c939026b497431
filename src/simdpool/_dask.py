"""Pooling a Dask array lazily: one task per output chunk, fed only the cells that its windows cover."""

import bisect
import collections
import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from dask.array.core import Array
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from numpy.typing import DTypeLike, NDArray

import simdpool

from . import _execute
from ._problem import Problem
from ._windows import Sliding

Block = NDArray[Any]
Region = tuple[slice, ...]


class _Piece(NamedTuple):
    """Along one axis, what one input chunk gives to one task."""

    chunk: int
    taken: slice  # Within that chunk.
    placed: slice  # Within the task's block.
    is_most_of_chunk: bool


class _Span(NamedTuple):
    """Along one axis, a task's outputs and where its inputs are."""

    outputs: range
    pieces: list[_Piece]


def pool(op: Any, x: Array, out: object) -> Array:
    problem = _lazy_problem(op, x, out)
    return _map_windows(_execute.forward, problem, x, type(op).__name__)


def with_indices(op: Any, x: Array, dtype: DTypeLike, relative: bool, out: object) -> tuple[Array, Array]:
    problem = _lazy_problem(op, x, out)
    problem.check_index_dtype(np.dtype(dtype), relative)
    execute = functools.partial(_execute.with_indices, dtype=dtype, relative=relative)
    pairs = _map_windows(execute, problem, x, f"{type(op).__name__}-with-indices")
    return (
        pairs.map_blocks(operator.itemgetter(0), meta=_meta(x, problem.output_dtype)),
        pairs.map_blocks(operator.itemgetter(1), meta=_meta(x, dtype)),
    )


def _lazy_problem(op: Any, x: Array, out: object) -> Problem:
    if out is not None:
        raise TypeError(
            "out= cannot be filled lazily from a Dask array; leave it out, then use result.store(out)"
        )
    if any(map(math.isnan, x.shape)):
        raise ValueError(
            f"x has unknown chunk sizes (shape {x.shape}), so its windows cannot be placed lazily; "
            "call x.compute_chunk_sizes() first"
        )
    if isinstance(x._meta, np.ma.MaskedArray):
        raise TypeError(
            "x has masked chunks; fill them with dask.array.ma.filled(x, np.nan) and pass ignore_nan=True"
        )
    if not isinstance(x._meta, np.ndarray):
        raise TypeError(
            f"x has chunks of type {type(x._meta).__name__}; turn them into NumPy arrays with x.map_blocks"
        )
    problem: Problem = op._problem(x.shape, x.dtype)
    return problem


def _map_windows(
    execute: Callable[[Problem, Block], object], problem: Problem, x: Array, label: str
) -> Array:
    """`dask.array.map_overlap` will not do: it rechunks, and its halos know nothing of strides."""
    name = f"{label}-{tokenize(execute, problem, x)}"
    spans = [list(_spans(problem, axis, chunks)) for axis, chunks in enumerate(x.chunks)]
    tasks: dict[Any, Task] = {}
    halos: dict[tuple[int, ...], list[Region]] = collections.defaultdict(list)

    def source(pieces: tuple[_Piece, ...]) -> Task:
        """A chunk's halos are cut by one task, so that they travel between workers without the chunk."""
        chunk, region = tuple(piece.chunk for piece in pieces), tuple(piece.taken for piece in pieces)
        if all(piece.is_most_of_chunk for piece in pieces):
            return Task(None, operator.getitem, TaskRef((x.name, *chunk)), region)
        halos[chunk].append(region)
        return Task(None, operator.getitem, TaskRef((f"halos-{name}", *chunk)), len(halos[chunk]) - 1)

    for position in itertools.product(*(range(len(axis)) for axis in spans)):
        corner = [axis[index] for axis, index in zip(spans, position, strict=True)]
        parts = list(itertools.product(*(span.pieces for span in corner)))
        outputs = tuple(span.outputs for span in corner)
        places = tuple(tuple(piece.placed for piece in part) for part in parts)
        key = (name, *position)
        tasks[key] = Task(key, _pool_block, execute, problem, outputs, places, *map(source, parts))
    for chunk, regions in halos.items():
        key = (f"halos-{name}", *chunk)
        tasks[key] = Task(key, _copies_of, TaskRef((x.name, *chunk)), regions)

    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[x])
    chunks = tuple(tuple(len(span.outputs) for span in axis) for axis in spans)
    return Array(graph, name, chunks, meta=_meta(x, problem.output_dtype))  # type: ignore[no-untyped-call]


def _spans(problem: Problem, axis: int, chunks: tuple[int, ...]) -> Iterator[_Span]:
    """Each output goes with the chunk where its window would start if there were no padding.

    So chunks that are a multiple of the stride pool to chunks of one size, as Zarr needs them.
    """
    outputs = range(problem.output_shape[axis])
    if not outputs:
        yield _Span(outputs, [_Piece(0, slice(0, 0), slice(0, 0), False)])
        return

    edges = list(itertools.accumulate(chunks, initial=0))
    along = problem.windows[axis]
    stride = along.stride if isinstance(along, Sliding) else Fraction(along.inputs, along.outputs)
    cuts = {min(-(-edge // stride), along.outputs) for edge in edges[:-1]}
    for first, stop in itertools.pairwise(sorted({*cuts, along.outputs})):
        cells, _ = problem.cut(axis, first, stop)
        yield _Span(outputs[first:stop], list(_pieces(cells, edges)))


def _pieces(cells: slice, edges: list[int]) -> Iterator[_Piece]:
    """Always at least one, which is empty for windows of only padding."""
    first = min(bisect.bisect_right(edges, cells.start), len(edges) - 1) - 1
    last = max(first, bisect.bisect_left(edges, cells.stop) - 1)
    for chunk in range(first, last + 1):
        start, stop = max(cells.start, edges[chunk]), min(cells.stop, edges[chunk + 1])
        taken = slice(start - edges[chunk], stop - edges[chunk])
        placed = slice(start - cells.start, stop - cells.start)
        yield _Piece(chunk, taken, placed, 2 * (stop - start) > edges[chunk + 1] - edges[chunk])


def _meta(x: Array, dtype: DTypeLike) -> Block:
    return np.empty((0,) * x.ndim, dtype)


def _copies_of(chunk: Block, regions: list[Region]) -> list[Block]:
    return [chunk[region].copy(order="K") for region in regions]  # Views would keep the chunk in memory.


def _pool_block(
    execute: Callable[[Problem, Block], object],
    problem: Problem,
    outputs: tuple[range, ...],
    places: tuple[Region, ...],
    *parts: Block,
) -> object:
    for axis, span in enumerate(outputs):
        if len(span) != problem.output_shape[axis] or axis in problem.axes:
            _, problem = problem.cut(axis, span.start, span.stop)
    block = parts[0]
    if len(parts) > 1:
        block = np.empty_like(block, shape=[place.stop for place in places[-1]])
        for place, part in zip(places, parts, strict=True):
            block[place] = part
    with simdpool.use_threads(1):  # Dask already runs a task on every core.
        return execute(problem, block)
