"""A case with its arrays, and the check that a contestant solves it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from . import reference
from .case import DTYPES, FLOATS, Case, Shape

PAGE_BYTES = 4096
# Where malloc starts a large array in its first page. Left to chance, one array in four would land on a
# cache line, and times would change from run to run.
MALLOC_OFFSET = 16
# Not zero, so that a backward pass that forgets to clear its result fails the check.
FILLER_BYTE = 0x5A
NAN_SHARE = 0.1
# Keeps sums of 64-bit integers exact in the reference's float64.
LARGEST_INTEGER = 2**30
# The error allowed in a sum, relative to the largest result.
SUM_TOLERANCE = {"f64": 1e-10, "f32": 1e-4, "f16": 2e-3, "bf16": 2e-2}


@dataclass(frozen=True)
class Contestant:
    """One way to solve a problem. Only `run` is timed; `read` turns what it returned into arrays."""

    name: str
    variant: str
    run: Callable[[], object]
    read: Callable[..., Sequence[np.ndarray]]


def allocate(shape: Shape, dtype: np.dtype, offset: int = MALLOC_OFFSET) -> np.ndarray:
    """An array of filler whose pages are all mapped, starting `offset` bytes into one."""
    size = math.prod(shape) * dtype.itemsize
    block = np.full(size + PAGE_BYTES, FILLER_BYTE, np.uint8)
    start = (offset - block.ctypes.data) % PAGE_BYTES
    return block[start : start + size].view(dtype).reshape(shape)


def placed(values: np.ndarray, offset: int = MALLOC_OFFSET) -> np.ndarray:
    """A C-ordered copy of `values`, starting `offset` bytes into a page."""
    copy = allocate(values.shape, values.dtype, offset)
    copy[...] = values
    return copy


class Problem:
    """The operands of a case, the buffers that simdpool and the floor write, and the right answer."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self._random = np.random.default_rng(0)
        self.x = self._draw(case.input_shape)
        if case.ignore_nan:
            self.x[self._random.random(self.x.shape, np.float32) < NAN_SHARE] = np.nan

        if case.method == "backward":
            self.grad = self._draw(case.output_shape)
            self.reads = [self.grad, self.indices] if case.selects else [self.grad]
            self.writes = [allocate(case.input_shape, self.x.dtype)]
        elif case.method == "unpool":
            self.reads = [placed(reference.forward(case, self.x)), self.indices]
            self.writes = [allocate(case.input_shape, self.x.dtype)]
        else:
            self.reads = [self.x]
            self.writes = [allocate(case.output_shape, reference.result_dtype(case))]
        if case.method == "with_indices":
            self.writes.append(allocate(case.output_shape, np.dtype(np.int64)))

    @cached_property
    def aligned_x(self) -> np.ndarray:
        """The input for the peers, whose own allocators would align it."""
        return placed(self.x, offset=0)

    @cached_property
    def indices(self) -> np.ndarray:
        return placed(reference.indices(self.case, self.x))

    @cached_property
    def expected(self) -> list[np.ndarray]:
        case = self.case
        if case.method == "forward":
            return [reference.forward(case, self.x)]
        if case.method == "with_indices":
            return [reference.forward(case, self.x), self.indices]
        if case.method == "unpool":
            return [reference.unpool(case, self.x, self.indices)]
        if case.selects:
            return [reference.route_gradient(case, self.grad, self.indices)]
        return [reference.spread_gradient(case, self.grad)]

    def new_output(self) -> np.ndarray:
        """An aligned buffer for a peer's result."""
        return allocate(self.writes[0].shape, self.writes[0].dtype, offset=0)

    def is_solved_by(self, contestant: Contestant, *, any_rounding: bool = False) -> bool:
        """Run the contestant once. `any_rounding` lets an integer average be off by one."""
        results = contestant.read(contestant.run())
        return all(
            result.size == expected.size
            and self._matches(result.reshape(expected.shape), expected, any_rounding)
            for result, expected in zip(results, self.expected, strict=True)
        )

    def _matches(self, result: np.ndarray, expected: np.ndarray, any_rounding: bool) -> bool:
        case = self.case
        if np.array_equal(result, expected):
            return True
        result, expected = result.astype(np.float64), expected.astype(np.float64)
        if case.selects and case.method != "backward":
            tolerance = 0.0
        elif case.dtype in FLOATS:
            tolerance = SUM_TOLERANCE[case.dtype] * np.abs(np.nan_to_num(expected)).max()
        else:
            tolerance = float(any_rounding and case.reduction == "avg")
        return np.allclose(result, expected, rtol=0, atol=tolerance, equal_nan=True)

    def _draw(self, shape: Shape) -> np.ndarray:
        array = allocate(shape, DTYPES[self.case.dtype])
        if self.case.dtype in FLOATS:
            # Both signs, with a mean away from zero so that a wrong divisor shows.
            np.subtract(self._random.random(shape, np.float32), 0.25, out=array, casting="unsafe")
        elif self.case.dtype == "bool":
            # The winning value is rare, or nearly every window would hold it.
            array[...] = (self._random.random(shape, np.float32) < 0.05) ^ (self.case.reduction == "min")
        else:
            limits = np.iinfo(array.dtype)
            low, high = max(limits.min, -LARGEST_INTEGER), min(limits.max, LARGEST_INTEGER)
            array[...] = self._random.integers(low, high, shape, array.dtype, endpoint=True)
        return array
