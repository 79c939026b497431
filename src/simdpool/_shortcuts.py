"""Remembers how to repeat a call on dense arrays, so that the next one is a lookup and a call into C."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _isa, _threads
from ._arrays import Array, dense_strides_in
from ._native import ffi, lib
from ._planner.program import Plan, succeeded

MOST_SHORTCUTS = 96
BYTES = ffi.typeof("char[]")


class Shortcut:
    """One plan that does a whole call, on arrays laid out like these."""

    __slots__ = ("native", "order", "plan", "results")

    def __init__(self, plan: Plan, order: tuple[int, ...], inputs: Sequence[Array], outputs: Sequence[Array]):
        self.plan, self.native = plan, plan.native
        # The transposition that makes the arrays C-contiguous, if they are not.
        self.order = None if all([x.flags.c_contiguous for x in (*inputs, *outputs)]) else order
        # The arguments of np.ndarray that make each result.
        self.results = [
            (y.shape, y.dtype, None, 0, dense_strides_in(order, y.shape, y.itemsize))
            if self.order
            else (y.shape, y.dtype)
            for y in outputs
        ]

    def repeat(self, inputs: Sequence[Array], outputs: Sequence[Array] | None) -> Sequence[Array] | None:
        """The outputs; or None, with nothing written, if the long way must take these arrays."""
        outputs = outputs or [np.ndarray(*arguments) for arguments in self.results]
        order, buffers = self.order, [ffi.NULL] * 4
        try:
            for place, x in enumerate(inputs):
                buffers[place] = ffi.from_buffer(x.transpose(order) if order else x)
            for place, y in enumerate(outputs, 2):
                buffers[place] = ffi.from_buffer(BYTES, y.transpose(order) if order else y, True)
        except ValueError:  # read-only
            return None
        status = lib.simdpool_run_all(self.native, *buffers, _threads.current()[0])
        return outputs if not status or succeeded(status) else None


def key_for(call: object, *arrays: Any) -> object:
    """Equal for calls that can share a shortcut. None unless each array is a plain one, or None."""
    key = [call, _isa.current()]
    for x in arrays:
        if type(x) is np.ndarray:
            key += x.shape, x.strides, x.dtype
        elif x is None:
            key.append(None)
        else:
            return None
    return tuple(key)


def remember(cache: dict[Any, Any], key: object, value: object, most: int = MOST_SHORTCUTS) -> None:
    """Dropping everything at once needs no lock, and no bookkeeping on a hit."""
    if len(cache) >= most:
        cache.clear()
    cache[key] = value


def all_dense(arrays: Sequence[Array], order: tuple[int, ...]) -> bool:
    """Whether a shortcut can take these arrays. Empty ones have no plan."""
    return all([x.size and x.dtype.isnative and x.transpose(order).flags.c_contiguous for x in arrays])
