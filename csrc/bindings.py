"""Tells cffi what to bind: the headers as they are, less their preprocessor lines."""

import re
from pathlib import Path

import numpy
from cffi import FFI

HEADERS = ("simdpool.h", "registry.h", "plan.h", "python/shortcut.h")

ffi = FFI()
for name in HEADERS:
    ffi.cdef(re.sub(r"^#.*", "", Path("csrc", name).read_text(), flags=re.MULTILINE))
ffi.set_source(
    "simdpool._native",
    '#include "python/shortcut.h"',
    sources=["csrc/python/shortcut.c"],
    include_dirs=["csrc", numpy.get_include()],
    extra_compile_args=["-O2", "-g0"],  # a CFLAGS in the environment would take Python's -O2 away
    extra_link_args=["-pthread"],
)
