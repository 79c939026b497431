"""One window that is too large to copy whole, such as a big-endian file's mean, pooled piece by piece."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._arrays import Array
from ._dtypes import DTYPES, finite_range, is_float, sum_dtype
from ._problem import Problem, Reduction
from ._windows import Sliding, adaptive

Pool = Callable[[Problem, Array, list[Array], tuple[int, ...]], object]


def pool_one_window(
    problem: Problem, x: Array, outputs: Sequence[Array], relative: bool, piece_bytes: int, pool: Pool
) -> None:
    """`pool` is what pools each piece, and then the pieces' results."""

    def whole(reduction: Reduction, values: Array) -> list[Any]:
        """The value of one window over a vector, and its index if the caller wants one."""
        results = [np.empty(1, reduction.output_dtype), np.empty(1, np.int64)][: len(outputs)]
        windows = (adaptive(len(values), 1),)
        pool(Problem(reduction, windows, (0,), values.shape), np.ascontiguousarray(values), results, (0,))
        return [result[0] for result in results]

    reduction, tables = problem.reduction, [along.table() for along in problem.windows]
    cells = x[tuple(slice(starts[0], None, w.step) for w, (starts, _) in zip(problem.windows, tables))]
    cells = cells[tuple(slice(counts[0]) for _, counts in tables)]
    dtype = reduction.dtype
    if not reduction.selects:
        dtype = DTYPES["f64"] if is_float(dtype) else sum_dtype(dtype)
    pieces: Any = np.nditer(
        [cells],
        ["external_loop", "buffered", "zerosize_ok"],
        [["readonly", "aligned"]],
        op_dtypes=[dtype],
        order="C" if outputs[1:] else "K",
        buffersize=max(piece_bytes // dtype.itemsize, 2),
    )
    if not reduction.selects:
        with np.errstate(over="ignore"):
            outputs[0][...] = _total(problem, pieces, lambda v: whole(Reduction("sum", dtype), v)[0].item())
        return

    found = [(pieces.iterindex, *whole(reduction._replace(clamp=None), piece)) for piece in pieces]
    if not found:  # a dilated window that misses every cell, which the caller fills
        return
    outputs[0][...], *winner = whole(reduction, np.array([each[1] for each in found], dtype))
    if winner:
        first, _, index = found[winner[0]]
        taps = np.unravel_index(first + index, cells.shape)
        places = [
            tap + (w.skipped()[0] if isinstance(w, Sliding) else 0) if relative else starts[0] + tap * w.step
            for tap, w, (starts, _) in zip(taps, problem.windows, tables)
        ]
        outputs[1][...] = np.dot(places, problem.index_weights(relative)) + problem.first_index * (
            not relative
        )


def _total(problem: Problem, pieces: Any, add_up: Callable[[Array], Any]) -> Any:
    """The window's sum or mean. Python's own numbers hold the total."""
    reduction, output_dtype = problem.reduction, problem.output_dtype
    divisor = reduction.divisor or int(
        np.sum(reduction.divisors(problem.windows, reduction.count_include_pad))
    )
    total: Any = 0
    nans = 0
    for piece in pieces:
        if is_float(piece.dtype):
            numbers = piece[piece == piece] if reduction.ignore_nan else piece
            nans += len(piece) - len(numbers)
            total += add_up(numbers) if len(numbers) else 0
        else:  # in halves, which cannot overflow
            total += (add_up(piece >> 32) << 32) + add_up(piece & 0xFFFFFFFF)

    if nans and nans == pieces.itersize:
        return np.nan
    if reduction.name == "mean":
        divisor = max(divisor - nans * (not reduction.divisor), 1)
        total = total / divisor if is_float(output_dtype) else _rounded_quotient(total, divisor)
    elif not is_float(output_dtype):
        total = np.uint64(total % 2**64).astype(output_dtype).item()  # wraps, as np.sum does
    if is_float(output_dtype):
        return np.clip(total, *reduction.clamp) if reduction.clamp else np.float64(total)
    low, high = reduction.clamp or finite_range(output_dtype)
    return min(max(total, low), high)


def _rounded_quotient(total: int, divisor: int) -> int:
    """Half to even. `fractions` would do it, but is slow to import."""
    quotient, rest = divmod(total, divisor)
    return quotient + (2 * rest + quotient % 2 > divisor)
