"""The registry of microkernels, and which of them this CPU and the current settings allow."""

import contextlib
import functools
import os
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._native import ffi, lib


def _text(pointer: Any) -> str:
    return str(ffi.string(pointer), "ascii")


_ISAS = {_text(isa.name): isa for isa in lib.simdpool_isas[0 : lib.simdpool_isa_count]}
FEATURES = {
    feature: bool(lib.simdpool_cpu_has(feature.encode()))
    for isa in reversed(_ISAS.values())
    for feature in _text(isa.features).split()
}
_AVAILABLE = tuple(name for name, isa in _ISAS.items() if all(map(FEATURES.get, _text(isa.features).split())))
_FLAGS_NANS = lib.simdpool_flags_nans()
# For the families that a reducer lacks: a more general one, which does the same given the same params.
_STAND_INS = {"f16_max": "h16_max", "bf16_max": "h16_max", "x32_max": "k32_max", "x64_max": "k64_max"}


def available_isas() -> list[str]:
    """The instruction sets that this CPU can run, best first."""
    return list(_AVAILABLE)


@dataclass(frozen=True, eq=False)
class Settings:
    """All that a plan depends on besides its problem. Interned, so that it hashes by identity."""

    isa: str
    strategy: str | None
    tile_bytes: int | None


interned_settings = functools.cache(Settings)


def _checked(name: str, argument: str) -> str:
    if name not in _AVAILABLE:
        raise ValueError(
            f"{argument} is {name!r}, which this CPU cannot run; choose from {', '.join(_AVAILABLE)}"
        )
    return name


_DEFAULT = interned_settings(
    _checked(os.environ.get("SIMDPOOL_ISA") or _AVAILABLE[0], "SIMDPOOL_ISA"), None, None
)
_settings = ContextVar("simdpool settings", default=_DEFAULT)
current = _settings.get


@contextlib.contextmanager
def use_settings(isa: str, strategy: str | None, tile_bytes: int | None) -> Iterator[None]:
    token = _settings.set(interned_settings(isa, strategy, tile_bytes))
    try:
        yield
    finally:
        _settings.reset(token)


def use_isa(name: str) -> contextlib.AbstractContextManager[None]:
    """Caps the instruction set within a `with` block, for this thread or task alone."""
    return use_settings(_checked(name, "the ISA's name"), current().strategy, current().tile_bytes)


class Microkernel(NamedTuple):
    """One entry of the registry."""

    name: str
    family: str
    dtype: str
    isa: str
    width: int  # elements in a vector
    operation: str
    variant: str


@functools.cache
def microkernels() -> tuple[Microkernel, ...]:
    """Every kernel in this build, whether or not this CPU can run it."""
    records = []
    for entry in lib.simdpool_entries[0 : lib.simdpool_entry_count]:
        isa, reducer, family, variant, name = _text(entry.words).split()
        dtype, operation = reducer.split("_")
        records.append(Microkernel(name, family, dtype, isa, entry.lanes, operation, variant))
    return tuple(records)


class Kernel(NamedTuple):
    """A microkernel as the planner sees it."""

    name: str
    entry: Any
    hasty: Any  # its faster twin, or the entry again
    lanes: int
    masked: bool

    def cost(self, run: int) -> int:
        """Roughly the loads that a run of so many elements takes."""
        return 4 if run < self.lanes and not self.masked else -(-run // self.lanes)


@functools.cache
def kernels(cap: str, reducer: str, family: str, variant: str = "any") -> tuple[Kernel, ...]:
    """The best kernel of each vector width under the cap, narrowest first."""
    found: dict[int, Kernel] = {}
    for isa in _AVAILABLE[_AVAILABLE.index(cap) :]:
        own, stand_in, twin = (
            lib.simdpool_find(f"{isa} {name} {family} {variant}".encode())
            for name in (reducer, _STAND_INS.get(reducer, reducer), reducer.replace("_", "_hasty"))
        )
        if (entry := own or stand_in) and entry.lanes not in found:
            hasty = twin if twin and _FLAGS_NANS else entry
            name = _text(entry.words).split()[-1]
            found[entry.lanes] = Kernel(name, entry, hasty, entry.lanes, _ISAS[isa].masked)
    return tuple(reversed(found.values()))


def fitting(choices: tuple[Kernel, ...], run: int) -> Kernel:
    """For kernels whose short runs spill rather than go through masks: the narrowest that holds the run."""
    return next((kernel for kernel in choices if kernel.lanes >= run), choices[-1])


def best_for(choices: tuple[Kernel, ...], run: int) -> Kernel:
    """The cheapest kernel for runs of this length. Of equals, the narrowest splits the fewest cache lines."""
    if run >= 4 * choices[-1].lanes:
        return choices[-1]
    return min(choices, key=lambda kernel: kernel.cost(run))
