"""Any windows along rows, through tables of lanes. Here the tables are random."""

import numpy as np

from ..calls import entry
from ..folds import ArgFold, Fold, cross_offsets, grid, loop


def shapes(kernel, dice):
    lanes = kernel.width
    for outputs in dice.runs(lanes):
        yield {
            "planes": dice.between(1, 3),
            "rows": dice.between(1, 3),
            "outputs": outputs,
            "per_block": dice.pick(lanes, dice.between(1, lanes), lanes // 2),
        }


def regular(kernel, rows, count, run):
    return {"planes": rows, "rows": count, "outputs": run, "per_block": kernel.width}


def build(kernel, dice, planes, rows, outputs, per_block):
    lanes, is_arg = kernel.width, kernel.family == "arggather"
    if kernel.variant == "any":
        cross, lookups = dice.pick(3, 1, 2, 4), dice.pick(3, 1, 2, dice.between(4, 9))
    else:
        cross, lookups = map(int, kernel.variant.split("x"))

    folds_halves = kernel.variant == "any" and not is_arg and 2 * per_block <= lanes and dice.one_in(2)

    # By table, lookup and lane. A block may need less than its two vectors, and then ends the buffer early.
    block_count, width = -(-outputs // per_block), dice.pick(2 * lanes, dice.between(1, 2 * lanes))
    sources = dice.arrays.integers(0, width, (dice.between(1, 3), lookups, lanes))
    if dice.tame:
        sources[0] = (2 * np.arange(lanes) + np.arange(lookups)[:, None]) % width
    elif kernel.operation == "sum":
        sources[dice.arrays.random(sources.shape) < 0.2] = -1
    lane_indices = dice.arrays.integers(1, 4, sources.shape).cumsum(axis=1)
    tables = _as_bytes(sources, entry(kernel))
    if is_arg:
        index_vectors = lane_indices.astype(f"i{entry(kernel).lane_index_bytes}").view(np.uint8)
        tables = np.concatenate([tables, index_vectors], axis=2)

    block = np.arange(block_count)
    firsts = block * dice.pick(width, dice.between(1, width))
    apart = lanes + dice.pick(0, dice.between(0, lanes))
    sources += (sources >= lanes) * (apart - lanes)
    width += apart - lanes
    chosen, block_indices = dice.arrays.integers(0, [[len(sources)], [40]], (2, block_count))
    blocks = np.stack([firsts, block * per_block, chosen * lookups * (1 + is_arg), block_indices], axis=1)
    offsets, span = cross_offsets(cross, firsts[-1] + width, dice)
    cross_indices = dice.between(0, 9) + 3 * lookups * np.arange(cross)
    rows = loop(rows, span, outputs, dice, extra=dice.between(0, 9))
    planes = loop(
        planes, rows["count"] * rows["input"], rows["count"] * rows["output"], dice, dice.between(0, 9)
    )
    fields = {
        "planes": planes,
        "rows": rows,
        "cross": {"count": cross, "offsets": offsets, "indices": cross_indices},
        "outputs": outputs,
        "block_count": block_count,
        "blocks": blocks.astype(np.int32),
        "lookups": lookups,
        "tables": tables,
        "apart": apart,
        "folds_halves": folds_halves,
    }

    taps = lookups * (1 + folds_halves)
    run, tap, plane, row, output = grid(cross, taps, planes["count"], rows["count"], outputs)
    block, lane = np.divmod(output, per_block)
    in_table = chosen[block], tap % lookups, lane + tap // lookups * (lanes // 2)
    starts = offsets[run] + plane * planes["input"] + row * rows["input"] + firsts[block]
    call = (ArgFold if is_arg else Fold)(
        kernel,
        dice,
        {"gather": fields},
        taps=starts + sources[in_table],
        present=sources[in_table] >= 0,
        positions=plane * planes["output"] + row * rows["output"] + output,
        tap_axes=2,
        reach=(0, starts.max()),
    )
    if is_arg:
        indices = cross_indices[run] + plane * planes["extra"] + row * rows["extra"]
        call.number(fields, indices + block_indices[block] + lane_indices[in_table], dice)
    return call


def _as_bytes(sources, entry):
    """A kernel that looks up pieces of a lane needs an entry for each piece."""
    pieces = entry.lane_bytes // entry.lookup_bytes
    entries = np.where(sources[..., None] < 0, -1, sources[..., None] * pieces + np.arange(pieces))
    return entries.astype(f"i{entry.lookup_bytes}").reshape(*sources.shape[:2], -1).view(np.uint8)
