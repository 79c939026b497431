"""Every pattern of the 16-bit floats, and every sum of bytes with every divisor."""

import numpy as np
import pytest

from .calls import Call, Memory, Output, params
from .dice import Dice
from .families import family_of, finish, regular_call_of_size, taps
from .reducers import dtypes_of, is_fold, reciprocal_fields, rounded
from .selection import FIRST_VARIANTS, each_kernel
from .values import DTYPES, limits

PATTERNS = np.arange(2**16, dtype=np.uint16)
HALVES = (DTYPES["f16"], DTYPES["bf16"])
# The shape that folds two runs of all the patterns, for the families that between them have every reducer.
PAIRS = {
    ("taps", "9p"): {"pixels": 1, "taps": 2, "channels": len(PATTERNS)},
    ("argspans", "any"): {"rows": 1, "counts": [2], "channels": len(PATTERNS), "cross": 1},
}


def is_first_variant(kernel):
    return kernel.variant == FIRST_VARIANTS[kernel.family]


def reads_halves(kernel):
    return is_fold(kernel) and dtypes_of(kernel)[0] in HALVES


@each_kernel(lambda kernel: reads_halves(kernel) and (kernel.family, kernel.variant) in PAIRS)
def test_every_pattern_meets_itself_its_neighbour_its_negation_and_a_stranger(kernel, emulated):
    partners = [PATTERNS, PATTERNS + 1, PATTERNS ^ 0x8000, Dice(kernel.name).shuffled(len(PATTERNS))]
    # Tame dice first, since a clamp would hide some of the patterns.
    for dice in [Dice(kernel.name, tame=True), Dice(kernel.name)][: 1 if emulated else 2]:
        call = family_of(kernel).build(kernel, dice, **PAIRS[kernel.family, kernel.variant])
        for partner in partners:
            call.input.view(np.uint16)[call.taps] = PATTERNS, partner
            call.check(Memory("end"))


@pytest.mark.native
@each_kernel(lambda kernel: reads_halves(kernel) and kernel.operation != "sum" and is_first_variant(kernel))
def test_every_pattern_passes_through_every_family(kernel):
    """Sums are left out: beyond two taps, theirs would depend on the order."""
    call = regular_call_of_size(kernel, len(PATTERNS) * 9 // 8, run=256)
    used = np.flatnonzero(np.bincount(call.taps.ravel()))
    assert len(used) >= len(PATTERNS)
    call.input.view(np.uint16)[used] = np.resize(PATTERNS, len(used))
    call.check(Memory("end"))


@each_kernel(lambda kernel: kernel.family == "finish" and finish.dtypes(kernel)[1] in HALVES)
def test_rounding_to_every_pattern(kernel):
    """Each number, the tie between it and the next, and the float32 on either side of that tie."""
    source, target = finish.dtypes(kernel)
    numbers = PATTERNS.view(target).astype(np.float64)
    spacing = np.abs(np.diff(numbers, append=np.nan))
    spacing = np.where(np.isinf(spacing), np.roll(spacing, 1), spacing)  # the tie that overflows
    ties = (numbers + np.copysign(spacing / 2, numbers)).astype(np.float32)
    beside = [np.nextafter(ties, np.float32(direction)) for direction in limits(target)]
    sums = np.concatenate([numbers, ties, *beside]).astype(source)
    Call(
        kernel,
        {"finish": {"rows": {"count": 1}, "channels": len(sums)}},
        params(np.array(limits(target), finish.lane_dtype(kernel))),
        sums,
        [Output(target, np.arange(len(sums)), rounded(sums, target))],
    ).check(Memory("end"))


@each_kernel(
    lambda kernel: (kernel.operation, kernel.variant) == ("sum", "9p") and kernel.dtype in ("u8", "s8")
)
def test_every_mean_of_bytes(kernel, emulated):
    dtype = DTYPES[kernel.dtype]
    low, high = limits(dtype)
    for divisor in (2, 3, 9, 126, 127, 128) if emulated else range(2, 129):
        # Any n neighbours in this staircase add up to the place of the first.
        places = np.arange(low * divisor, (high + 1) * divisor)
        sums = places[: len(places) - divisor + 1]
        fields = {"pixels": 1, "taps": divisor, "channels": len(sums), "table": np.arange(divisor)}
        taps.TapsCall(
            kernel,
            fields | dict.fromkeys(("increment", "pixel_stride", "output_stride", "offset"), 0),
            params(np.array(limits(DTYPES["s16"]), np.int16), divisor, **reciprocal_fields(divisor)),
            (places // divisor).astype(dtype),
            [Output(dtype, np.arange(len(sums)), rounded(sums / divisor, dtype))],
        ).check(Memory("end"))
