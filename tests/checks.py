"""Runs a case between guard pages and compares it with the reference.

A failure's message is a script that repeats it. A stray access kills the process instead: run the test
again with `--log-cli-level=DEBUG`, and the last script logged is the one.
"""

import logging
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

import simdpool
from simdpool.testing import STRATEGIES, planning
from tests import reference
from tests.cases import Case
from tests.guarded import guarded

__all__ = ["Case", "Setting", "check_backward", "check_forward", "check_indices", "check_unpool"]

SCRIPT = "from math import inf\nfrom tests.checks import *\n%s%r"
POISON = 0xA5


@dataclass(frozen=True)
class Setting:
    """Everything about a call that must not change its result."""

    isa: str = simdpool.available_isas()[0]
    strategy: str | None = None
    tile_bytes: int | None = None
    threads: int = 1
    flush: str = "end"

    @contextmanager
    def applied(self):
        with (
            simdpool.use_isa(self.isa),
            simdpool.use_threads(self.threads),
            planning(strategy=self.strategy, tile_bytes=self.tile_bytes),
        ):
            yield


def reachable_strategies():
    """Not every CPU has the kernels for these."""
    families = {k.family for k in simdpool.microkernels() if k.isa in simdpool.available_isas()}
    return set(STRATEGIES) - ({"ladder", "bands", "patches"} - families)


def assert_between(actual, least, greatest):
    """The same shape and dtype, NaN in the same places, and every other value within the two bounds."""
    assert (actual.shape, actual.dtype) == (least.shape, least.dtype)
    if actual.tobytes() == least.tobytes():
        return
    if reference.is_float(actual.dtype):
        with np.errstate(invalid="ignore"):
            actual, least, greatest = (array.astype(np.float64) for array in (actual, least, greatest))
    elif actual.dtype == bool:
        actual = actual.view(np.uint8)  # a true that is not 1 is wrong
    right = np.where(least != least, actual != actual, (least <= actual) & (actual <= greatest))
    if not right.all():
        first = tuple(np.argwhere(~right)[0].tolist())
        wanted = " to ".join(dict.fromkeys([str(least[first]), str(greatest[first])]))
        raise AssertionError(
            f"{(~right).sum()} of {right.size} values are wrong; at {first}: {actual[first]}, not {wanted}"
        )


def assert_same(actual, expected):
    """Equal, up to the sign of a zero and the payload of a NaN."""
    assert_between(actual, expected, expected)


def poisoned(shape, dtype):
    """An output array in which a cell left unwritten shows."""
    dtype = np.dtype(dtype)
    return np.full(shape, np.frombuffer(bytes([POISON]) * dtype.itemsize, f"u{dtype.itemsize}")).view(dtype)


@contextmanager
def _running(check, case, setting, *arguments):
    """Applies the setting, and gives functions that put an input and a fresh output by a guard page."""
    call = (check.__name__, (case, setting, *arguments))
    logging.getLogger(__name__).debug(SCRIPT, *call)
    inputs = []

    def place(array):
        inputs.append((guarded(case.lay_out(array), setting.flush), array))
        return inputs[-1][0]

    def blank(shape, dtype):
        return guarded(case.lay_out(poisoned(shape, dtype)), setting.flush)

    try:
        with setting.applied():
            yield place, blank
        assert all(copy.tobytes() == array.tobytes() for copy, array in inputs), "an input was written to"
    except Exception as error:
        raise AssertionError(f"{type(error).__name__}: {error}\n{SCRIPT % call}") from error


def check_forward(case, setting):
    with _running(check_forward, case, setting) as (place, blank):
        out = blank(case.right.shape, case.right.dtype)
        assert case.op(place(case.x), out=out) is out
        assert_between(out, *case.result_range)


def check_indices(case, setting, dtype="int64", relative=False):
    with _running(check_indices, case, setting, dtype, relative) as (place, blank):
        y, indices = blank(case.right.shape, case.dtype), blank(case.right.shape, dtype)
        case.op.with_indices(place(case.x), dtype=np.dtype(dtype), relative=relative, out=(y, indices))
        assert_between(y, *case.result_range)
        assert_same(indices, case.right.indices(relative).astype(dtype))


def check_backward(case, setting, index_dtype=None, relative=False):
    """With an `index_dtype` the operator is handed the indices; without, it finds them."""
    with _running(check_backward, case, setting, index_dtype, relative) as (place, blank):
        out = blank(case.shape, case.dtype)
        indices = place(case.right.indices(relative).astype(index_dtype)) if index_dtype else None
        assert case.op.backward(place(case.grad), place(case.x), indices, relative=relative, out=out) is out
        assert_between(out, *case.gradient_range)


def check_unpool(case, setting, index_dtype="int64"):
    with _running(check_unpool, case, setting, index_dtype) as (place, blank):
        # Windows that share a winner get different values, so that the order of the writes shows.
        y = np.resize(case.x, case.right.shape)
        indices, axes = case.right.indices().astype(index_dtype), case.right.axes
        out = blank(case.shape, case.dtype)
        assert simdpool.max_unpool(place(y), place(indices), case.shape, axes=axes, out=out) is out
        assert_same(out, reference.unpool(y, indices, case.shape, axes))


def index_dtypes(case, relative):
    """The index dtypes that are wide enough for the case, narrowest first."""
    positions = case.right.taps if relative else np.prod([case.shape[axis] for axis in case.right.axes])
    return ["int8"] * (relative and positions <= 128) + ["int32", "int64"]
