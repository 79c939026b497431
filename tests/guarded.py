"""Arrays between inaccessible pages: touching one byte past the flush edge kills the process."""

import ctypes
import mmap

import numpy as np

PROT_NONE = 0
_mprotect = ctypes.CDLL(None, use_errno=True).mprotect
_mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def guarded(array, flush="end"):
    """A dense, writable copy of `array` whose "end" or "start" touches a guard page.

    The copy keeps the order of the axes in memory. Its pages are unmapped when it is collected.
    """
    array = np.asarray(array)
    page = mmap.PAGESIZE
    body = -(-array.nbytes // page) * page
    offset = page + {"start": 0, "end": body - array.nbytes}[flush]

    memory = mmap.mmap(-1, page + body + page, flags=mmap.MAP_PRIVATE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for guard in (address, address + page + body):
        if _mprotect(guard, page, PROT_NONE):
            raise OSError(ctypes.get_errno(), "mprotect failed")

    strides = None if array.flags.c_contiguous else np.empty_like(array).strides
    copy = np.ndarray(array.shape, array.dtype, memory, offset, strides)
    copy[...] = array
    return copy
