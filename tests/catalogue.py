"""The layouts and windows of real work, at the smallest sizes that still fill vector loops."""

import itertools
import random

import numpy as np

from tests.cases import VALUES, Case
from tests.reference import finite_range, is_float

CHANNELS = (1, 3, 4, 6, 17, 24, 64, 130)
WIDTHS = (7, 14, 20, 35, 112, 300)

# (shape, pooled axes)
LAYOUTS = [
    *(((2 if 4 < channels < 64 else 1, 7, 8 + 270 // channels, channels), (1, 2)) for channels in CHANNELS),
    *(((2 + 130 // width, width if width <= 20 else 8, width), (1, 2)) for width in WIDTHS),
    ((2501,), (0,)),
    ((5, 523), (1,)),
    ((211, 19), (0,)),
    ((2, 6, 7, 38), (1, 2, 3)),
    ((5, 6, 9, 18), (0, 1, 2)),
    ((8, 3, 70), (0, 2)),
]

# A list gives the arguments of the last pooled axes; its first entry serves any before them.
WINDOWS = [
    dict(kernel=2),
    dict(kernel=2, stride=1),
    dict(kernel=2, ceil_mode=True),
    dict(kernel=3, stride=2),
    dict(kernel=3, stride=2, padding=1),
    dict(kernel=3, stride=2, ceil_mode=True, padding=1),
    dict(kernel=3, stride=2, padding="same"),
    dict(kernel=3, stride=1, padding=1),
    dict(kernel=3),
    dict(kernel=4),
    dict(kernel=[1, 5, 5], stride=1, padding="same"),
    dict(kernel=[2, 4], stride=[1, 3], padding="same_lower"),
    dict(kernel=[2, 1]),
    dict(kernel=[1, 2]),
    dict(kernel=[1, 3, 3], stride=[1, 2, 2], padding=[0, 1, 1]),
    dict(kernel=1, stride=2),
    dict(kernel=2, stride=5),
    dict(kernel=3, stride=1, dilation=2, padding=2),
    dict(kernel=[2, 3], stride=2, dilation=[3, 2], padding=[(0, 2), (3, 1)]),
    dict(kernel=2, stride=2, padding=[(2, 0), (3, 5)]),  # some windows hold only padding
]

# (shape, pooled axes, arguments). The reference's time goes with outputs x taps, so these are cut to fit.
LARGE_WINDOWS = [
    ((1, 14, 15, 17), (1, 2), dict(kernel=13, stride=1, padding=[2, 6])),
    ((3, 20, 20), (1, 2), dict(kernel=13, stride=1, padding=6)),
    ((34, 150), (0, 1), dict(kernel=31, stride=1)),
    ((33, 60, 3), (0, 1), dict(kernel=31, stride=1, padding=[0, 4])),
    ((102, 120), (0, 1), dict(kernel=101, stride=1)),
    ((150, 70), (0,), dict(kernel=101, stride=1, padding=5)),
    ((2, 700), (1,), dict(kernel=101, stride=1, padding="same")),
    ((1300,), (0,), dict(kernel=1001, stride=1)),
    ((900,), (0,), dict(kernel=31, stride=3, dilation=2, padding=40)),
    ((3, 4100), (1,), dict(kernel=100, ceil_mode=True, padding=3)),
    ((33, 290), (0, 1), dict(kernel=16)),
    ((17, 150, 3), (0, 1), dict(kernel=8, ceil_mode=True)),
    ((30, 140), (0, 1), dict(kernel=[9, 17], stride=[4, 2], padding="same")),
    ((1, 11, 17, 133), (1, 2), dict(kernel=5, stride=[5, 4], ceil_mode=True)),
    ((1, 25, 13, 67), (1, 2), dict(kernel=12)),
    ((40, 101, 3), (0, 1), dict(kernel=7, stride=2, padding=3)),
    ((7, 700), (0, 1), dict(kernel=[3, 5], stride=[2, 1], padding=[1, 2])),
    ((1, 5, 5, 530), (1, 2), dict(kernel=3, stride=2, padding=1)),
    ((37, 7, 7), (1, 2), dict(kernel=7)),
    ((9, 9, 40), (0, 1, 2), dict(kernel=7, stride=1, padding=[0, 1, 3])),
    ((5, 6, 20), (0, 1), dict(kernel=15, stride=1, padding=7)),  # wider than the input
]

OUTPUT_SIZES = [1, [1, 7, 7], [2, 3, 5], [5, 1], [1, 6], [3, 9, 11]]


def _spelled_out(value, count):
    return tuple((value[:1] * count + value)[-count:]) if isinstance(value, list) else value


def geometries(operator, rng=None):
    """(shape, axes, arguments): every window on every layout, or with `rng` each of them at least once."""
    adaptive = operator.startswith("Adaptive")
    windows = [dict(output_size=size) for size in OUTPUT_SIZES] if adaptive else WINDOWS
    if rng:
        pairs = zip(LAYOUTS, itertools.cycle(rng.sample(windows, len(windows))))
    else:
        pairs = itertools.product(LAYOUTS, windows)
    small = [(shape, axes, window) for (shape, axes), window in pairs]
    if adaptive:
        return small
    return small + (rng.sample(LARGE_WINDOWS, 4) if rng else LARGE_WINDOWS)


def _options(operator, dtype, rng):
    options = {}
    if is_float(dtype) and rng.random() < 0.3:
        options["ignore_nan"] = True
    if not operator.startswith("Adaptive") and dtype != "bool" and rng.random() < 0.3:
        lowest, highest = (-16, 16) if is_float(dtype) else finite_range(dtype)
        middle, step = (lowest + highest + 1) // 2, (highest - lowest) // 16
        low, high = middle - step, middle + 3 * step
        options["clamp"] = rng.choice([(low, high), (middle, high), (low, None), (None, middle)])
    if operator == "AvgPool":
        options |= rng.choice([{}, {}, {"count_include_pad": True}, {"divisor": rng.choice([1, 2, 7, 300])}])
    return options


def cases(operator, dtype, exhaustive=False):
    """The same cases on every run. Each operator and dtype pairs layouts and windows in its own way."""
    rng = random.Random(f"{operator} {dtype}")
    found = []
    for shape, axes, window in geometries(operator, None if exhaustive else rng):
        arguments = {name: _spelled_out(value, len(axes)) for name, value in window.items()}
        arguments |= _options(operator, dtype, rng)
        order = None
        if rng.random() < 0.2:  # the same memory under other axis numbers, as PyTorch's channels_last
            order = tuple(rng.sample(range(len(shape)), len(shape)))
            shape = tuple(shape[position] for position in np.argsort(order))
            axes = tuple(order[position] for position in axes)
        values = rng.choice(["peaks", "specials", *VALUES])
        found.append(
            Case(operator, shape, dtype, arguments | {"axes": axes}, values, rng.randrange(1000), order)
        )
    return found
