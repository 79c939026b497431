"""Random pooling problems of the kinds that people run."""

import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .case import DTYPES, FLOATS, LAYOUTS, OPS, Case, Shape

# Below this the call's fixed cost is all that shows; above it, a sweep stops being quick.
FEWEST_ELEMENTS, MOST_ELEMENTS = 40_000, 3_000_000
# Bounds the time that the reference takes: cells visited, and steps of its Python loop.
MOST_VISITS, MOST_ADAPTIVE_CELLS = 40_000_000, 3_000

# Each table maps a choice to its weight.
FAMILIES = {"features": 9, "image": 5, "volume": 3, "signal": 3}
OP_WEIGHTS = dict.fromkeys(OPS, 1) | {"max": 14, "avg": 9, "min": 3, "sum": 3, "adaptive_avg": 4}
OP_WEIGHTS |= dict.fromkeys(("adaptive_max", "max_with_indices", "max_backward", "avg_backward"), 3)
DTYPE_WEIGHTS = dict.fromkeys(DTYPES, 1) | {
    "f32": 16,
    "u8": 9,
    "s8": 4,
    "f16": 5,
    "bf16": 4,
    "f64": 4,
    "u16": 4,
}
# A kernel and its stride.
SMALL_WINDOWS = {
    (2, 2): 8,
    (3, 2): 6,
    (3, 1): 4,
    (3, 3): 2,
    (4, 4): 2,
    (5, 1): 2,
    (2, 1): 1,
    (5, 2): 1,
    (5, 3): 1,
}
LARGE_WINDOWS = {(5, 5): 1, (7, 1): 2, (7, 2): 1, (8, 8): 2, (9, 1): 1, (13, 1): 1, (16, 16): 1, (31, 1): 1}
LONG_WINDOWS = {(10, 10): 2, (25, 10): 1, (51, 1): 2, (100, 100): 2, (255, 1): 1, (400, 160): 1}
OUTPUT_SIZES = {1: 8, 2: 1, 3: 1, 4: 1, 6: 1, 7: 2, 14: 1, 32: 1}
USUAL_CHANNELS = (8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024, 2048)
USUAL_SIDES = (7, 8, 13, 14, 16, 19, 20, 28, 32, 35, 40, 56, 64, 80, 112, 128, 224)


def random_cases(seed: int, attempts: int = 200_000) -> Iterator[Case]:
    """Valid cases, named after their family. The stream ends, so a filter that passes none cannot hang."""
    dice = random.Random(seed)
    return filter(_is_usable, (_draw(dice) for _ in range(attempts)))


def varied(case: Case, seed: int) -> Case:
    """The same operator on other sides and channels, which nobody can have tuned on."""
    dice = random.Random(f"{seed} {case.description}")
    step = 8 if case.channels % 8 == 0 else 1
    channels = case.channels  # an image keeps its colours
    if channels > 4:
        channels = step * round(channels / step * 1.5 ** dice.uniform(-1, 1))
    size = [max(round(side * 1.4 ** dice.uniform(-1, 1)), k) for side, k in zip(case.size, case.kernel)]
    return replace(case, channels=channels, size=tuple(size))


def _pick[T](dice: random.Random, weights: Mapping[T, int]) -> T:
    return dice.choices(list(weights), list(weights.values()))[0]


def _between(dice: random.Random, low: int, high: int) -> int:
    """As likely to double as to halve."""
    return round(low * (high / low) ** dice.random())


def _draw(dice: random.Random) -> Case:
    family, op = _pick(dice, FAMILIES), _pick(dice, OP_WEIGHTS)
    dtypes = {name: DTYPE_WEIGHTS[name] for name in FLOATS} if op.endswith("backward") else DTYPE_WEIGHTS
    dtype = _pick(dice, dtypes)
    batch, channels, size = _draw_array(dice, family)
    zeros, ones = (0,) * len(size), (1,) * len(size)
    case = Case(op, dtype, dice.choice(LAYOUTS), batch, channels, size, ones, ones, zeros, ones, name=family)
    if case.method == "forward":
        ignore_nan = dtype in FLOATS and dice.random() < 0.15
        clamp = dtype != "bool" and not case.adaptive and dice.random() < 0.08
        case = replace(case, ignore_nan=ignore_nan, clamp=clamp)
    if case.adaptive:
        output_size = (_pick(dice, OUTPUT_SIZES),) * case.rank
        return replace(case, kernel=output_size, stride=output_size)
    return _with_windows(dice, case)


def _draw_array(dice: random.Random, family: str) -> tuple[int, int, Shape]:
    """The batch, the channels and the pooled sides."""
    if family == "image":
        height = _between(dice, 200, 1600)
        return 1, dice.choice((1, 1, 1, 2, 3, 3, 3, 4)), (height, round(height * dice.uniform(0.7, 1.8)))
    batch = dice.choice((1, 1, 1, 2, 4, 8, 32))
    channels = dice.choice(USUAL_CHANNELS) if dice.random() < 0.7 else _between(dice, 2, 300)
    if family == "features":
        if dice.random() < 0.7:
            return batch, channels, (dice.choice(USUAL_SIDES),) * 2
        return batch, channels, (_between(dice, 6, 200), _between(dice, 6, 200))
    bare = dice.random() < 0.4
    if family == "volume":
        side = _between(dice, 48, 256) if bare else _between(dice, 7, 64)
        size = (_between(dice, 4, side), side, side)
    else:
        size = (_between(dice, 50_000, 2_000_000) if bare else _between(dice, 32, 20_000),)
    return (1, 1, size) if bare else (batch, channels, size)


def _with_windows(dice: random.Random, case: Case) -> Case:
    table = SMALL_WINDOWS
    if case.name != "volume" and dice.random() < (0.12 if case.name == "features" else 0.35):
        table = LARGE_WINDOWS | (LONG_WINDOWS if case.name == "signal" else {})
    windows = [_pick(dice, table)] * case.rank
    if case.rank > 1 and dice.random() < 0.2:
        windows[dice.randrange(case.rank)] = (1, 1) if dice.random() < 0.6 else _pick(dice, SMALL_WINDOWS)
    kernel, stride = zip(*windows, strict=True)
    dilation = 2 if dice.random() < 0.04 else 1
    padded = dice.random() < 0.7
    return replace(
        case,
        kernel=kernel,
        stride=stride,
        padding=tuple((k - 1) // 2 if padded and k > s else 0 for k, s in windows),
        dilation=(dilation,) * case.rank,
        ceil_mode=max(stride) > 1 and dice.random() < 0.1,
    )


def _is_usable(case: Case) -> bool:
    if not FEWEST_ELEMENTS <= case.elements <= MOST_ELEMENTS or (case.reduction, case.dtype) == (
        "avg",
        "bool",
    ):
        return False
    if case.adaptive:
        return sum(case.size) <= MOST_ADAPTIVE_CELLS and math.prod(case.kernel) <= math.prod(case.size)
    visits = case.elements * sum(window.kernel / window.stride for window in case.windows)
    return visits <= MOST_VISITS and all(window.extent <= window.size for window in case.windows)
