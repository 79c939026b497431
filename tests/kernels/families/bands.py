"""3 x 3 windows at stride 1 over one channel."""

from .slide import fold_planes


def shapes(kernel, dice):
    for width in [run for run in dice.runs(kernel.width) if run >= kernel.width] * 2:
        yield {"planes": dice.between(1, 2), "height": dice.between(4, 9), "width": width}
    yield {"planes": 1, "height": 4, "width": 4094}  # the most for a sum


def regular(kernel, rows, count, run):
    return {"planes": rows, "height": 4 * count, "width": run}


def walk(outputs, input_stride, output_stride, dice):
    before, after = dice.between(0, 1), dice.pick(1, 0, 1, -1)
    strides = {"input_stride": input_stride, "output_stride": output_stride}
    return {"inputs": outputs + 2 - before - after, "outputs": outputs, "before": before, **strides}


def build(kernel, dice, planes, height, width):
    """The sides count outputs."""
    across = walk(width, 1, 1, dice)
    down = walk(height, across["inputs"] + dice.gap(), width + dice.gap(), dice)
    return fold_planes(kernel, dice, planes, down, across, 1, (3, 3), 1)
