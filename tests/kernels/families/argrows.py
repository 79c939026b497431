"""Windows of 2 or 3 along rows of one channel, with the index of each winner."""

import numpy as np

from ..calls import entry
from ..folds import ArgFold, cross_offsets, grid, loop
from . import unzip

regular = unzip.regular


def shapes(kernel, dice):
    """More of them, as these kernels have more options."""
    for _ in range(2):
        yield from unzip.shapes(kernel, dice)
    # Windows share the contests of their runs only up to 4 KiB of lanes to a row.
    for extra in (0, 1):
        outputs = 4096 // entry(kernel).lane_bytes + extra
        yield {"planes": 1, "rows": 5, "outputs": outputs, "shares": True}


def build(kernel, dice, planes, rows, outputs, one_input=False, shares=False):
    _, size, stride = unzip.geometry(kernel)
    cross, before = size if shares else dice.pick(size, size, dice.between(1, 5)), size - 2
    lead = before > 0 and dice.one_in(2)
    # The last tap of a window of 3 may be padding, and elements may be left over after it.
    inputs = stride * (outputs - 1) + 2 + dice.pick(0, -before, 1)
    offsets, span = cross_offsets(cross, inputs + lead, dice)
    rows = loop(rows, span, outputs, dice, dice.between(0, 9)) | ({"input": 0} if one_input else {})
    if cross == 3 and not one_input and (shares or dice.one_in(2)):  # runs shared with the windows below
        offsets = np.arange(cross) * (inputs + lead + dice.gap())
        rows["input"] = stride * int(offsets[1])
    sizes = rows["count"] * rows["input"], rows["count"] * rows["output"]
    planes = loop(planes, *sizes, dice, dice.between(0, 9))
    runs = {"count": cross, "offsets": offsets, "indices": dice.arrays.integers(0, 40, cross)}
    walk = {"planes": planes, "rows": rows, "cross": runs, "inputs": inputs, "outputs": outputs, "lead": lead}
    fields = {"unzip": walk, "tap_index": dice.between(1, 3), "output_index": dice.between(0, 3)}

    run, tap, plane, row, output = grid(cross, size, planes["count"], rows["count"], outputs)
    starts = offsets[run] + plane * planes["input"] + row * rows["input"]
    element = output * stride - before + tap
    call = ArgFold(
        kernel,
        dice,
        {"argrows": fields},
        taps=starts + element,
        present=(element >= -before * lead) & (element < inputs),
        positions=plane * planes["output"] + row * rows["output"] + output,
        tap_axes=2,
        reach=(0, starts.max() + inputs - 1),
    )
    indices = runs["indices"][run] + plane * planes["extra"] + row * rows["extra"]
    return call.number(fields, indices + output * fields["output_index"] + tap * fields["tap_index"], dice)
