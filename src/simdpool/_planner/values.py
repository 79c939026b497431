"""The steps that give one tile its values."""

from collections.abc import Sequence

from .._dtypes import DTYPES, is_float
from .._problem import Reduction
from .._windows import Windows, unpooled
from .arithmetic import ACCUMULATORS, Sum, bits, extremum, ones
from .finish import finish
from .memory import View, scratch_for
from .program import Program
from .strategies import reduce


def reads_twice(reduction: Reduction) -> bool:
    """Whether a second sum has to count the numbers, or to add up the high halves of 64-bit integers."""
    has_halves = reduction.name == "mean" and reduction.dtype.itemsize == 8 and not is_float(reduction.dtype)
    return has_halves or (reduction.ignore_nan and not reduction.selects)


def add_values(
    program: Program, reduction: Reduction, source: View, windows: Sequence[Windows], target: View
) -> None:
    if reduction.selects:
        reduce(program, extremum(reduction), source, windows, target)
        return
    arithmetic = Sum(reduction, windows)
    dtype = reduction.dtype

    def sums(kind: str, **decoding: int) -> View:
        arithmetic.decoding = decoding
        return reduce(program, arithmetic, source._replace(kind=kind), windows, scratch_for(windows))

    if reduction.ignore_nan:
        kind = f"{source.kind}nan"
        lane = DTYPES[ACCUMULATORS[kind]]
        finish(
            program, arithmetic, sums(kind, mask=ones(lane)), windows, target, sums(kind, flip=bits(1, lane))
        )
    elif reads_twice(reduction):
        sign = 2**31 if dtype.kind == "i" else 0
        wrapped, highs = sums("s64"), sums("s64half", flip=sign, bias=sign)
        finish(program, arithmetic, wrapped, windows, target, highs)
    else:
        reduce(
            program,
            arithmetic,
            source._replace(kind="s64") if source.kind == "u64" else source,
            windows,
            target,
        )
        if reduction.name == "sum" and not is_float(dtype):
            add_clamp(program, reduction, windows, target)


def add_clamp(program: Program, reduction: Reduction, windows: Sequence[Windows], target: View) -> None:
    """Clamps a finished tile in place, for the kernels that do not."""
    if reduction.clamp:
        arithmetic = extremum(Reduction("max", reduction.output_dtype, reduction.clamp))
        reduce(program, arithmetic, target, [unpooled(along.outputs) for along in windows], target)
