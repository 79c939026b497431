"""The guard pages that the other tests rely on really trap."""

import signal

import numpy as np
import pytest

from tests.guarded import guarded
from tests.processes import python


@pytest.mark.parametrize("flush", ["start", "end"])
def test_the_copy_has_the_same_values_and_layout(flush):
    x = np.arange(3 * 50 * 70, dtype=np.float32).reshape(3, 50, 70).transpose(1, 2, 0)
    copy = guarded(x, flush)
    assert np.array_equal(copy, x)
    assert copy.strides == x.strides
    assert not np.shares_memory(copy, x)


@pytest.mark.native
@pytest.mark.parametrize(("flush", "inside", "outside"), [("start", 0, -1), ("end", 99, 100)])
def test_one_byte_past_the_flush_edge_is_fatal(flush, inside, outside):
    code = f"""
import ctypes, signal
from tests.guarded import guarded
for fault in (signal.SIGSEGV, signal.SIGBUS):
    signal.signal(fault, signal.SIG_DFL)  # a sanitizer would turn the signal into an exit status
x = guarded(bytearray(100), {flush!r})
for offset in ({inside}, {outside}):
    ctypes.c_char.from_address(x.ctypes.data + offset).value
    print("read", offset, flush=True)
"""
    process = python("-c", code)
    assert process.stdout == f"read {inside}\n"
    assert -process.returncode in (signal.SIGSEGV, signal.SIGBUS)
