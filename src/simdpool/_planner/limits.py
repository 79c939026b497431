"""How much one pass should take on. Several strategies share these rules."""

import math
from collections.abc import Sequence

from .._windows import Windows
from .memory import Axis
from .passes import Pass, rereads, segment_count, tap_count

MOST_STEPS = 27  # for one pass; with more, axis by axis is cheaper
MOST_FORCED_STEPS = 1000
MOST_RUNS = 9  # rows, or taps, that a pass reads at once, unless it adds whole windows
_SHORT_ROW = 1024  # bytes


def may_take_one_pass(windows: Sequence[Windows]) -> bool:
    """Whether to try a plan with no scratch. With more rows than this, few strategies could do without."""
    return math.prod([along.taps for along in windows if along.pools][:-1]) <= MOST_RUNS


def is_small(axes: list[Axis], most_taps: int, forced: bool) -> bool:
    if forced:
        return segment_count(axes) <= MOST_FORCED_STEPS and tap_count(axes) <= MOST_FORCED_STEPS
    return tap_count(axes) <= most_taps and segment_count(axes) <= MOST_STEPS


def has_few_rows(job: Pass, forced: bool) -> bool:
    """Whether a pass along the last axis can fold the other axes' rows as it goes."""
    outer = job.axes[:-1]
    is_short = job.axes[-1].windows.inputs * job.channels * job.source.itemsize <= _SHORT_ROW
    return is_small(outer, 16 if is_short and len(outer) > 1 and rereads(outer) <= 1 else MOST_RUNS, forced)


def is_quicker_by_rows(job: Pass) -> bool:
    """Whether windows at stride 1 had better go axis by axis, where few channels make whole rows one run."""
    is_flat = len(job.axes) > 1 and job.has_dense_rows and job.axes[-1].windows.moves_by_one
    return is_flat and job.channels < 2 * job.lanes and job.arithmetic.loads_cheaply(job.source, job.taps)


def doubles_along_rows(job: Pass) -> bool:
    """Whether channels are too few for a scan of the last axis, whose lanes would be idle."""
    last = job.axes[-1].windows
    is_worth_doubling = last.moves_by_one and last.taps >= 5 and (last.taps < 13 or job.arithmetic.idempotent)
    return job.is_narrow or (job.channels < job.lanes and job.has_dense_rows and is_worth_doubling)
