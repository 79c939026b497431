"""The strategies whose kernels take two whole axes. They return as those of `single_pass.py` do."""

import math

from .._isa import fitting
from .._native import lib
from .._windows import Sliding, unpooled
from .arithmetic import Sum
from .limits import is_quicker_by_rows
from .memory import SCRATCH, Axis, View, merged
from .passes import Cross, Pass, undilated, walk
from .program import own

_RUNGS = 5
_WIDEST_SLIDE = 2048  # bytes of a pixel that slide takes at once
_TALLEST_LADDER = 20  # rows; beyond that, a scan of its own has less to do


def square(job: Pass) -> Sliding | None:
    """The windows across, if the job has two axes with the same kernel and stride."""
    if len(job.axes) != 2 or not (down := undilated(job.axes[0])) or not (w := undilated(job.axes[1])):
        return None
    is_square = (down.kernel, down.stride) == (w.kernel, w.stride)
    return w if is_square and w.kernel**2 <= job.arithmetic.capacity(job.source) else None


def halve(job: Pass) -> View | None:
    """Plain means of 2 x 2 pixels in images of integers. Not among the strategies to force either."""
    arithmetic, choices = job.arithmetic, job.kernels("halve")
    if not choices or not 2 <= job.channels <= 4 or not square(job) or not job.has_dense_rows:
        return None
    if not all(
        [
            (w := undilated(axis)) and w.kernel == w.stride == 2 and not (w.before or w.is_padded)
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


def bands(job: Pass, forced: bool) -> View | None:
    if not (w := square(job)) or (w.kernel, w.stride) != (3, 1) or job.channels > 1 or not job.has_dense_rows:
        return None
    down, choices = job.axes[0].windows, job.kernels("bands")
    assert isinstance(down, Sliding)
    if not choices or w.outputs < choices[-1].lanes or down.outputs < 4:
        return None
    fewest_vectors = 9 if job.source.itemsize > 1 else 16
    if not forced and (choices[-1].lanes < job.lanes or w.outputs < fewest_vectors * job.lanes):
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
    w, choices = undilated(job.axes[-1]), job.kernels("ladder")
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
    if not (rows := undilated(down)) or rows.stride > 1 or rows.outputs < 4 or 1 < rows.kernel < 4:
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
    if not forced and w.kernel == 3 and is_quicker_by_rows(job):
        return None
    if not forced and w.kernel == 3 and not job.arithmetic.idempotent and job.channels >= job.lanes:
        down = job.axes[0].windows
        if min(down.outputs, w.outputs) == 1 or (w.stride == 2 and w.outputs < 8 and w.is_padded):
            return None  # mostly borders, which sums have to mask
    return job.add_planes("slide", fitting(choices, job.channels))
