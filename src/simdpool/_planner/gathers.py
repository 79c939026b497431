"""The strategy for any windows over few channels. It returns as those of `single_pass.py` do."""

import math

from .._isa import Kernel
from .limits import has_few_rows
from .lookups import Row, lookups, pixels_per_block
from .memory import View, merged
from .passes import Cross, Pass, rereads, tap_count
from .program import own


def gather(job: Pass, forced: bool) -> View | None:
    choices = job.kernels("gather")
    if not choices or not job.fits or not job.has_dense_rows:
        return None
    if not has_few_rows(job, forced):
        return None
    windows, lanes = job.axes[-1].windows, choices[-1].lanes
    per_block = pixels_per_block(windows, job.channels, lanes)
    if per_block == 0 or windows.inputs * job.channels >= 2**31:
        return None
    if not forced and not _is_quickest(job, choices[-1], per_block):
        return None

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


def _is_quickest(job: Pass, kernel: Kernel, per_block: int) -> bool:
    windows, outer, lanes = job.axes[-1].windows, job.axes[:-1], kernel.lanes
    if job.is_narrow and per_block < min(2, windows.outputs):
        return False
    if not job.is_narrow and job.fills_a_vector:
        return False
    run = windows.outputs * job.channels
    is_long = run > (4 * lanes if 2 < windows.taps <= 5 else lanes)
    if windows.moves_by_one and is_long and (windows.taps > 2 or job.taps > 4):
        return False  # shifted loads do as well as lookups, and doubling needs fewer
    if run > lanes and math.prod([w.outputs / w.inputs for w, *_ in outer]) >= 2:
        return False  # spread each row once, and then copy it

    # A row is read for every window that holds it. Bytes would have to widen again in a second pass.
    reads, widens = rereads(outer), 1 < job.source.itemsize < kernel.entry.lane_bytes
    if (widens and reads > 3) or (len(outer) > 1 and reads > 5):
        return False
    # Only where there are masks is a lookup one instruction, and wide lanes get few outputs for it.
    is_dear = not kernel.masked and kernel.entry.lane_bytes >= 4
    is_large = min(tap_count(outer), windows.taps) >= 7 and windows.inputs >= 16 * lanes
    if is_dear and is_large and (widens or reads > 1):
        return False

    # The rest weighs it against collapse.
    rows_at_once = 1 if outer else max(2 * lanes // windows.inputs, 1)
    taps_per_output = 1.25 if is_dear else 2  # of a block, at most
    if outer and (windows.outputs > 1 or 2 * windows.inputs <= lanes):
        taps_per_output = 4  # as collapse would take a pass more
    return job.channels > 1 or windows.taps <= taps_per_output * per_block * rows_at_once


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
