"""K x K windows at stride 1 over dense rows of few channels."""

import functools

from . import slide


def shapes(kernel, dice):
    size, _ = slide.geometry(kernel)
    lanes = kernel.width
    for run in (*dice.runs(lanes), *(dice.between(1, lanes) for _ in range(4))):
        channels = dice.pick(
            1, dice.between(1, lanes // (size - 1 if kernel.isa.startswith("avx512") else 2))
        )
        planes = dice.between(1, 6 if run < 2 * lanes else 1)
        height = dice.between(1, 12 if run < 7 * lanes else 3)
        yield {"planes": planes, "height": height, "width": -(-run // channels), "channels": channels}
    # Planes of a few vectors a row go two or three strips at a time, away from the buffer's ends.
    for vectors in (1, 1, 2, 2, 3, 4, 6):
        width = vectors * lanes + dice.between(1, lanes)
        yield {"planes": 4, "height": dice.between(1, 5), "width": width, "channels": 1}
    # Rows of over 256 bytes go four at a time, and their outer strips apart.
    for channels in (1, dice.between(1, lanes // (size - 1))):
        width = (256 + dice.between(1, 3 * lanes)) // channels + 1
        yield {
            "planes": dice.between(1, 2),
            "height": dice.between(8, 13),
            "width": width,
            "channels": channels,
        }
    # Rows go 4 KiB at a time.
    yield {"planes": 1, "height": 1, "width": 256 * lanes + dice.between(1, 2 * lanes), "channels": 1}


def regular(kernel, rows, count, run):
    size, _ = slide.geometry(kernel)
    return {"planes": rows, "height": count + size - 1, "width": run + size - 1, "channels": 1}


build = functools.partial(slide.build, dense=True)
