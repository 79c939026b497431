"""One decisive element at each tap of a window in turn: a NaN of either sign, or an integer's extreme."""

import ctypes
import ctypes.util

import numpy as np
import pytest

from simdpool._native import lib

from .calls import Memory
from .families import regular_call
from .reducers import dtypes_of, is_fold
from .selection import each_kernel
from .values import is_float, nans

FE_INVALID = 1  # on x86


def call_with_targets(kernel, copies):
    """A call, and elements of its input that each lie in another row, `copies` of them for each tap."""
    run = 5 * kernel.width + 1  # an unrolled turn, a single one, and a tail
    taps = len(regular_call(kernel, 1, 1, run).taps)
    rows = np.arange(copies * taps)
    call = regular_call(kernel, len(rows), 1, run)
    tap = rows // copies
    elements, present = (array.reshape(taps, len(rows), -1)[tap, rows] for array in (call.taps, call.present))
    # Any of the row's outputs that has this tap.
    chosen = (present * (1 + np.random.default_rng(0).random(present.shape))).argmax(axis=1)
    assert present[rows, chosen].all()
    return call, elements[rows, chosen]


def is_hasty(kernel):
    return kernel.operation.startswith("hasty")


def takes_floats(kernel):
    return is_fold(kernel) and is_float(dtypes_of(kernel)[0])


@each_kernel(lambda kernel: takes_floats(kernel) and not is_hasty(kernel))
def test_nan_of_either_sign(kernel):
    call, targets = call_with_targets(kernel, copies=2)
    call.input[targets] = np.resize(nans(call.input.dtype), len(targets))
    call.check(Memory("end"))


@each_kernel(lambda kernel: is_fold(kernel) and not takes_floats(kernel) and kernel.operation != "sum")
def test_extreme_integer(kernel):
    call, targets = call_with_targets(kernel, copies=1)
    call.input[call.input == call.reducer.best] = call.reducer.worst
    call.input[targets] = call.reducer.best
    call.check(Memory("end"))


@pytest.fixture(scope="module")
def libm():
    return ctypes.CDLL(ctypes.util.find_library("m"))


@each_kernel(is_hasty)
def test_hasty_kernel_raises_the_flag_for_any_nan_and_only_then(kernel, libm):
    if not lib.simdpool_flags_nans():
        pytest.skip(f"this CPU never raises the flag that {kernel.name} needs")
    call, targets = call_with_targets(kernel, copies=2)
    outputs = call.expected()

    def raises_flag():
        memory = Memory("end")
        function, arguments, _ = call.bind(memory, *map(memory.blank, outputs))
        libm.feclearexcept(FE_INVALID)
        function(*arguments)
        return bool(libm.fetestexcept(FE_INVALID))

    assert not raises_flag()
    for target, nan in zip(targets, np.resize(nans(call.input.dtype), len(targets))):
        number, call.input[target] = call.input[target], nan
        assert raises_flag(), f"NaN at element {target}"
        call.input[target] = number
