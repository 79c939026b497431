"""Chooses how to pool one tile: in one pass if a kernel suits it, else by passes through scratch."""

import math
from collections.abc import Callable, Container, Sequence

from .._isa import kernels
from .._windows import Sliding, Windows, adaptive, unpooled
from . import single_pass, squares
from .arithmetic import ACCUMULATORS, Arithmetic, Sum
from .blocks import blocks
from .doubling import double, fill_margins
from .finish import finish
from .gathers import gather
from .limits import doubles_along_rows
from .memory import SCRATCH, View, scratch, scratch_for
from .passes import Cross, Pass, rereads
from .program import Program
from .stacking import pixels_to_stack, stack

_MOST_COPIED = 2**20  # cells that go to scratch only to suit a quicker kernel
MOST_CASCADED = 15  # taps a side; beyond that, doubling has less to do


def reduce(
    program: Program, arithmetic: Arithmetic, source: View, windows: Sequence[Windows], target: View
) -> View:
    """Adds the steps that pool `source` into `target`, and returns that with its type and place."""
    if target.buffer == SCRATCH or arithmetic.can_finish(source):
        job = Pass(program, arithmetic, source, windows, target)
        if not job.axes:
            job.commit("taps")
            job.add_taps(Cross(0, 0, job.loops, [0]))
            return job.target
        if forced := program.settings.strategy:
            result = STRATEGIES[forced](job, True) or (forced in _FOR_ONE_AXIS and separable(job, True))
            if result:
                return result
        else:
            for special_case in _SPECIAL_CASES:
                if result := special_case(job):
                    return result
        for strategy in STRATEGIES.values():
            if result := strategy(job, False):
                return result
    assert isinstance(arithmetic, Sum)
    if source.buffer != SCRATCH or any(along.pools for along in windows):
        source = reduce(program, arithmetic, source, windows, scratch_for(windows))
    finish(program, arithmetic, source, windows, target)
    return target


def _in_two(job: Pass, first: Container[int]) -> tuple[list[Windows], list[Windows]]:
    """The windows of a pass along the axes at the positions `first`, and those of a pass along the rest."""
    return (
        [w if position in first else unpooled(w.inputs) for position, w in enumerate(job.windows)],
        [unpooled(w.outputs) if position in first else w for position, w in enumerate(job.windows)],
    )


def _chain(job: Pass, first: Sequence[Windows], second: Sequence[Windows]) -> View:
    partial = reduce(job.program, job.arithmetic, job.source, first, scratch_for(first))
    return job.program.reuse(reduce, job.arithmetic, partial, second, job.target)


def separable(job: Pass, forced: bool) -> View | None:
    """The outermost axis goes first, as it has the longest runs.

    It goes last if it makes the tile grow, or if the others shrink it and their runs are long enough:
    they read in the order of memory.
    """
    if len(job.axes) < 2:
        return None
    job.program.strategies["separable"] = None
    outermost, *others = [axis.windows.outputs / axis.windows.inputs for axis in job.axes]
    goes_last = outermost > 1.5 or (job.channels >= 16 * job.lanes and math.prod(others) <= 1 / 6)
    return _chain(job, *_in_two(job, job.positions[1:] if goes_last else job.positions[:1]))


def _widened(job: Pass, source: View, windows: Sequence[Windows], target: View) -> View:
    """A copy in the next wider accumulator."""
    if source.kind == "f32":
        source = source._replace(kind="f32wide")
    return reduce(job.program, job.arithmetic, source, windows, target)


def widening(job: Pass, forced: bool) -> View | None:
    """Copies first, if the accumulators are full or only the wider type has the kernels that suit."""
    if job.arithmetic.idempotent or job.arithmetic.is_closed(job.source, job.taps):
        return None
    is_full = not job.fits and job.source.buffer == SCRATCH
    needs_more = (job.is_narrow and job.taps < job.lanes) or rereads(job.axes) >= 8
    lacks_kernels = needs_more and not job.kernels("scan")
    is_small = math.prod([along.inputs for along in job.windows]) <= _MOST_COPIED
    if not is_full and not (is_small and (forced or lacks_kernels)):
        return None
    job.program.strategies["widening"] = None
    same = [unpooled(along.inputs) for along in job.windows]
    wider = _widened(job, job.source, same, scratch_for(same))
    return reduce(job.program, job.arithmetic, wider, job.windows, job.target)


def _widened_square(job: Pass) -> View | None:
    """Only some sums have a `descend` for 5 x 5. It pays for a copy to float32."""
    w, kind, isa = squares.square(job), job.source.kind, job.program.settings.isa
    if not w or (w.kernel, w.stride) != (5, 1) or not job.is_narrow or job.kernels("descend", "5s1"):
        return None
    if w.inputs * job.channels > 256 and job.kernels("scan"):
        return None  # tiles would have too few rows for its strips of columns
    has_wider = ACCUMULATORS.get(kind) == "f32" and kernels(isa, "f32_sum", "descend", "5s1")
    return widening(job, True) if has_wider else None


def _widened_scan(job: Pass) -> View | None:
    """Sums of integers that outgrow float32 can widen as a scan loads them."""
    if (
        job.source.kind != "f32"
        or job.target.buffer != SCRATCH
        or job.arithmetic.is_closed(job.source, job.taps)
    ):
        return None
    source = job.source._replace(kind="f32wide")
    return single_pass.scan(Pass(job.program, job.arithmetic, source, job.windows, job.target), False)


def _thinned(job: Pass) -> View | None:
    """If stride and dilation share a factor, most cells lie in no window. Dropping those takes one lookup."""
    w, position = job.axes[-1].windows, job.positions[-1]
    if not isinstance(w, Sliding) or len(job.axes) > 1 or job.channels > 1 or job.lanes == 1:
        return None
    if w.kernel < 5 or w.inputs > _MOST_COPIED:
        return None  # one gather does as well, or the scratch would grow with the window
    factor = math.gcd(w.stride, w.dilation)
    skipped = -w.before % factor
    if factor == 1 or skipped >= w.inputs:
        return None
    kept, first, second = -((skipped - w.inputs) // factor), list(job.windows), list(job.windows)
    first[position] = Sliding(w.inputs, kept, 1, factor, 1, -skipped)
    steps = w.stride // factor, w.dilation // factor
    second[position] = Sliding(kept, w.outputs, w.kernel, *steps, (w.before + skipped) // factor)
    return _chain(job, first, second)


def doubling(job: Pass, forced: bool) -> View | None:
    """Pools the other axes into rows with room for their padding, and those by `doubling.py`."""
    along, position = job.axes[-1].windows, job.positions[-1]
    if not isinstance(along, Sliding) or along.taps < 2:
        return None
    if not forced:
        if len(job.axes) > 2 and along.taps <= 5:
            return None  # the outermost axis first, which may leave a square
        if len(job.axes) > 1 and squares.rungs(job):
            return None  # or a ladder
        overlap = along.taps / along.stride
        if doubles_along_rows(job):
            # Dilated windows over one channel would otherwise go an element at a time.
            is_sparse = job.channels == 1 < along.dilation and along.stride <= job.lanes
            if overlap < 4 and along.stride > 1 and not is_sparse:
                return None
            is_short = 8 * along.outputs <= along.inputs <= 4 * job.lanes
            drops_most = is_short or along.taps + 6 * job.lanes < 20 * along.stride
            if job.channels == along.dilation == 1 and drops_most:
                return None  # collapse, as few of the doubled windows would be kept
        elif overlap < 8 or (
            along.stride == along.dilation == 1 and along.taps <= job.arithmetic.capacity(job.source)
        ):
            return None  # few taps, or scan
    w = along.trimmed()
    length = max((w.outputs - 1) * w.stride + w.extent, w.before + w.inputs)
    if length > 4 * (w.inputs + w.outputs) or w.kernel < 2:
        return None
    program, arithmetic = job.program, job.arithmetic
    program.strategies["doubling"] = None

    others, rest = _in_two(job, job.positions[:-1])
    shape = [along.outputs for along in others]
    shape[position] = length
    rows = scratch(shape)
    is_ready = all(n == 1 or a == b for n, a, b in zip(shape, rows.strides, job.source.strides))
    short_result = ""
    if arithmetic.idempotent and is_ready and len(job.axes) == 1 and length == w.inputs:
        rows = job.source._replace(strides=rows.strides, size=rows.size)
    else:
        inside = rows._replace(offset=w.before * rows.strides[position])
        rows = reduce(program, arithmetic, job.source, others, inside)._replace(offset=0)
        if isinstance(arithmetic, Sum) and (short_result := arithmetic.short_result(rows, w.kernel)):
            rows = rows._replace(kind="s16short")
        while not arithmetic.is_closed(rows, w.kernel):
            wider = _widened(job, rows._replace(strides=[1]), [unpooled(rows.size)], scratch([rows.size]))
            rows = wider._replace(strides=rows.strides)
        program.reuse(fill_margins, arithmetic, rows, rows.strides[position], w, length)

    is_last = w.stride == 1 and (job.target.buffer == SCRATCH or arithmetic.can_finish(rows))
    rest[position] = unpooled(w.outputs)
    step = w.dilation * rows.strides[position]
    result = program.reuse(double, arithmetic, rows, w.kernel, step, (rest, job.target) if is_last else None)
    result = result._replace(kind=short_result or result.kind)
    if is_last:
        return result
    rest[position] = Sliding((w.outputs - 1) * w.stride + 1, w.outputs, 1, w.stride)
    return reduce(program, arithmetic, result, rest, job.target)


def cascade(job: Pass, forced: bool) -> View | None:
    """A large square at stride 1 is small ones, one after the other, if cells may be folded twice."""
    across = squares.square(job)
    if not across or across.stride > 1 or across.kernel <= 5 or across.kernel % 2 == 0:
        return None
    if not job.arithmetic.idempotent or across.kernel > MOST_CASCADED or not job.kernels("descend", "5s1"):
        return None
    if not forced and not (job.is_narrow and across.inputs * job.channels <= 4 * job.lanes):
        return None  # wide rows are better taken axis by axis
    if not forced and 3 * across.outputs <= across.inputs:
        return None  # most of the first passes' outputs would serve few windows
    size, first, second = 5 if across.kernel > 7 else 3, list(job.windows), list(job.windows)
    for position in job.positions:
        w = job.windows[position]
        assert isinstance(w, Sliding)
        rest = w.kernel - size + 1
        # The first pass takes the padding that the second cannot, and keeps the rows as long as it may.
        after = w.outputs + w.kernel - 1 - w.inputs - w.before
        before, after = (max(min(side, size // 2), side - rest + 1) for side in (w.before, after))
        if (length := w.inputs + before + after - size + 1) < 1:
            return None
        first[position] = Sliding(w.inputs, length, size, 1, 1, before)
        second[position] = Sliding(length, w.outputs, rest, 1, 1, w.before - before)
    job.program.strategies["cascade"] = None
    return _chain(job, first, second)


def stacking(job: Pass, forced: bool) -> View | None:
    if (pixels := pixels_to_stack(job, forced)) < 2 or not (stacked := stack(job, pixels)):
        return None
    job.program.strategies["stacking"] = None
    (partial, count), rest = stacked, list(job.windows)
    rest[job.positions[0]] = adaptive(count, 1)
    return reduce(job.program, job.arithmetic, partial, rest, job.target)


# Tried first, and never forced.
_SPECIAL_CASES = (blocks, single_pass.fill, squares.halve, _widened_square, _widened_scan, _thinned)
# By preference.
STRATEGIES: dict[str, Callable[[Pass, bool], View | None]] = {
    "unzip": single_pass.unzip,
    "ladder": squares.ladder,
    "bands": squares.bands,
    "descend": squares.descend,
    "slide": squares.slide,
    "cascade": cascade,
    "scan": single_pass.scan,
    "taps": single_pass.taps,
    "patches": single_pass.patches,
    "gather": gather,
    "doubling": doubling,
    "separable": separable,
    "widening": widening,
    "stacking": stacking,
    "collapse": single_pass.collapse,
    "spans": single_pass.spans,
}
_FOR_ONE_AXIS = ("scan", "stacking", "collapse", "spans")
