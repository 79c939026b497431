"""Which reducer a pass uses, in which types, and with which parameters."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._dtypes import DTYPES, KINDS, DType, finfo, finite_range, is_float, whole_range
from .._native import ffi
from .._problem import Reduction
from .._windows import Windows
from .memory import SCRATCH, View

UNLIMITED = 2**63
# What a sum kernel makes of each kind of element.
ACCUMULATORS = {
    **dict.fromkeys(("u8", "s8", "s16short"), "s16"),
    **dict.fromkeys(("u16", "s16", "f16", "bf16", "f32", "f16nan", "bf16nan", "f32nan"), "f32"),
    **dict.fromkeys(("f64", "f64nan", "f32wide"), "f64"),
    **dict.fromkeys(("u32", "s32", "s64", "s64half"), "s64"),
}
_BYTES_IN_S16 = 128
_EXACT_IN_F32 = 2**23  # a sum below this also rounds rightly when it is divided
_CHAIN_IN_F32 = 64  # additions in a row whose rounding errors stay within a few units


def bits(value: float, dtype: DType) -> int:
    return int(np.array(value, dtype).view(f"u{dtype.itemsize}"))


@functools.lru_cache(maxsize=512)
def params(dtype: DType, bounds: tuple[float, float] | None = None, scale: float = 1, **fields: int) -> Any:
    """A struct simdpool_params whose values have this dtype."""
    values = dict(zip(("min", "max", "scale"), (*(bounds or whole_range(dtype)), scale)))
    if dtype in (np.float32, np.float64):
        ratio = (1, int(scale) or 1) if fields.get("divide") else (scale or 1).as_integer_ratio()
        values["factor"], values["factor_rest"] = _in_two_parts(*ratio, finfo(dtype).nmant + 1)
    unions = {name: {f"u{8 * dtype.itemsize}": bits(value, dtype)} for name, value in values.items()}
    return ffi.new("struct simdpool_params*", {**unions, **fields})


def _in_two_parts(numerator: int, denominator: int, digits: int) -> tuple[float, float]:
    """A ratio of at most 1, cut off after so many binary digits, and the rest.

    An exact ratio gets a rest too small to change a product, as 0 times an infinity would be NaN.
    """
    shift = digits - 1 + (denominator - 1).bit_length() - (numerator.bit_length() - 1)
    head, rest = divmod(numerator << shift, denominator)
    return math.ldexp(head, -shift), math.ldexp(rest / denominator or 1 / 16, -shift)


def division(dtype: DType, bounds: tuple[float, float] | None, divisor: int) -> Any:
    """Multiplies where that is exact."""
    if divisor & (divisor - 1) or divisor == 0:
        return params(dtype, bounds, divisor, divide=True)
    return params(dtype, bounds, 1 / divisor)


def ones(dtype: DType) -> int:
    return (1 << 8 * dtype.itemsize) - 1


def sign_bit(dtype: DType) -> int:
    return 1 << 8 * dtype.itemsize - 1


class Extremum:
    """Max or min. Every pass has the same type, and may fold a cell more than once."""

    idempotent = True

    def __init__(self, reduction: Reduction) -> None:
        dtype = DTYPES[KINDS[reduction.dtype]]
        is_min, is_narrow = reduction.name == "min", dtype.itemsize < 4
        key: dict[str, int] = {"is_boolean": reduction.dtype.kind == "b"}
        if reduction.ignore_nan or (is_min if is_narrow else not is_float(dtype)):
            # These kernels find the max of signed lanes, but for bytes of unsigned ones.
            self._reducer = f"{'k' if is_float(dtype) else 'x'}{8 * dtype.itemsize}_max"
            has_other_sign = (dtype.kind == "u") != (dtype.itemsize == 1)
            key["flip"] = sign_bit(dtype) * has_other_sign ^ ones(dtype) * is_min
        else:
            self._reducer = f"{KINDS[dtype]}_{reduction.name}"
        if is_float(dtype):
            nans = (1 << finfo(dtype).nmant) - 1
            key |= {
                "mask": sign_bit(dtype) - 1,
                "bias": nans if reduction.ignore_nan else -nans & ones(dtype),
            }
        self._partial = params(dtype, None, **key)
        self._final = params(dtype, reduction.clamp, **key)

    def reducer(self, source: View) -> str:
        return self._reducer

    def capacity(self, source: View, lanes: int = 1) -> int:
        return UNLIMITED

    def result(self, source: View) -> str:
        return source.kind

    def is_closed(self, source: View, taps: int) -> bool:
        return True

    def loads_cheaply(self, source: View, taps: int) -> bool:
        return self._reducer[0] != "k" and source.kind not in ("f16", "bf16")

    def can_finish(self, source: View) -> bool:
        return True

    def params(self, source: View, target: View) -> Any:
        return self._partial if target.buffer == SCRATCH else self._final


extremum = functools.lru_cache(maxsize=128)(Extremum)


class Sum:
    """Sums and means of one tile. The accumulators widen from pass to pass, as far as they must."""

    idempotent = False

    def __init__(self, reduction: Reduction, windows: Sequence[Windows]) -> None:
        self.reduction = reduction
        self.decoding: dict[str, int] = {}  # the params of a kind that takes some
        dtype = reduction.dtype
        self._floating = is_float(dtype)
        self._cells = math.prod([along.taps for along in windows])
        self.divisors = (
            1
            if reduction.name == "sum"
            else reduction.divisor or reduction.divisors(windows, reduction.count_include_pad)
        )
        # An integer sum is clamped afterwards, as its bounds may be too large for any accumulator.
        self.bounds = reduction.clamp if self._floating or reduction.name == "mean" else None
        if reduction.divisor and not self._floating:
            self.bounds = self.bounds or finite_range(dtype)

    def reducer(self, source: View) -> str:
        return f"{source.kind}_sum"

    def capacity(self, source: View, lanes: int = 1) -> int:
        """The most taps that one pass may add, if it deals them out to so many lanes."""
        accumulator = ACCUMULATORS[source.kind]
        if accumulator == "s16":
            return _BYTES_IN_S16 * (2 if source.kind == "s16short" else 1)
        if accumulator != "f32":
            return UNLIMITED
        if self._floating:
            return _CHAIN_IN_F32 * lanes
        return (_EXACT_IN_F32 >> 8 * self.reduction.dtype.itemsize) // source.cells

    def result(self, source: View) -> str:
        return source.kind if source.kind == "s16short" else ACCUMULATORS[source.kind]

    def short_result(self, sums: View, taps: int) -> str:
        """The 16-bit type that holds so many of these sums of bytes, if any does. `s16short` adds them."""
        dtype = self.reduction.dtype
        if dtype.itemsize > 1 or sums.kind != "s16" or sums.cells * taps > 2 * _BYTES_IN_S16:
            return ""
        return "s16" if dtype.kind == "i" else "u16"

    def is_closed(self, source: View, taps: int) -> bool:
        """Whether short passes can add so many taps in all without a change of type."""
        return self.result(source) == source.kind and (self._floating or taps <= self.capacity(source))

    def loads_cheaply(self, source: View, taps: int) -> bool:
        """Whether a second pass would add no conversions."""
        return self.is_closed(source, taps)

    def can_finish(self, source: View) -> bool:
        """Whether a pass over `source` can write the result, with no finish kernel after it."""
        accumulator, divisor = ACCUMULATORS[source.kind], self.divisors
        if self.reduction.name == "sum" and not self._floating:
            return accumulator == "s64"
        is_own_type = source.kind == KINDS[self.reduction.dtype] == KINDS[self.reduction.output_dtype]
        if not is_own_type or accumulator == "s64" or not isinstance(divisor, int):
            return False
        return accumulator != "s16" or max(self._cells, 2) <= divisor <= _BYTES_IN_S16

    def params(self, source: View, target: View) -> Any:
        accumulator = ACCUMULATORS[source.kind]
        if target.buffer == SCRATCH or accumulator == "s64":
            return params(DTYPES[accumulator], keep=True, **self.decoding)
        divisor = max(int(self.divisors), 1)
        if accumulator != "s16":
            return division(DTYPES[accumulator], self.bounds, divisor)
        shift = (divisor - 1).bit_length() - 1
        return params(
            DTYPES["s16"], self.bounds, divisor, reciprocal=-(-(1 << 16 + shift) // divisor), shift=shift
        )


Arithmetic = Extremum | Sum
