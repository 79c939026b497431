"""Checks the arguments that are not arrays, and brings each to one form."""

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal, SupportsFloat, SupportsIndex

import numpy as np

LIMIT = 2**60  # so that sums of a few sizes still fit in 64 bits
PADDING_NAMES = ("valid", "same", "same_lower")

Sizes = SupportsIndex | Sequence[SupportsIndex]
Padding = Sizes | Sequence[Sizes] | Literal["valid", "same", "same_lower"]
Clamp = Sequence[SupportsFloat | None] | None

PerAxis = int | tuple[int, ...]
Pairs = int | str | tuple[tuple[int, int], ...]
Bounds = tuple[float | None, float | None]


def integer(value: Any, name: str, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} takes whole numbers, not {value!r}; convert it with int()") from None
    if not least <= number <= LIMIT:
        raise ValueError(f"{name} is {number}, but must be from {least} to 2**60")
    return number


def _is_sequence(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, tuple | list | Sequence) and not isinstance(value, str | bytes)


def sizes(value: Any, name: str, least: int = 1) -> PerAxis:
    """One integer for all the axes, or a tuple with one for each."""
    if not _is_sequence(value):
        return integer(value, name, least)
    if len(value) == 0:
        raise ValueError(f"{name} is {value!r}; give an integer, or one for each pooled axis")
    return tuple([integer(item, name, least) for item in value])


def axes(value: Any) -> tuple[int, ...]:
    checked = sizes(value, "axes", -LIMIT)
    return (checked,) if isinstance(checked, int) else checked


def resolve_axes(given: tuple[int, ...], ndim: int) -> tuple[int, ...]:
    if min(given) < -ndim or max(given) >= ndim:
        raise ValueError(f"axes={given} is out of range for an array of {ndim} dimensions")
    resolved = tuple([axis % ndim for axis in given])
    if len(set(resolved)) < len(resolved):
        raise ValueError(f"axes={given} names an axis twice; name each pooled axis once")
    return resolved


def shape(value: Any, name: str) -> tuple[int, ...]:
    return tuple([integer(n, name, 0) for n in (value if _is_sequence(value) else [value])])


def padding(value: Any) -> Pairs:
    if isinstance(value, str):
        if value not in PADDING_NAMES:
            raise ValueError(f"padding is {value!r}; give numbers or one of {PADDING_NAMES}")
        return value
    if not _is_sequence(value):
        return integer(value, "padding", 0)
    pairs = [item if _is_sequence(item) else (item, item) for item in value]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"padding is {value!r}; give each axis an integer or a (before, after) pair")
    return tuple([(integer(before, "padding", 0), integer(after, "padding", 0)) for before, after in pairs])


def clamp(value: Any) -> Bounds | None:
    if value is None:
        return None
    if not _is_sequence(value) or len(value) != 2:
        raise TypeError(f"clamp is {value!r}; give a pair (low, high), with None for no bound")
    low, high = (_bound(bound, value) for bound in value)
    if low is not None and high is not None and low > high:
        raise ValueError(f"clamp is {value!r}, but low must not be above high")
    return None if low is None and high is None else (low, high)


def _bound(bound: Any, whole: object) -> float | None:
    if bound is None:
        return None
    if isinstance(bound, int | np.integer):
        return int(bound)  # a float would lose the low bits of a 64-bit bound
    if not isinstance(bound, SupportsFloat) or isinstance(bound, complex | np.complexfloating):
        raise TypeError(f"clamp is {whole!r}; its bounds must be real numbers or None")
    if math.isnan(bound):
        raise ValueError(f"clamp is {whole!r}; use None, not nan, for no bound")
    return float(bound)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} is {value!r}; give True or False")
    return bool(value)
