"""The steps that give one tile its maxima or minima and their indices.

Ties go to the first cell in row-major order, so the kernels' innermost taps run along the last pooled
axis, wherever that lies in memory. When the axes go one by one, later passes compare the indices.
"""

from collections.abc import Sequence

from .._problem import Reduction
from .._windows import Adaptive, Windows, unpooled
from .index_passes import IndexPass, Numbering
from .memory import View, scratch_for
from .passes import rereads, segment_count, tap_count
from .program import Program
from .values import add_clamp

MOST_STEPS = 64


def add_indices(
    program: Program,
    reduction: Reduction,
    numbering: Numbering,
    source: View,
    windows: Sequence[Windows],
    target: View,
    indices: View,
) -> None:
    weights = numbering.weights
    # An axis that is numbered counts as pooled, even if its windows are single cells.
    positions = [position for position, along in enumerate(windows) if along.pools or weights[position]]
    positions.sort(key=lambda position: (weights[position] > 0, -weights[position]))
    own_shapes = numbering.relative and any(isinstance(along, Adaptive) for along in windows)

    job = IndexPass(program, reduction, numbering, source, windows, target, positions)
    prior = None
    forced = program.settings.strategy
    # Axis by axis, a tap costs twice as much, and more at a stride, which skips some of the first pass.
    overlap = rereads(job.axes)
    factor = 2 if overlap > 8 else 3
    is_large = overlap > 3 and tap_count(job.axes) > factor * sum([axis.windows.taps for axis in job.axes])
    is_long = tap_count(job.axes[:-1]) > 256 or segment_count(job.axes[:-1]) > MOST_STEPS
    is_slow = is_large or is_long or (job.wastes_lanes() and forced not in ("gather", "spans"))
    if len(positions) > 1 and not own_shapes and (forced == "separable" or is_slow):
        program.strategies["separable"] = None
        windows = list(windows)
        # Passes have least to compare in the reverse of the indices' order. But gathers only serve a first
        # pass along the innermost axis, and the outermost has the longest runs.
        turns = positions[::-1]
        if 2 * job.channels <= job.lanes or job.wastes_lanes():
            turns = sorted(positions, reverse=not job.wastes_lanes())
        ascends = turns == positions[::-1]
        for position in turns[:-1]:
            alone = [w if other == position else unpooled(w.inputs) for other, w in enumerate(windows)]
            partial = program.place(scratch_for(alone), source.kind, source.itemsize)
            job = IndexPass(program, reduction, numbering, source, alone, partial, [position], ascends)
            found = program.place(scratch_for(alone), "", job.index_bytes)
            job.add(found, prior)
            source, prior, windows[position] = partial, found, unpooled(windows[position].outputs)
        job = IndexPass(program, reduction, numbering, source, windows, target, turns[-1:], ascends)
    job.add(indices, prior, own_shapes)
    add_clamp(program, reduction, windows, target)
