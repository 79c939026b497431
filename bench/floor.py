"""The memory floor: the fastest of several C loops that read the input once and write the output once."""

import functools
import hashlib
import importlib.util
import platform
import sysconfig
import tempfile
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import cffi
import numpy as np

from . import machine, timing
from .problem import Problem

SOURCE = Path(__file__).with_name("floor.c")
CACHE = Path(__file__).with_name("__pycache__")
FLAGS = ["-O3", "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"]
DECLARATION = "uint64_t touch_once(void*, size_t, void*, size_t, size_t, size_t, size_t, int);"
STORE_PLAIN, STORE_PAST_CACHE, STORE_MEMSET = range(3)
TRIAL_SECONDS = 5e-4
FINALISTS = 2


class Variant(NamedTuple):
    """`step_bytes` of the smaller buffer are handled between turns; None reads all, then writes all."""

    step_bytes: int | None
    streams: int
    prefetch_bytes: int
    store: int


# Which one wins depends on the CPU, on the cache that the arrays fit in, and on their ratio.
VARIANTS = [
    Variant(None, 1, 0, STORE_PLAIN),
    Variant(None, 1, 1024, STORE_PLAIN),
    Variant(None, 1, 0, STORE_MEMSET),
    Variant(None, 1, 1024, STORE_MEMSET),
    Variant(256, 1, 0, STORE_PLAIN),
    Variant(1024, 1, 1024, STORE_PAST_CACHE),
    Variant(1024, 2, 0, STORE_PAST_CACHE),
]


def fastest_calls(problem: Problem) -> list[timing.Call]:
    """The variants that did best in a short trial, on the very arrays that simdpool uses."""
    calls = [variant_call(problem, variant) for variant in VARIANTS]
    return sorted(calls, key=lambda call: timing.take_turn(call, TRIAL_SECONDS))[:FINALISTS]


def variant_call(problem: Problem, variant: Variant) -> timing.Call:
    native = _compiled()
    # Where there are indices too, the lone array on the other side is shared out in proportion.
    sources = _share_out(problem.reads, problem.writes)
    targets = _share_out(problem.writes, problem.reads)
    passes = []
    for source, target in zip(sources, targets, strict=True):
        steps = max(1, min(source.size, target.size) // variant.step_bytes) if variant.step_bytes else 1
        buffers = (native.ffi.from_buffer(source), source.size, native.ffi.from_buffer(target), target.size)
        passes.append(functools.partial(native.lib.touch_once, *buffers, steps, *variant[1:]))
    return passes[0] if len(passes) == 1 else lambda: [touch() for touch in passes]


def _share_out(arrays: list[np.ndarray], partners: list[np.ndarray]) -> list[np.ndarray]:
    """The bytes of `arrays`, each cut into one piece per partner."""
    ends = np.cumsum([partner.nbytes for partner in partners])
    return [
        piece
        for array in arrays
        for piece in np.split(array.reshape(-1).view(np.uint8), ends[:-1] * array.nbytes // ends[-1])
    ]


@functools.cache
def _compiled() -> ModuleType:
    source = SOURCE.read_text()
    key = hashlib.sha256(f"{source}{FLAGS}{machine.cpu_description()}".encode()).hexdigest()[:16]
    name = f"floor_{key}"
    path = CACHE / f"{name}{sysconfig.get_config_var('EXT_SUFFIX')}"
    if not path.exists():
        builder = cffi.FFI()
        builder.cdef(DECLARATION)
        builder.set_source(name, source, extra_compile_args=FLAGS)
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            Path(builder.compile(tmpdir=folder)).replace(path)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    return importlib.util.module_from_spec(spec)
