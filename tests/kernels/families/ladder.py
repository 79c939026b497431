"""Windows of any size at stride 1 over dense rows of few channels."""

from . import slide

RUNGS = 5


def shapes(kernel, dice):
    lanes = kernel.width
    for run in (run for run in dice.runs(lanes) if lanes <= run < 8 * lanes):
        channels = dice.pick(1, 1, dice.between(1, lanes // 2))
        shifts = [channels]
        for _ in range(dice.between(0, RUNGS - 1)):
            most = min(1 + sum(shifts) // channels, lanes // channels)
            shifts.append(channels * dice.pick(most, dice.between(1, most)))
        sides = {"height": dice.between(4, 9), "width": -(-run // channels), "channels": channels}
        rows = dice.pick(1, 4, 5, dice.between(4, 9)) if run < 3 * lanes else dice.pick(1, 4)
        yield {
            "planes": dice.between(1, 3) if run < 2 * lanes else 1,
            "rows": rows,
            "shifts": shifts,
            **sides,
        }
    # Planes go 8 KiB at a time.
    yield {"planes": 35, "height": 4, "width": lanes + 1, "channels": 1, "rows": 1, "shifts": [1]}


def regular(kernel, rows, count, run):
    sides = {"height": count + 3, "width": run, "channels": 1}
    return {"planes": rows, "rows": 5, "shifts": [1, 2, 2], **sides}


def build(kernel, dice, planes, height, width, channels, rows, shifts):
    """`height` and `width` count outputs, and `rows` a window's."""
    sizes = rows, 1 + sum(shifts) // channels
    down, across = (_walk(outputs, size, dice) for outputs, size in zip((height, width), sizes))
    across |= {"input_stride": channels, "output_stride": channels}
    down |= {f"{side}_stride": across[f"{side}s"] * channels + dice.gap() for side in ("input", "output")}
    call = slide.fold_planes(kernel, dice, planes, down, across, channels, sizes, stride=1)
    call.arguments = {"ladder": call.arguments | {"height": rows, "shifts": shifts}}
    return call


def _walk(outputs, size, dice):
    before = dice.between(0, size - 1)
    after = dice.between(0, min(size - 1, outputs + size - 2 - before))
    return {"inputs": outputs + size - 1 - before - after, "outputs": outputs, "before": before}
