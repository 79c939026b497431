"""Remembers how to repeat a call on dense arrays, so that the next one is a lookup and a call into C."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ._arrays import Array
from ._dtypes import DType
from ._planner.program import Plan

MOST_SHORTCUTS = 64


class Shortcut(NamedTuple):
    native: Any
    order: tuple[int, ...] | None  # the transposition that makes the arrays C-contiguous, if they are not
    shape: tuple[int, ...]  # this and the next two are the result's
    dtype: DType
    strides: tuple[int, ...]
    plan: Plan  # keeps `native` alive


def remember(cache: dict[Any, Any], key: object, value: object, most: int = MOST_SHORTCUTS) -> None:
    """Dropping everything at once needs no lock, and no bookkeeping on a hit."""
    if len(cache) >= most:
        cache.clear()
    cache[key] = value


def all_dense(arrays: Sequence[Array], order: tuple[int, ...]) -> bool:
    return all([x.dtype.isnative and x.transpose(order).flags.c_contiguous for x in arrays])
