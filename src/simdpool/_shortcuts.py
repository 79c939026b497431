"""Remembers the calls that one plan did, so that C can repeat them with no more Python."""

from collections.abc import Callable, Sequence
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array
from ._native import ffi, lib
from ._planner.program import Plan

MOST_REMEMBERED = 96

# Each has the address of a struct simdpool_shortcut, and all that it points to.
Shortcuts = list[tuple[int, object]]

# The extension holds csrc/python/shortcut.c as a second module.
_spec = spec_from_file_location(f"{__package__}._shortcut", _native.__file__)
assert _spec

# repeat(shortcuts, threads, *arguments) runs the shortcut that was added for such arguments, and returns
# its output, or a pair of them. It returns None if there is none or it fails: the long way then finds why.
repeat: Callable[..., Any] = module_from_spec(_spec).repeat


def add_shortcut(
    shortcuts: Shortcuts, plan: Plan, arguments: Sequence[object], outputs: Sequence[Array]
) -> None:
    """`arguments` start with the plan's four buffers. An output that is None there is made like its result.

    Later arrays must have the same shape, strides and dtype. Anything else must be the very same object.
    """
    if any([type(x) is not np.ndarray for x in arguments[: lib.SIMDPOOL_SCRATCH] if x is not None]):
        return
    results = dict(enumerate(outputs, lib.SIMDPOOL_OUTPUT))
    kept: list[object] = [plan]
    patterns = []
    for place, argument in enumerate(arguments):
        pattern: dict[str, object] = {}
        if type(argument) is not np.ndarray:
            pattern["object"] = id(argument)
            kept.append(argument)
        if type(x := results.get(place, argument)) is np.ndarray:
            sizes = ffi.new("ptrdiff_t[]", x.shape + x.strides)
            pattern.update(dtype=id(x.dtype), ndim=x.ndim, shape=sizes, strides=sizes + x.ndim)
            kept += x.dtype, sizes
        patterns.append(pattern)
    table = ffi.new("struct simdpool_argument[]", patterns)
    shortcut = ffi.new("struct simdpool_shortcut*", (plan.native, len(patterns), table))
    shortcuts.insert(0, (int(ffi.cast("uintptr_t", shortcut)), (shortcut, table, kept)))
    del shortcuts[MOST_REMEMBERED:]


def remember(cache: dict[Any, Any], key: object, value: object) -> None:
    """Dropping everything at once needs no lock, and no bookkeeping on a hit."""
    if len(cache) >= MOST_REMEMBERED:
        cache.clear()
    cache[key] = value
