"""A pooling problem as a few literals, from which its arrays and its right answers follow."""

import math
from dataclasses import dataclass
from functools import cached_property

import ml_dtypes
import numpy as np

import simdpool
from tests.reference import REDUCTIONS, Pooling, finite_range, is_float

FLOATS = ("float32", "float16", "bfloat16", "float64")
INTEGERS = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64")
DTYPES = (*FLOATS, *INTEGERS, "bool")

OPERATORS = tuple(REDUCTIONS)
SELECTING = tuple(name for name, reduction in REDUCTIONS.items() if reduction in ("max", "min"))
FUNCTIONS = {
    "MaxPool": "max_pool",
    "MinPool": "min_pool",
    "AvgPool": "avg_pool",
    "SumPool": "sum_pool",
    "AdaptiveMaxPool": "adaptive_max_pool",
    "AdaptiveAvgPool": "adaptive_avg_pool",
}


def dtypes_of(operator):
    return [dtype for dtype in DTYPES if dtype != "bool" or REDUCTIONS[operator] != "mean"]


def window(operator, size):
    """The operator's one required argument."""
    return {"output_size" if operator.startswith("Adaptive") else "kernel": size}


def _from_unit_range(values, dtype):
    """Spreads -1..1 over an integer dtype, or over -16..16 for a float."""
    if is_float(dtype):
        return (values * 16).astype(dtype)
    lowest, highest = finite_range(dtype)
    return np.floor(lowest + (np.clip(values, -1, 1 - 1e-9) + 1) / 2 * (highest - lowest + 1)).astype(dtype)


def _special_values(dtype):
    if not is_float(dtype):
        lowest, highest = finite_range(dtype)
        middle = (lowest + highest) // 2
        return np.array([lowest, highest, lowest + 1, highest - 1, middle, middle + 1], dtype)
    large = min(1e20, finite_range(dtype)[1])
    tiny = float(ml_dtypes.finfo(dtype).smallest_subnormal)
    positive = np.array([np.nan, np.inf, 0, large, tiny], dtype).view(f"u{dtype.itemsize}")
    # The NaN next to infinity and the one with every bit set are where an integer key goes wrong.
    sign = positive.dtype.type(1 << (8 * dtype.itemsize - 1))
    positive = np.append(positive, [positive[1] + 1, sign - 1])
    return np.append(positive, positive | sign).view(dtype)


def peaks(rng, shape, dtype, taps):
    """Long tails, so that even large windows differ in their extremes. Often all of one sign."""
    if dtype.kind == "b":
        return (rng.random(shape) < 1 / (taps + 1)) ^ (rng.random() < 0.5)
    spread = rng.laplace(size=shape) / (math.log(taps) + 3)
    centre = rng.choice([0, 0, -0.5, 0.5])
    x = _from_unit_range(centre + spread * (1 - abs(centre)), dtype)
    if dtype.kind in "iu" and dtype.itemsize == 8:
        x ^= rng.integers(0, 2**16, shape, dtype)  # the bits that float64 cannot supply
    return x


def ties(rng, shape, dtype, taps):
    """Three neighbouring values, with zeros of both signs."""
    steps = rng.integers(-1, 2, shape) * (rng.random(shape) < 3 / (taps + 3))
    if is_float(dtype):
        return (steps * rng.choice([-1.0, 1.0], shape)).astype(dtype)
    return (steps + (finite_range(dtype)[1] // 2 if dtype.kind == "u" else 0)).astype(dtype)


def specials(rng, shape, dtype, taps):
    """Peaks, with a NaN, an infinity or an end of the range in about every other window."""
    chosen = rng.random(shape) < 0.6 / taps
    return np.where(chosen, rng.choice(_special_values(dtype), shape), peaks(rng, shape, dtype, taps))


def flood(rng, shape, dtype, taps):
    """NaN, an infinity or an end of the range nearly everywhere: many windows hold nothing else."""
    fills = [np.nan, -np.nan, np.inf, -np.inf] if is_float(dtype) else finite_range(dtype)
    fill = np.array(fills, dtype)[rng.integers(len(fills))]
    return np.where(rng.random(shape) < 0.6 / taps, peaks(rng, shape, dtype, taps), fill)


VALUES = {make.__name__: make for make in (peaks, ties, specials, flood)}


@dataclass(frozen=True)
class Case:
    operator: str
    shape: tuple
    dtype: str
    arguments: dict
    values: str = "peaks"
    seed: int = 0
    order: tuple | None = None  # the axes in memory, slowest first; None is C order

    @cached_property
    def op(self):
        return getattr(simdpool, self.operator)(**self.arguments)

    @cached_property
    def x(self):
        taps = Pooling(self.operator, np.zeros(self.shape), **self.arguments).taps
        rng = np.random.default_rng(self.seed)
        return self.lay_out(VALUES[self.values](rng, self.shape, np.dtype(self.dtype), taps))

    @cached_property
    def right(self):
        return Pooling(self.operator, self.x, **self.arguments)

    @cached_property
    def slack(self):
        """The error allowed in a float sum, as a part of the sum of its terms' magnitudes."""
        return float(np.finfo(np.float64 if self.dtype == "float64" else np.float32).eps) * (
            3 + math.sqrt(self.right.taps)
        )

    @cached_property
    def result_range(self):
        """The least and the greatest right result. They differ only for float sums."""
        if self.right.selects or not is_float(self.dtype):
            return (self.right.values(),) * 2
        return self.right.values(-self.slack), self.right.values(self.slack)

    @cached_property
    def grad(self):
        grad = np.random.default_rng(self.seed).normal(size=self.right.shape)
        if "clamp" in self.arguments and not self.right.selects:
            # Whether the clamp moved a sum that is within rounding of a bound is open.
            slack = self.slack + float(ml_dtypes.finfo(self.dtype).eps)
            grad[self.right.within_rounding_of_a_bound(slack)] = 0
        return self.lay_out(grad.astype(self.dtype))

    @cached_property
    def gradient_range(self):
        exact = self.right.backward(self.grad)
        overlap = math.prod(-(-self.right.shape[axis] // self.shape[axis]) for axis in self.right.axes)
        error = self.slack * math.sqrt(overlap) * self.right.backward(abs(self.grad))
        return (exact - error).astype(self.dtype), (exact + error).astype(self.dtype)

    def lay_out(self, array):
        """`array` with its axes in this case's order in memory."""
        if self.order is None:
            return np.ascontiguousarray(array)
        return np.ascontiguousarray(array.transpose(self.order)).transpose(np.argsort(self.order))
