"""Strategies that pool in one pass, one for each kernel family. `squares.py` and `gathers.py` have more.

Each returns the view that it wrote, or None if it cannot do the job, or should not and is not `forced`.
"""

from .._isa import best_for, fitting
from .._native import lib
from .._windows import Adaptive, unpooled
from .limits import MOST_RUNS, MOST_STEPS, doubles_along_rows, has_few_rows, is_quicker_by_rows, is_small
from .memory import SCRATCH, Axis, View, merged, scratch
from .passes import Cross, Pass, rereads, segment_count, undilated, walk, window_table
from .program import own

LONG_RUN = 8  # vectors of channels from which kernels align their loads, and fold four taps at a time
_MOST_ADDED = 1024  # taps in one pass over several axes, each of which needs a pointer
_SMALL_PLANE = 768  # cells


def _most_added(job: Pass, chains: int = 4) -> int:
    """The taps that one pass over runs of channels may take. Long runs deal them out to so many chains."""
    is_long = job.channels >= LONG_RUN * job.lanes > LONG_RUN
    return job.arithmetic.capacity(job.source, chains if is_long else 1)


def _adds_whole_windows(job: Pass) -> bool:
    """Whether a sum over several axes is quicker in one pass, though that reads shared cells again."""
    if job.arithmetic.idempotent or len(job.axes) < 2 or job.lanes == 1 or job.channels < 2 * job.lanes:
        return False
    reads = rereads(job.axes)
    most_reads = 8 if job.source.itemsize == 1 else 2  # sums of bytes would have to widen for a second pass
    most_taps = min(_most_added(job, chains=16), _MOST_ADDED)
    return reads <= most_reads and job.taps <= most_taps and segment_count(job.axes) <= MOST_STEPS


def taps(job: Pass, forced: bool) -> View | None:
    if not (job.fits and is_small(job.axes, MOST_RUNS, forced)) and not _adds_whole_windows(job):
        return None
    if not forced:
        last = job.axes[-1].windows
        # At stride 1 a row is one run, but each of its borders is a run of one pixel.
        is_flat = job.has_dense_rows and last.moves_by_one
        run = last.outputs * job.channels / job.lanes  # vectors
        if job.is_narrow and not (is_flat and run >= 16 * last.segment_count() - 15.5):
            return None
        if job.is_narrow and run < 1 and len(job.axes) > 1 and job.kernels("gather"):
            return None
        doubles = job.arithmetic.idempotent and job.source.itemsize < 4 and last.step == len(job.axes) == 1
        has_5p = job.taps == 5 and bool(job.kernels("taps", "5p"))
        doubles = doubles and job.is_narrow and run >= 64 and not has_5p
        if job.taps > 4 and (is_quicker_by_rows(job) or doubles):
            return None  # two short passes load less
        if not job.fills_a_vector and job.has_dense_rows and not is_flat:
            return None  # gather or spans, which load and store whole vectors all the same
        has_blocks = job.reducer == "f32_sum" and job.channels > 2 * job.lanes  # which take any number
        is_unrolled = job.arithmetic.idempotent or has_5p or not 4 < job.taps < 9
        if len(job.axes) == 1 and not (is_unrolled or has_blocks or job.is_narrow):
            return None
    target = job.commit("taps")
    for cross in job.crosses(job.axes):
        job.add_taps(cross)
    return target


def unzip(job: Pass, forced: bool) -> View | None:
    if job.channels > 1 or not job.fits or not job.has_dense_rows or not (w := undilated(job.axes[-1])):
        return None
    choices = job.kernels("unzip", f"{w.kernel}s{w.stride}")
    if not choices or w.before > w.kernel - w.stride or not has_few_rows(job, forced):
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


def scan(job: Pass, forced: bool) -> View | None:
    if len(job.axes) != 1 or not job.fits or not (w := undilated(job.axes[0])) or w.stride != 1:
        return None
    choices = [kernel for kernel in job.kernels("scan") if kernel.lanes <= job.channels]
    # Over few channels, `taps` does better with five, unless each of its loads has to widen.
    widens = job.arithmetic.result(job.source) != job.source.kind
    # Nor does a scan keep to the order of memory, which counts where its stores leave the cache.
    is_last = job.target.buffer != SCRATCH and job.arithmetic.loads_cheaply(job.source, job.taps)
    is_wide = job.channels >= 4 * job.lanes and not (is_last and job.kernels("taps", "5p"))
    fewest_taps = 5 if widens or is_wide else 6
    if job.channels < 4 * job.lanes and own(job.loops, 1)[-1][0] < 3 and job.arithmetic.idempotent:
        fewest_taps = MOST_RUNS + 1  # it needs four vectors or four rows to keep busy
    is_quickest = min(w.taps, 2 * w.outputs) >= fewest_taps and not doubles_along_rows(job)
    if not choices or not (forced or is_quickest):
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
    if not all([isinstance(axis.windows, Adaptive) or undilated(axis) for axis in job.axes]):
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
        is_small_window = down.taps < 3 or across.taps < 5 or across.inputs <= 2.5 * across.outputs
        is_quickest = not is_small_window and not is_wide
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
