"""What each operation must compute, in plain NumPy, with the parameters and inputs to try it on.

A reducer draws its options when it is made. `expect` takes the elements of the windows as a matrix
with a row for each tap and a column for each output, and a mask of the taps that are present.
"""

import functools
import re

import ml_dtypes
import numpy as np

from . import values
from .calls import entry, params
from .values import DTYPES, all_bits, bits, is_float, limits, nans, sign_bit, widened


def is_fold(kernel):
    return kernel.operation.removeprefix("hasty") in REDUCERS


def make_reducer(kernel, taps, dice):
    """`taps` is the most that any window has."""
    return REDUCERS[kernel.operation.removeprefix("hasty")](kernel, max(taps, 1), dice)


@functools.cache
def dtypes_of(kernel):
    """The element types that a kernel of any fold can read."""
    size = int(re.search(r"\d+", kernel.dtype)[0]) // 8
    alike = [dtype for dtype in DTYPES.values() if dtype.itemsize == size]
    if kernel.dtype.startswith("k"):
        return sorted(alike, key=is_float, reverse=True)
    if kernel.dtype.startswith("h"):
        return [dtype for dtype in alike if is_float(dtype)]
    if kernel.dtype.startswith("x"):
        return [dtype for dtype in alike if not is_float(dtype)]
    dtype = DTYPES[re.match(r"\D+\d+", kernel.dtype)[0]]
    if kernel.operation.endswith("argmax") and not is_float(dtype):
        return [dtype, *(other for other in alike if not is_float(other) and other != dtype)]
    return [dtype]


class Ordering:
    """What max, min and their arg forms share."""

    def __init__(self, kernel, taps, dice, is_general):
        self.taps = taps
        self.dtype = self.output_dtype = dice.pick(*dtypes_of(kernel))
        self.is_min = (
            dice.one_in(2) if is_general and kernel.dtype != "h16" else kernel.operation.endswith("min")
        )
        self.takes_nan = is_float(self.dtype) and not kernel.operation.startswith("hasty")
        self.ignores_nan = is_general and self.takes_nan and dice.one_in(2)
        self.ladder = values.ladder(self.dtype, dice)
        self.worst, self.best = np.array(limits(self.dtype), self.dtype)[:: -1 if self.is_min else 1]
        self.poison = np.nan if self.takes_nan and not self.ignores_nan else self.best

    def draw(self, size, ends, dice):
        """`ends` are the first and last taps of windows, which are the likeliest to be missed."""
        rungs = values.rungs(size, 1 if dice.tame else self.taps, dice)
        if dice.one_in(2):
            rungs[ends] = values.rungs(len(ends), 2, dice)
        x = (self.ladder[::-1] if self.is_min else self.ladder).take(rungs)
        if self.takes_nan and dice.one_in(2):
            share = dice.pick(0.3 / self.taps, 1 / self.taps, 2 if self.ignores_nan else 0.1 / self.taps)
            values.sprinkle(x, nans(self.dtype), share, dice)
        return x

    def extreme(self, windows, present):
        if self.ignores_nan:
            fold, absent = np.fmin if self.is_min else np.fmax, np.nan
            # NumPy's own rule holds for quiet NaNs only.
            present = present & (windows == windows)
        else:
            fold, absent = np.minimum if self.is_min else np.maximum, self.worst
        return fold.reduce(np.where(present, windows, windows.dtype.type(absent)))

    def __repr__(self):
        return f"{'min' if self.is_min else 'max'} of {self.dtype}, ignores_nan={self.ignores_nan}"


class Extremum(Ordering):
    def __init__(self, kernel, taps, dice):
        is_keyed = kernel.dtype.startswith(("h", "k", "x"))
        super().__init__(kernel, taps, dice, is_keyed)
        dtype, key = self.dtype, {}
        if is_keyed:
            lanes = "u" if kernel.dtype == "x8" else "i"
            key["flip"] = (
                sign_bit(dtype) * (dtype.kind in "ui" and dtype.kind != lanes) ^ all_bits(dtype) * self.is_min
            )
        if is_keyed and is_float(dtype):
            count = 2 ** ml_dtypes.finfo(dtype).nmant - 1
            key |= {"mask": sign_bit(dtype) - 1, "bias": count if self.ignores_nan else 2**64 - count}
        self.bounds = values.draw_bounds(self.ladder, dtype, dice)
        self.params = params(self.bounds, **key)

    def expect(self, windows, present):
        return np.clip(self.extreme(windows, present), *widened(self.bounds))

    def __repr__(self):
        return f"{super().__repr__()}, clamped to {self.bounds}"


class Argmax(Ordering):
    def __init__(self, kernel, taps, dice):
        super().__init__(kernel, taps, dice, is_general=True)
        dtype = self.dtype
        if is_float(dtype):
            flip = sign_bit(dtype) * self.is_min
        else:
            flip = sign_bit(dtype) * (dtype != DTYPES[kernel.dtype]) ^ all_bits(dtype) * self.is_min
        self.params = params(np.array(limits(dtype), dtype), flip=flip, mask=(2**64 - 1) * self.ignores_nan)

    expect = Ordering.extreme

    def winners(self, windows, present, extremes):
        """The first tap that equals the extreme or, if that is NaN, the last NaN."""
        first = (present & (windows == extremes)).argmax(axis=0)
        last_nan = len(windows) - 1 - (present & (windows != windows))[::-1].argmax(axis=0)
        return np.where(extremes != extremes, last_nan, first)


class Sum:
    """Its inputs add up exactly in any order, so no check needs a tolerance."""

    LONGEST_CHAIN = 128  # additions that a `long` kernel may make before it widens the sum

    def __init__(self, kernel, taps, dice):
        [self.dtype] = dtypes_of(kernel)
        self.taps, self.is_long = taps, kernel.variant == "long"
        self.encoding = re.fullmatch(r"\D+\d+(|nan|half|short|wide)", kernel.dtype)[1]
        widest = "f64" if is_float(self.dtype) else "s64"
        self.accumulator = DTYPES[{2: "s16", 4: "f32", 8: widest}[entry(kernel).lane_bytes]]
        self.takes_nan = is_float(self.dtype)
        self.poison = np.nan if self.takes_nan and self.encoding != "nan" else limits(self.dtype)[1]

        can_finish = not (self.is_long or self.encoding or self.accumulator == np.int64)
        self.finishes = can_finish and (self.takes_nan or taps <= 128) and not dice.one_in(3)
        kept = DTYPES["f64"] if self.is_long else self.accumulator
        self.output_dtype = self.dtype if self.finishes else kept
        self.scale, self.divides, self.bounds = 1, False, np.array(limits(self.accumulator), self.accumulator)
        self._draw_range(dice)
        fields = self._draw_division(dice) if self.finishes else {"keep": True, **self._draw_decoding(dice)}
        if not self.finishes and self.dtype.itemsize == 2:
            self.scale = 0.25  # which `keep` must override
        self.params = params(self.bounds, self.scale, **fields)

    def _draw_range(self, dice):
        """Elements are `unit` times an integer from `low` to `high`."""
        chain = min(self.taps, self.LONGEST_CHAIN) if self.is_long else self.taps
        exact = {"int16": 2**15 - 1, "float32": 2**24, "float64": 2**53, "int64": 2**127}
        room = exact[self.accumulator.name] // chain
        if is_float(self.dtype):
            tiny = dice.one_in(6)
            self.unit = float(ml_dtypes.finfo(self.dtype).smallest_subnormal) if tiny else 2**-9
            self.low, self.high = -room, room
            if tiny:
                self.low, self.high = max(-room, -2000), min(room, 2000)
        else:
            self.unit = 1
            self.low, self.high = max(-room, limits(self.dtype)[0]), min(room, limits(self.dtype)[1])
        # Elements that all lie near one end fill the accumulator.
        if dice.one_in(3):
            near = (self.high - self.low) // 50 + 1
            self.low, self.high = dice.pick((self.high - near, self.high), (self.low, self.low + near))

    def _draw_decoding(self, dice):
        if self.encoding == "nan":
            self.counts = dice.one_in(2)
            return {"flip": bits(1, self.accumulator)} if self.counts else {"mask": 2**64 - 1}
        if self.encoding == "half":
            self.is_signed = dice.one_in(2)
            return {"flip": 2**31 * self.is_signed, "bias": 2**31 * self.is_signed}
        return {}

    def _draw_division(self, dice):
        fewest = 1 if is_float(self.dtype) else max(self.taps, 2)
        divisor = dice.pick(max(self.taps, fewest), dice.between(fewest, min(fewest + 9, 128)))
        means = np.linspace(self.low, self.high, 64) * self.unit * self.taps / divisor
        self.bounds = values.draw_bounds(means.astype(self.accumulator), self.accumulator, dice)
        if self.accumulator == np.int16:
            self.scale, self.divides = divisor, True
            return reciprocal_fields(divisor)
        self.divides = divisor.bit_count() > 1 or dice.one_in(2)
        self.scale = divisor if self.divides else 1 / divisor
        return {"divide": self.divides}

    def draw(self, size, ends, dice):
        x = dice.arrays.integers(self.low, self.high, min(size, 4093), endpoint=True)
        x = np.resize((x * self.unit).astype(self.dtype), size)
        if self.takes_nan and dice.one_in(3):
            specials = np.concatenate([nans(self.dtype), np.array(limits(self.dtype) * 2, self.dtype)])
            values.sprinkle(x, specials, 0.3 / self.taps, dice)
        return x

    def expect(self, windows, present):
        if self.encoding == "nan":
            present = present & (windows == windows)
            windows = np.ones_like(windows) if self.counts else windows
        if self.encoding == "half":
            windows = windows >> 32 if self.is_signed else (windows >> 32) & 0xFFFFFFFF
        sums = np.where(present, windows, 0).sum(axis=0, dtype=np.float64 if self.takes_nan else np.int64)
        if not self.finishes:
            return sums.astype(self.output_dtype)
        # An integer mean is rounded once only. A float one is rounded to the accumulator on the way.
        sums = sums.astype(self.accumulator if self.takes_nan else np.float64)
        return rounded(
            np.clip(sums / self.scale if self.divides else sums * self.scale, *self.bounds), self.dtype
        )

    def __repr__(self):
        return f"sum: { ({name: value for name, value in vars(self).items() if name != 'params'}) }"


REDUCERS = {"max": Extremum, "min": Extremum, "argmax": Argmax, "sum": Sum}


def reciprocal_fields(divisor):
    """How 16-bit accumulators are told to divide."""
    shift = (divisor - 1).bit_length() - 1
    return {"reciprocal": -(-(2 ** (16 + shift)) // divisor), "shift": shift}


def rounded(numbers, dtype):
    """To nearest, ties to even. The 16-bit floats are reached through float32."""
    if not is_float(dtype):
        return np.rint(numbers).astype(dtype)
    return (numbers.astype(np.float32) if dtype.itemsize == 2 else numbers).astype(dtype)
