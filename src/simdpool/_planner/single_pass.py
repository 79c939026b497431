"""The strategies that pool in one pass, one for each kernel family.

Each returns the view that it wrote, or None if it cannot do the job, or should not and is not `forced`.
"""

import math
from collections.abc import Sequence

from .._isa import best_for, fitting
from .._native import lib
from .._windows import Adaptive, Sliding, Windows, unpooled
from .arithmetic import Sum
from .lookups import Row, lookups, pixels_per_block
from .memory import SCRATCH, Axis, View, merged, scratch
from .passes import Cross, Pass, segment_count, tap_count, walk, window_table
from .program import own

MOST_STEPS = 27  # for one pass; with more, axis by axis is cheaper
MOST_FORCED_STEPS = 1000
MOST_RUNS = 9  # rows, or taps, that a pass reads at once, unless it adds whole windows
LONG_RUN = 8  # vectors of channels from which kernels align their loads, and fold four taps at a time
_MOST_ADDED = 1024  # taps in one pass over several axes, each of which needs a pointer
_RUNGS = 5
_SHORT_ROW = 1024  # bytes
_SMALL_PLANE = 768  # cells
_WIDEST_SLIDE = 2048  # bytes of a pixel that slide takes at once
_TALLEST_LADDER = 20  # rows; beyond that, a scan of its own has less to do


def may_take_one_pass(windows: Sequence[Windows]) -> bool:
    """False if it is plain, without planning, that no strategy here takes these windows."""
    return math.prod([along.taps for along in windows if along.pools][:-1]) <= MOST_RUNS


def _is_small(axes: list[Axis], most_taps: int, forced: bool) -> bool:
    if forced:
        return segment_count(axes) <= MOST_FORCED_STEPS and tap_count(axes) <= MOST_FORCED_STEPS
    return tap_count(axes) <= most_taps and segment_count(axes) <= MOST_STEPS


def _rereads(axes: Sequence[Axis]) -> float:
    """How many windows hold a cell, on average."""
    return math.prod([w.taps * w.outputs / w.inputs for w, *_ in axes])


def _has_few_rows(job: Pass, forced: bool) -> bool:
    """Whether a pass along the last axis can fold the other axes' rows as it goes."""
    outer = job.axes[:-1]
    is_short = job.axes[-1].windows.inputs * job.channels * job.source.itemsize <= _SHORT_ROW
    return _is_small(outer, 16 if is_short and len(outer) > 1 and _rereads(outer) <= 1 else MOST_RUNS, forced)


def _is_quicker_by_rows(job: Pass) -> bool:
    """Whether windows at stride 1 had better go axis by axis, where few channels make whole rows one run."""
    is_flat = len(job.axes) > 1 and job.has_dense_rows and job.axes[-1].windows.pattern()[2:] == (1, 1)
    return is_flat and job.channels < 2 * job.lanes and job.arithmetic.loads_cheaply(job.source, job.taps)


def _undilated(axis: Axis) -> Sliding | None:
    return axis.windows if isinstance(axis.windows, Sliding) and axis.windows.dilation == 1 else None


def _most_added(job: Pass, chains: int = 4) -> int:
    """The taps that one pass over runs of channels may take. Long runs deal them out to so many chains."""
    is_long = job.channels >= LONG_RUN * job.lanes > LONG_RUN
    return job.arithmetic.capacity(job.source, chains if is_long else 1)


def _adds_whole_windows(job: Pass) -> bool:
    """Whether a sum over several axes is quicker in one pass, though that reads shared cells again."""
    if job.arithmetic.idempotent or len(job.axes) < 2 or job.lanes == 1 or job.channels < 2 * job.lanes:
        return False
    reads = _rereads(job.axes)
    most_reads = 3 if job.source.itemsize == 1 else 2  # sums of bytes would have to widen for a second pass
    most_taps = min(_most_added(job, chains=16), _MOST_ADDED)
    return reads <= most_reads and job.taps <= most_taps and segment_count(job.axes) <= MOST_STEPS


def taps(job: Pass, forced: bool) -> View | None:
    if not (job.fits and _is_small(job.axes, MOST_RUNS, forced)) and not _adds_whole_windows(job):
        return None
    if job.axes and not forced:
        last = job.axes[-1].windows
        # At stride 1 a row is one run, but each of its borders is a run of one pixel.
        is_flat = job.has_dense_rows and last.pattern()[2:] == (1, 1)
        run = last.outputs * job.channels / job.lanes  # vectors
        if job.is_narrow and not (is_flat and run >= 16 * last.segment_count() - 15.5):
            return None
        if job.is_narrow and run < 1 and len(job.axes) > 1 and job.kernels("gather"):
            return None
        doubles = job.arithmetic.idempotent and job.source.itemsize < 4 and last.step == len(job.axes) == 1
        if job.taps > 4 and (_is_quicker_by_rows(job) or (doubles and job.is_narrow and run >= 64)):
            return None  # two short passes load less
        if not job.fills_a_vector and job.has_dense_rows and not is_flat:
            return None  # gather or spans, which load and store whole vectors all the same
        has_blocks = job.reducer == "f32_sum" and job.channels > 2 * job.lanes  # which take any number
        is_unrolled = job.arithmetic.idempotent or not 4 < job.taps < 9
        if len(job.axes) == 1 and not (is_unrolled or has_blocks or job.is_narrow):
            return None
    target = job.commit("taps")
    for cross in job.crosses(job.axes):
        job.add_taps(cross)
    return target


def unzip(job: Pass, forced: bool) -> View | None:
    if job.channels > 1 or not job.fits or not job.has_dense_rows or not (w := _undilated(job.axes[-1])):
        return None
    choices = job.kernels("unzip", f"{w.kernel}s{w.stride}")
    if not choices or w.before > w.kernel - w.stride or not _has_few_rows(job, forced):
        return None
    inputs, outputs = w.inputs, w.outputs
    joins_rows = w.kernel == w.stride and merged(job.loops)[-1:] and job.loops[-1][1:3] == (inputs, outputs)
    if joins_rows and inputs == outputs * w.stride:
        rows = job.loops.pop()[0]
        inputs, outputs = inputs * rows, outputs * rows
    elif not forced and 2 * outputs <= job.lanes and job.gathers_quickly(outputs):
        return None  # several rows to a vector

    target = job.commit("unzip")
    lead = w.kernel - w.stride - w.before
    for cross in job.crosses(job.axes[:-1]):
        if not cross.offsets:
            job.add_zeros(cross, outputs)
            continue
        unrolled = job.kernels("unzip", f"{len(cross.offsets)}x{w.kernel}s{w.stride}") or choices
        kernel = fitting(unrolled, outputs)
        cross = cross._replace(source=cross.source + lead)
        job.add_rows(kernel, "unzip", (inputs - lead, outputs, lead), cross, inputs - lead, outputs)
    return target


def fill(job: Pass) -> View | None:
    """Long streaks of one window. Not among the strategies to force, as few but gradients have them."""
    if len(job.axes) > 1 or job.channels > 1 or not job.fits or not job.has_dense_rows:
        return None
    w, choices = job.axes[0].windows, job.kernels("fill")
    if not choices or w.step > 1 or w.outputs < 4 * w.streak_count():
        return None
    if w.inputs > 1 and w.outputs * w.taps < 1.5 * job.lanes * w.streak_count():
        return None  # a streak costs more than a gather's lookup
    target, loops = job.commit("fill"), own(job.loops, 1)
    table = job.program.table("struct simdpool_window", window_table(*w.streaks()))
    arguments, start = (loops[-1], len(table), table, w.outputs), Cross(0, 0, loops, [0])
    job.add(fitting(choices, w.outputs), "fill", arguments, start, loops, 1, w.inputs, w.outputs)
    return target


def halve(job: Pass) -> View | None:
    """Plain means of 2 x 2 pixels in images of integers. Not among the strategies to force either."""
    arithmetic, choices = job.arithmetic, job.kernels("halve")
    if not choices or not 2 <= job.channels <= 4 or not square(job) or not job.has_dense_rows:
        return None
    if not all(
        [
            (w := _undilated(axis)) and w.kernel == w.stride == 2 and not (w.before or w.is_padded)
            for axis in job.axes
        ]
    ):
        return None
    assert isinstance(arithmetic, Sum)
    down, run = job.axes[0], job.axes[1].windows.outputs * job.channels
    if job.target.buffer == SCRATCH or arithmetic.divisors != 4 or arithmetic.reduction.clamp or run < 32:
        return None
    target, below = job.commit("halve"), down.input_stride
    loops = own(merged([*job.loops, (down.windows.outputs, 2 * below, down.output_stride, 0)]), 1)
    rows = Cross(0, 0, loops, [0, below])
    job.add(choices[-1], "halve", (loops[-1], below, job.channels, run), rows, loops, 1, 2 * run, run)
    return target


def gather(job: Pass, forced: bool) -> View | None:
    choices = job.kernels("gather")
    if not choices or not job.fits or not job.has_dense_rows:
        return None
    if not _has_few_rows(job, forced):
        return None
    windows, lanes = job.axes[-1].windows, choices[-1].lanes
    per_block = pixels_per_block(windows, job.channels, lanes)
    if per_block == 0 or windows.inputs * job.channels >= 2**31:
        return None
    if not forced:
        if not (job.is_narrow or not job.fills_a_vector) or per_block < min(
            1 + job.is_narrow, windows.outputs
        ):
            return None
        is_long_row = windows.outputs * job.channels > lanes
        is_long = windows.outputs * job.channels > (4 * lanes if 2 < windows.taps <= 5 else lanes)
        if windows.pattern()[2:] == (1, 1) and is_long and (windows.taps > 2 or job.taps > 4):
            return None  # shifted loads do as well as lookups, and doubling needs fewer
        if is_long_row and math.prod([w.outputs / w.inputs for w, *_ in job.axes[:-1]]) >= 2:
            return None  # spread each row once, and then copy it
        # A row is read for every window that holds it. Bytes would have to widen again in a second pass.
        rereads = _rereads(job.axes[:-1])
        widens = 1 < job.source.itemsize < choices[-1].entry.lane_bytes
        if (widens and rereads > 3) or (len(job.axes) > 2 and rereads > 5):
            return None
        is_slow = lanes <= 8 and not choices[-1].masked  # a lookup takes several steps, for few outputs
        if (
            is_slow
            and min(tap_count(job.axes[:-1]), windows.taps) >= 7
            and windows.inputs >= 16 * lanes
            and (widens or rereads > 1)
        ):
            return None
        rows_at_once = max(2 * lanes // windows.inputs, 1) if len(job.axes) == 1 else 1
        # Of a block, at most. Only where there are masks is a lookup one instruction.
        taps_per_output = 2 if choices[-1].masked or choices[-1].entry.lane_bytes < 4 else 1.25
        if len(job.axes) > 1 and (windows.outputs > 1 or 2 * windows.inputs <= lanes):
            taps_per_output = 4  # as collapse would take a pass more
        if job.channels == 1 and windows.taps > taps_per_output * per_block * rows_at_once:
            return None  # collapse

    target = job.commit("gather")
    for cross in job.crosses(job.axes[:-1]):
        if not cross.offsets:
            job.add_zeros(cross, windows.outputs * job.channels)
            continue
        kernel = (job.kernels("gather", f"{len(cross.offsets)}x{windows.taps}") or choices)[-1]
        entry = kernel.entry
        for row, part in _share_vectors(Row(windows, job.channels), cross, lanes):
            found = lookups(row, lanes, entry.lane_bytes, entry.lookup_bytes, job.arithmetic.idempotent)
            tables = job.program.table("char", found.tables)
            for blocks, skipped, read, written, repeats in found.stretches:
                table = job.program.table("struct simdpool_block", blocks)
                rest = (
                    written,
                    len(blocks),
                    table,
                    found.lookups,
                    tables,
                    row.apart or lanes,
                    found.folds_halves,
                )
                start = part._replace(target=part.target + skipped, loops=[*part.loops, repeats])
                job.add_rows(kernel, "gather", rest, start, read, written)
    return target


def _share_vectors(row: Row, cross: Cross, lanes: int) -> list[tuple[Row, Cross]]:
    """Groups short rows, as many to a vector as fit."""
    *outer, (count, source_step, target_step, _) = own(merged(cross.loops), 1)
    step = max(source_step, 1)
    side_by_side = (2 * lanes - row.inputs) // step + 1
    in_each_vector = (lanes - row.inputs) // step + 1
    copies = min(count, lanes // row.outputs, max(side_by_side, 2 * in_each_vector))
    apart = in_each_vector * step if copies > side_by_side else 0
    if copies < 2 or target_step != row.outputs:
        return [(row, cross)]
    groups, left_over = divmod(count, copies)
    loops = [*outer, (groups, copies * source_step, copies * target_step, 0)]
    parts = [(Row(row.windows, row.channels, copies, source_step, apart), cross._replace(loops=loops))]
    if left_over:
        done = count - left_over
        rest = Cross(
            cross.source + done * source_step, cross.target + done * target_step, outer, cross.offsets
        )
        parts.append((Row(row.windows, row.channels, left_over, source_step, apart), rest))
    return parts


def square(job: Pass) -> Sliding | None:
    """The windows across, if the job has two axes with the same kernel and stride."""
    if len(job.axes) != 2 or not (down := _undilated(job.axes[0])) or not (w := _undilated(job.axes[1])):
        return None
    is_square = (down.kernel, down.stride) == (w.kernel, w.stride)
    return w if is_square and w.kernel**2 <= job.arithmetic.capacity(job.source) else None


def bands(job: Pass, forced: bool) -> View | None:
    if not (w := square(job)) or (w.kernel, w.stride) != (3, 1) or job.channels > 1 or not job.has_dense_rows:
        return None
    down, choices = job.axes[0].windows, job.kernels("bands")
    assert isinstance(down, Sliding)
    if not choices or w.outputs < choices[-1].lanes or down.outputs < 4:
        return None
    if not forced and (
        choices[-1].lanes < job.lanes or w.outputs < (9 if job.source.itemsize > 1 else 16) * job.lanes
    ):
        return None  # descend, as each band is slow to start
    if any(
        [along.before not in (0, 1) or along.outputs - along.before >= along.inputs for along in (down, w)]
    ):
        return None
    if not job.arithmetic.idempotent and w.outputs + 2 > lib.SIMDPOOL_WIDEST_BAND:
        return None
    return job.add_planes("bands", choices[-1])


def descend(job: Pass, forced: bool) -> View | None:
    if not (w := square(job)) or not job.has_dense_rows or not job.is_narrow:
        return None
    choices = job.kernels("descend", f"{w.kernel}s{w.stride}")
    if not choices or (choices[-1].masked and (w.kernel - 1) * job.channels > choices[-1].lanes):
        return None
    kernel, run = fitting(choices, max(w.outputs, w.kernel - 1) * job.channels), w.outputs * job.channels
    if not forced and run < kernel.lanes and not kernel.masked and job.axes[0].output_stride != run:
        return None  # its short rows could not spill, and would each go through the checks
    return job.add_planes("descend", kernel)


def rungs(job: Pass) -> list[int] | None:
    """The shifts with which a ladder would take the last axis: each at most doubles the window."""
    w, choices = _undilated(job.axes[-1]), job.kernels("ladder")
    if not choices or not w or w.stride > 1 or not job.has_dense_rows or not job.is_narrow:
        return None
    if w.outputs * job.channels <= choices[-1].lanes:
        return None
    shifts, done = [], 1
    for _ in range(_RUNGS):
        more = min(done, w.kernel - done, choices[-1].lanes // job.channels)
        shifts.append(more * job.channels)
        done += more
    return shifts if done == w.kernel else None


def ladder(job: Pass, forced: bool) -> View | None:
    if len(job.axes) > 2 or not (shifts := rungs(job)):
        return None
    own_loops = 3 - len(job.axes)
    loops, across = own(job.loops, own_loops), job.axes[-1]
    # With one axis, any loop serves as the rows.
    down = job.axes[0] if own_loops == 1 else Axis(unpooled(loops[-1][0]), *loops[-1][1:3])
    if not (rows := _undilated(down)) or rows.stride > 1 or rows.outputs < 4 or 1 < rows.kernel < 4:
        return None
    if not forced:
        # Rows a multiple of 4 KiB apart compete for the ways of one set of the first-level cache.
        per_set = (rows.kernel + 3) * math.gcd(down.input_stride * job.source.itemsize, 4096) / 4096
        if job.taps <= 4 or rows.taps > _TALLEST_LADDER or per_set > 12:
            return None
        if square(job) and rows.kernel == 5 and across.windows.outputs * job.channels < 8 * job.lanes:
            return None  # descend
    target = job.commit("ladder")
    arguments = ((loops[-own_loops], walk(down), walk(across), job.channels), rows.kernel, shifts)
    kernel, start = job.kernels("ladder")[-1], Cross(0, 0, loops, [0])
    job.add(kernel, "ladder", arguments, start, loops, own_loops, *job.reach(job.axes))
    return target


def slide(job: Pass, forced: bool) -> View | None:
    if not (w := square(job)) or not (choices := job.kernels("slide", f"{w.kernel}s{w.stride}")):
        return None
    if not forced and 4 * job.channels < job.lanes and job.kernels("gather"):
        return None
    if not forced and w.stride == 2 and job.channels * job.source.itemsize > _WIDEST_SLIDE:
        return None  # it would take each pixel in parts, which reads worse than loading some twice
    if not forced and w.kernel == 3 and _is_quicker_by_rows(job):
        return None
    if not forced and w.kernel == 3 and not job.arithmetic.idempotent and job.channels >= job.lanes:
        down = job.axes[0].windows
        if min(down.outputs, w.outputs) == 1 or (w.stride == 2 and w.outputs < 8 and w.is_padded):
            return None  # mostly borders, which sums have to mask
    return job.add_planes("slide", fitting(choices, job.channels))


def scan(job: Pass, forced: bool) -> View | None:
    if len(job.axes) != 1 or not job.fits or not (w := _undilated(job.axes[0])) or w.stride != 1:
        return None
    choices = [kernel for kernel in job.kernels("scan") if kernel.lanes <= job.channels]
    # Over few channels, `taps` does better with five, unless each of its loads has to widen.
    widens = job.arithmetic.result(job.source) != job.source.kind
    fewest_taps = 5 if widens or job.channels >= 4 * job.lanes else 6
    if not choices or not (forced or (min(w.taps, 2 * w.outputs) >= fewest_taps and not job.is_narrow)):
        return None
    target = job.commit("scan")
    w, kernel = w.trimmed(), choices[-1]
    axis = job.axes[0]._replace(windows=w)
    vectors = 4 * min(w.kernel, w.outputs)
    workspace = job.program.place(scratch([vectors * kernel.lanes]), "", kernel.entry.lane_bytes)
    loops = own(job.loops, 1)
    arguments = (loops[-1], walk(axis), w.kernel, job.channels)
    read, written = job.reach([axis])
    job.add(kernel, "scan", arguments, Cross(0, 0, loops, [0]), loops, 1, read, written, workspace)
    return target


def collapse(job: Pass, forced: bool) -> View | None:
    if len(job.axes) != 1 or job.channels > 1 or not job.has_dense_rows or job.axes[0].windows.step > 1:
        return None
    choices = job.kernels("collapse")
    if not choices or not (forced or job.taps >= 3):
        return None
    kernel = fitting(choices, job.taps)
    if job.taps > job.arithmetic.capacity(job.source, 4 * kernel.lanes):  # four vectors to each addition
        return _long(job, "collapse", job.taps)
    target = job.commit("collapse")
    job.add_spans(kernel)
    return target


def patches(job: Pass, forced: bool) -> View | None:
    if len(job.axes) > 2 or job.channels > 1 or not job.has_dense_rows:
        return None
    across = job.axes[-1].windows
    down, row_stride, row_outputs, _ = job.axes[0] if job.axes[1:] else Axis(unpooled(1), 0, across.outputs)
    choices = tuple([kernel for kernel in job.kernels("patches") if kernel.lanes <= across.inputs])
    count, loops = down.outputs * across.outputs, own(job.loops, 1)
    if not choices or count > lib.SIMDPOOL_MOST_PATCHES or row_outputs != across.outputs:
        return None
    if not all([isinstance(axis.windows, Adaptive) or _undilated(axis) for axis in job.axes]):
        return None
    kernel, (planes, _, plane_outputs, _) = fitting(choices, across.taps), loops[-1]
    if planes > 1 and plane_outputs != count:
        return None
    widest = -(-across.taps // kernel.lanes) * kernel.lanes
    if down.taps * widest > job.arithmetic.capacity(job.source, kernel.lanes):
        return None
    if not job.axes[1:]:
        is_quickest = count > 1 and 2 * kernel.lanes < across.taps <= 8 * kernel.lanes
    else:
        # A gather takes several small windows at once. Under wide ones, whole rows stream better.
        is_wide = across.taps > kernel.lanes + 2 and down.inputs * across.inputs > _SMALL_PLANE
        is_quickest = (
            down.taps >= 3 and across.taps >= 5 and across.inputs > 2.5 * across.outputs and not is_wide
        )
    if not forced and not (is_quickest and planes >= 4):
        return None
    target, (firsts, counts) = job.commit("patches"), down.table()
    tables = window_table(firsts * row_stride, counts), window_table(*across.table())
    pointers = [job.program.table("struct simdpool_window", table) for table in tables]
    arguments = (loops[-1], down.outputs, across.outputs, *pointers, row_stride, across.inputs)
    job.add(kernel, "patches", arguments, Cross(0, 0, loops, [0]), loops, 1, *job.reach(job.axes))
    return target


def spans(job: Pass, forced: bool) -> View | None:
    """Takes any single axis."""
    return span(job, needs_long_sums(job)) if len(job.axes) == 1 else None


def needs_long_sums(job: Pass) -> bool:
    return job.taps > _most_added(job)


def span(job: Pass, is_long: bool) -> View | None:
    if is_long:
        return _long(job, "spans", job.channels)
    target = job.commit("spans")
    spills = job.axes[0].output_stride == job.channels > 1 and job.axes[0].windows.outputs > job.lanes
    job.add_spans((fitting if spills else best_for)(job.kernels("spans"), job.channels))
    return target


def _long(job: Pass, family: str, run: int) -> View | None:
    """Sums too long for their accumulators come out as float64, so only into scratch."""
    holds_integer_sums = job.source.kind == "f32" and not job.arithmetic.is_closed(job.source, job.taps)
    if job.target.buffer != SCRATCH or holds_integer_sums:  # even a few of those would be rounded
        return None
    target = job.commit(family, "f64")
    job.add_spans(best_for(job.kernels(family, "long"), run))
    return target
