"""maxpool_9p and its kin: a table of pointers for each pixel."""

import numpy as np

from simdpool._native import ffi

from ..calls import Call, entry
from ..folds import Fold, grid


def tile(kernel):
    return int(kernel.variant.removesuffix("p"))


def shapes(kernel, dice):
    runs, most = dice.runs(kernel.width), tile(kernel)
    pairs = [(most, channels) for channels in runs]
    pairs += [(taps, dice.pick(*runs)) for taps in range(kernel.operation != "sum", 31)]
    pairs += [(dice.between(1, most), dice.pick(*runs)) for _ in range(most)]
    if most == 9:  # every length of a partial vector, once for each reducer
        pairs += [(dice.between(1, 11), channels) for channels in range(1, kernel.width)]
    found = [{"pixels": dice.between(1, 5), "taps": taps, "channels": channels} for taps, channels in pairs]
    if most == 9 and kernel.operation == "sum":  # many taps go four at a time, over 4 to 6 KiB of sums
        channels = 6144 // entry(kernel).lane_bytes + dice.between(1, 9 * kernel.width)
        found.append({"pixels": 1, "taps": dice.between(12, 15), "channels": channels})
        if kernel.dtype in ("f16", "bf16", "f32"):  # and over 256 of them in halves
            found.append({"pixels": 1, "taps": dice.between(515, 600), "channels": 8 * kernel.width + 1})
    return found


def regular(kernel, rows, count, run):
    return {"pixels": rows * count, "taps": tile(kernel), "channels": run}


def build(kernel, dice, pixels, taps, channels):
    pitch = channels + dice.gap()
    # Pixels share one table, slide along it, or each have a part of their own.
    increment = dice.pick(0, 0, 1, taps, taps + 2)
    entries = (pixels - 1) * increment + taps
    table = dice.shuffled(entries) * pitch
    pixel_stride = dice.pick(0, dice.between(1, 9)) if increment else dice.pick(taps, 1, 2) * pitch
    output_stride = channels + dice.gap()

    tap, pixel, channel = grid(taps, pixels, channels)
    offsets = table[pixel * increment + tap] + pixel * pixel_stride + channel
    arguments = {
        "pixels": pixels,
        "taps": taps,
        "channels": channels,
        "table": table,
        "increment": increment,
        "pixel_stride": pixel_stride,
        "output_stride": output_stride,
        # None: the table holds offsets and input_offset the address, as in a plan.
        "offset": dice.pick(None, 0, dice.between(1, 999)),
    }
    return TapsFold(kernel, dice, arguments, offsets, True, pixel * output_stride + channel)


class TapsCall(Call):
    """These kernels take their arguments one by one, and in bytes."""

    def bind(self, memory, output):
        a, size = self.arguments, self.input.itemsize
        address = int(ffi.cast("uintptr_t", memory.pointer(self.input))) + self.origin * size
        offset = address if a["offset"] is None else a["offset"]
        table = ffi.cast("void**", memory.pointer((a["table"] * size + (address - offset)).astype(np.uintp)))
        arguments = (
            *(a["pixels"], a["taps"], a["channels"]),
            *(table, offset, a["pixel_stride"] * size, output.pointer),
            a["increment"] * ffi.sizeof("void*"),
            a["output_stride"] * output.array.itemsize,
            self.params,
        )
        return entry(self.kernel).taps, arguments, None


class TapsFold(TapsCall, Fold):
    pass
