"""Element types, and inputs on which a wrong comparison shows."""

import functools

import ml_dtypes
import numpy as np

DTYPES = {
    **{f"u{8 * size}": np.dtype(f"u{size}") for size in (1, 2, 4, 8)},
    **{f"s{8 * size}": np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
}
_RUNGS = 256


def is_float(dtype):
    return dtype.kind not in "iu"


def unsigned(dtype):
    return DTYPES[f"u{8 * dtype.itemsize}"]


def sign_bit(dtype):
    return 1 << 8 * dtype.itemsize - 1


def all_bits(dtype):
    return 2 * sign_bit(dtype) - 1


def bits(value, dtype):
    return int(np.array(value, dtype).view(unsigned(dtype)))


@functools.cache
def limits(dtype):
    return (-np.inf, np.inf) if is_float(dtype) else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def widened(array):
    """The same values, in a type that NumPy compares quickly."""
    return array.astype(np.float32) if is_float(array.dtype) and array.itemsize == 2 else array


@functools.cache
def nans(dtype):
    """Positive and negative in turn: the pattern next to infinity, the usual one and the last."""
    patterns = (bits(np.inf, dtype) + 1, bits(np.nan, dtype), sign_bit(dtype) - 1)
    signed = [pattern | sign for pattern in patterns for sign in (0, sign_bit(dtype))]
    return np.array(signed, unsigned(dtype)).view(dtype)


@functools.cache
def _specimens(dtype):
    """Numbers in ascending order: the ends, the zeros, and random patterns with their neighbours."""
    landmarks = [0, sign_bit(dtype), *(bits(limit, dtype) for limit in limits(dtype))]
    patterns = np.random.default_rng(0).integers(0, all_bits(dtype), 200, unsigned(dtype))
    patterns = np.concatenate([np.array(landmarks, patterns.dtype), patterns])
    half = patterns.dtype.type(1 << 4 * dtype.itemsize - 1)
    numbers = np.unique([patterns - 1, patterns, patterns + 1, patterns ^ half]).view(dtype)
    numbers = numbers[~np.isnan(widened(numbers))]
    return numbers[np.argsort(widened(numbers), kind="stable")]


def ladder(dtype, dice):
    """Ascending numbers: from the whole range, or a few neighbours many times over, which tie."""
    numbers = _specimens(dtype)
    if dice.one_in(3):
        middle = np.searchsorted(widened(numbers), 0 if limits(dtype)[0] else sign_bit(dtype) - 1)
        first = dice.pick(0, len(numbers) - 4, middle - 1, dice.between(0, len(numbers) - 4))
        numbers = numbers[first : first + 4]
    return numbers[np.arange(_RUNGS) * (2 * len(numbers) - 1) // (2 * _RUNGS - 2)]


@functools.cache
def _rungs(taps):
    return (np.random.default_rng(taps).random(16381) ** taps * _RUNGS).astype(np.uint8)


def rungs(size, taps, dice):
    """Places on a ladder, so few of them high that the highest of `taps` may be anywhere on it.

    With even odds, every long window would hold the top value, whichever taps a kernel missed.
    """
    stock = _rungs(1 << taps.bit_length() - 1)
    first = dice.between(0, len(stock) - 1)
    return np.tile(stock, (first + size) // len(stock) + 1)[first : first + size]


def sprinkle(array, specials, share, dice):
    count = int(share * array.size) + 1
    array[dice.arrays.integers(0, array.size, count)] = specials[
        dice.arrays.integers(0, len(specials), count)
    ]


def draw_bounds(ascending, dtype, dice):
    """A clamp with both sides, one or none, that leaves the middle of `ascending` alone."""
    low, high = limits(dtype)
    if dice.one_in(2):
        third = (len(ascending) - 1) // 3
        lower, upper = ascending[dice.between(0, third)], ascending[-1 - dice.between(0, third)]
        low, high = dice.pick((lower, upper), (lower, high), (low, upper))
    return np.array([low, high], dtype)
