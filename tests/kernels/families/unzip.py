"""One channel at stride 2 or 4, along rows."""

import re

from ..folds import Fold, cross_offsets, grid, loop


def geometry(kernel):
    """The cross runs (0 for any number), the window's length and the stride."""
    return map(int, re.fullmatch(r"(?:(\d+)x)?(\d+)s(\d+)", kernel.variant).groups(0))


def shapes(kernel, dice):
    for outputs in (*dice.runs(kernel.width), kernel.width, 2 * kernel.width):
        yield {"planes": dice.between(1, 3), "rows": dice.between(1, 3), "outputs": outputs}
    # As in a broadcast array, a row's input may end the buffer though more outputs follow.
    for outputs in range(2 * kernel.width + 1, 3 * kernel.width, max(kernel.width // 8, 1)):
        yield {"planes": 1, "rows": 3, "outputs": outputs, "one_input": True}


def regular(kernel, rows, count, run):
    return {"planes": rows, "rows": count, "outputs": run}


def build(kernel, dice, planes, rows, outputs, one_input=False):
    cross, size, stride = geometry(kernel)
    cross = cross or dice.pick(size, 1, dice.between(1, 5))
    # The last window may be whole, cut short or empty, and elements may be left over after it.
    inputs = max(stride * outputs + dice.pick(0, dice.between(-stride, stride - 1)), 1)
    before = size - stride
    lead = before > 0 and dice.one_in(2)
    offsets, span = cross_offsets(cross, inputs + lead, dice)
    rows = loop(rows, span, outputs, dice) | ({"input": 0} if one_input else {})
    planes = loop(planes, rows["count"] * rows["input"], rows["count"] * rows["output"], dice)
    fields = {"planes": planes, "rows": rows, "cross": {"count": cross, "offsets": offsets}}

    run, tap, plane, row, output = grid(cross, size, planes["count"], rows["count"], outputs)
    starts = offsets[run] + plane * planes["input"] + row * rows["input"]
    element = output * stride - before + tap
    return Fold(
        kernel,
        dice,
        {"unzip": fields | {"inputs": inputs, "outputs": outputs, "lead": lead}},
        taps=starts + element,
        present=(element >= -before * lead) & (element < inputs),
        positions=plane * planes["output"] + row * rows["output"] + output,
        tap_axes=2,
        reach=(0, starts.max() + inputs - 1),
    )
