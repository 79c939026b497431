"""Windows of contiguous elements, at least a vector long, with the index of each winner."""

from . import collapse
from .argspans import numbered
from .spans import draw_spans

regular = collapse.regular


def shapes(kernel, dice):
    runs = [run for run in dice.runs(kernel.width) if run >= kernel.width]
    for run in runs * 3:
        yield {
            "rows": dice.between(1, 20),
            "counts": [run, *(dice.pick(*runs) for _ in range(dice.between(0, 3)))],
        }


def build(kernel, dice, rows, counts):
    spans = draw_spans(dice, rows, counts, channels=1, tap_stride=1, output_stride=1 + dice.gap())
    return numbered(kernel, dice, spans, dice.between(1, 3))
