"""The strategies that pool in one pass, one for each kernel family.

Each returns the view that it wrote, or None if it cannot do the job, or should not and is not `forced`.
"""

from __future__ import annotations

from .._isa import best_for
from .._windows import Sliding
from .lookups import Row, lookups, pixels_per_block
from .memory import SCRATCH, Axis, View, merged, scratch
from .passes import Cross, Pass, segment_count, tap_count
from .program import own

MOST_STEPS = 27  # for one pass; with more, axis by axis is cheaper
MOST_FORCED_STEPS = 1000


def _is_small(axes: list[Axis], most_taps: int, forced: bool) -> bool:
    if forced:
        return segment_count(axes) <= MOST_FORCED_STEPS and tap_count(axes) <= MOST_FORCED_STEPS
    return tap_count(axes) <= most_taps and segment_count(axes) <= MOST_STEPS


def _undilated(axis: Axis) -> Sliding | None:
    return axis.windows if isinstance(axis.windows, Sliding) and axis.windows.dilation == 1 else None


def taps(job: Pass, forced: bool) -> View | None:
    if not job.fits or not _is_small(job.axes, 9, forced):
        return None
    if job.axes and not forced:
        last = job.axes[-1].windows
        # At stride 1 a row is one run, but each of its borders is a run of one pixel.
        is_flat = job.has_dense_rows and last.pattern()[2:] == (1, 1)
        if job.is_narrow and not (
            is_flat and last.outputs * job.channels >= job.lanes * (16 * last.segment_count() - 15.5)
        ):
            return None
        if len(job.axes) == 1 and not job.arithmetic.idempotent and 4 < job.taps < 9 and not job.is_narrow:
            return None  # no unrolled kernel adds that many
    target = job.commit("taps")
    for cross in job.crosses(job.axes):
        job.add_taps(cross)
    return target


def unzip(job: Pass, forced: bool) -> View | None:
    if job.channels > 1 or not job.fits or not job.has_dense_rows or not (w := _undilated(job.axes[-1])):
        return None
    choices = job.kernels("unzip", f"{w.kernel}s{w.stride}")
    if not choices or w.before > w.kernel - w.stride or not _is_small(job.axes[:-1], 9, forced):
        return None
    inputs, outputs = w.inputs, w.outputs
    joins_rows = w.kernel == w.stride and merged(job.loops)[-1:] and job.loops[-1][1:3] == (inputs, outputs)
    if joins_rows and inputs == outputs * w.stride:
        rows = job.loops.pop()[0]
        inputs, outputs = inputs * rows, outputs * rows
    elif not forced and 4 * outputs <= job.lanes and job.kernels("gather"):
        return None

    target = job.commit("unzip")
    lead = w.kernel - w.stride - w.before
    for cross in job.crosses(job.axes[:-1]):
        unrolled = job.kernels("unzip", f"{len(cross.offsets)}x{w.kernel}s{w.stride}") or choices
        kernel = next((kernel for kernel in unrolled if kernel.lanes >= outputs), unrolled[-1])
        cross = cross._replace(source=cross.source + lead)
        job.add_rows(kernel, "unzip", (inputs - lead, outputs, lead), cross, inputs - lead, outputs)
    return target


def gather(job: Pass, forced: bool) -> View | None:
    choices = job.kernels("gather")
    if not choices or not job.fits or not job.has_dense_rows or not _is_small(job.axes[:-1], 4, forced):
        return None
    windows, lanes = job.axes[-1].windows, choices[-1].lanes
    per_block = pixels_per_block(windows, job.channels, lanes)
    if per_block == 0 or windows.inputs * job.channels >= 2**31:
        return None
    if not forced:
        if not job.is_narrow or per_block < min(2, windows.outputs):
            return None
        if windows.pattern()[2:] == (1, 1) and windows.outputs * job.channels > lanes and windows.taps > 2:
            return None  # shifted loads do as well as lookups, and doubling needs fewer
        rows_at_once = max(2 * lanes // windows.inputs, 1) if len(job.axes) == 1 else 1
        if job.channels == 1 and windows.taps > 3 * per_block * rows_at_once:
            return None  # collapse

    target = job.commit("gather")
    for cross in job.crosses(job.axes[:-1]):
        is_2x2 = len(cross.offsets) == windows.taps == 2
        kernel = job.kernels("gather", "2x2")[-1] if is_2x2 else choices[-1]
        entry = kernel.entry
        for row, part in _share_vectors(Row(windows, job.channels), cross, lanes):
            found = lookups(row, lanes, entry.lane_bytes, entry.lookup_bytes, job.arithmetic.idempotent)
            blocks = job.program.table("struct simdpool_block", found.blocks)
            rest = (row.outputs, len(blocks), blocks, found.lookups, job.program.table("char", found.tables))
            job.add_rows(kernel, "gather", rest, part, row.inputs, row.outputs)
    return target


def _share_vectors(row: Row, cross: Cross, lanes: int) -> list[tuple[Row, Cross]]:
    """Groups short rows, as many to a vector as fit."""
    *outer, (count, source_step, target_step, _) = own(merged(cross.loops), 1)
    copies = min(count, lanes // row.outputs, (2 * lanes - row.inputs) // max(source_step, 1) + 1)
    if copies < 2 or target_step != row.outputs:
        return [(row, cross)]
    groups, left_over = divmod(count, copies)
    loops = [*outer, (groups, copies * source_step, copies * target_step, 0)]
    parts = [(Row(row.windows, row.channels, copies, source_step), cross._replace(loops=loops))]
    if left_over:
        done = count - left_over
        rest = Cross(
            cross.source + done * source_step, cross.target + done * target_step, outer, cross.offsets
        )
        parts.append((Row(row.windows, row.channels, left_over, source_step), rest))
    return parts


def slide(job: Pass, forced: bool) -> View | None:
    if len(job.axes) != 2 or not job.fits:
        return None
    down, across = _undilated(job.axes[0]), _undilated(job.axes[1])
    if (
        not down
        or not across
        or down.kernel != across.kernel
        or down.kernel > job.arithmetic.capacity(job.source)
    ):
        return None
    if job.channels < job.lanes and across.stride == 1 and job.has_dense_rows:
        return _slide_down(job, down, across)
    choices = job.kernels("slide", f"{across.kernel}s{across.stride}")
    if not choices or not _is_small(job.axes[:1], 9, forced):
        return None
    if not forced and job.is_narrow and job.kernels("gather"):
        return None

    target = job.commit("slide")
    _, source_stride, target_stride, _ = job.axes[1]
    walk = (across.inputs, across.outputs, across.before, source_stride, target_stride)
    for cross in job.crosses(job.axes[:1]):
        missing = across.kernel - len(cross.offsets)
        if missing and not job.arithmetic.idempotent:
            for part in cross.along(job.axes[1], repeats=False):
                job.add_taps(part)
            continue
        loops = own(merged(cross.loops), 1)
        offsets = job.program.offsets("ptrdiff_t", cross.offsets + cross.offsets[:1] * missing)
        read = (across.inputs - 1) * source_stride + job.channels
        written = (across.outputs - 1) * target_stride + job.channels
        arguments = (loops[-1], walk, job.channels, offsets)
        job.add(best_for(choices, job.channels), "slide", arguments, cross, loops, 1, read, written)
    return target


def _slide_down(job: Pass, down: Sliding, across: Sliding) -> View | None:
    """A whole row is the run of channels, and the taps across it are the same run, shifted."""
    choices = job.kernels("slide", f"{down.kernel}s{down.stride}" + "m" * across.is_padded)
    if not choices:
        return None
    target = job.commit("slide")
    _, source_stride, target_stride, _ = job.axes[0]
    row, run = across.inputs * job.channels, across.outputs * job.channels
    shifts = [(tap - across.before) * job.channels for tap in range(across.kernel)]
    valid = job.program.offsets("ptrdiff_t", [edge for shift in shifts for edge in (-shift, row - shift)])
    loops = own(job.loops, 1)
    walk = (down.inputs, down.outputs, down.before, source_stride, target_stride)
    arguments = (loops[-1], walk, run, job.program.offsets("ptrdiff_t", shifts), valid)
    read, written = (down.inputs - 1) * source_stride + row, (down.outputs - 1) * target_stride + run
    kernel = next((kernel for kernel in choices if kernel.lanes >= run), choices[-1])
    job.add(kernel, "slide", arguments, Cross(0, 0, loops, [0]), loops, 1, read, written)
    return target


def scan(job: Pass, forced: bool) -> View | None:
    if len(job.axes) != 1 or not job.fits or not (w := _undilated(job.axes[0])) or w.stride != 1:
        return None
    choices = [kernel for kernel in job.kernels("scan") if kernel.lanes <= job.channels]
    if not choices or not (forced or (min(w.taps, 2 * w.outputs) >= 6 and not job.is_narrow)):
        return None
    target = job.commit("scan")
    w, kernel = w.trimmed(), choices[-1]
    _, source_stride, target_stride, _ = job.axes[0]
    vectors = 4 * min(w.kernel, w.outputs)
    workspace = job.program.place(scratch([vectors * kernel.lanes]), "", kernel.entry.lane_bytes)
    loops = own(job.loops, 1)
    arguments = (
        loops[-1],
        (w.inputs, w.outputs, w.before, source_stride, target_stride),
        w.kernel,
        job.channels,
    )
    read, written = (
        (w.inputs - 1) * source_stride + job.channels,
        (w.outputs - 1) * target_stride + job.channels,
    )
    job.add(kernel, "scan", arguments, Cross(0, 0, loops, [0]), loops, 1, read, written, workspace)
    return target


def collapse(job: Pass, forced: bool) -> View | None:
    if len(job.axes) != 1 or job.channels > 1 or not job.has_dense_rows or job.axes[0].windows.step > 1:
        return None
    choices = job.kernels("collapse")
    if not choices or not (forced or job.taps >= 4):
        return None
    kernel = next((kernel for kernel in choices if kernel.lanes >= job.taps), choices[-1])
    if job.taps > job.arithmetic.capacity(job.source, kernel.lanes):
        return _long(job, "collapse", job.taps)
    target = job.commit("collapse")
    job.add_spans(kernel)
    return target


def spans(job: Pass, forced: bool) -> View | None:
    """Takes any single axis."""
    if len(job.axes) != 1:
        return None
    if not job.fits:
        return _long(job, "spans", job.channels)
    target = job.commit("spans")
    job.add_spans(best_for(job.kernels("spans"), job.channels))
    return target


def _long(job: Pass, family: str, run: int) -> View | None:
    """Sums too long for their accumulators come out as float64, so only into scratch."""
    holds_integer_sums = job.source.kind == "f32" and not job.arithmetic.is_closed(job.source, job.taps)
    if job.target.buffer != SCRATCH or holds_integer_sums:  # even a few of those would be rounded
        return None
    target = job.commit(family, "f64")
    job.add_spans(best_for(job.kernels(family, "long"), run))
    return target
