"""How many threads a call may use."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import SupportsIndex

from ._arguments import integer

MOST_THREADS = 256  # as in csrc/threads.h


def _checked(count: object, name: str = "the number of threads") -> int:
    return min(integer(count, name, 1), MOST_THREADS)


def _from_environment() -> int:
    if text := os.environ.get("SIMDPOOL_NUM_THREADS", "").strip():
        return _checked(int(text) if text.isdecimal() else text, "SIMDPOOL_NUM_THREADS")
    # OpenMP lists a count for each level of nesting. A value that it would ignore is not ours to refuse.
    text = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if text.isdecimal() and int(text) > 0:
        return _checked(int(text))
    return _checked(os.process_cpu_count() or 1)


# Each count is in a list of one, so that a call finds it with a single lookup.
_process_wide = [_from_environment()]
_count = ContextVar("simdpool threads", default=_process_wide)
current = _count.get


def get_num_threads() -> int:
    """The most threads that a call from here may use."""
    return current()[0]


def set_num_threads(n: SupportsIndex) -> None:
    """Sets the most threads that a call may use, for the whole process."""
    _process_wide[0] = _checked(n)


@contextlib.contextmanager
def use_threads(n: SupportsIndex) -> Iterator[None]:
    """Overrides `set_num_threads` within a `with` block, for this thread or task alone."""
    token = _count.set([_checked(n)])
    try:
        yield
    finally:
        _count.reset(token)


with contextlib.suppress(ImportError):
    from threadpoolctl import LibController, register

    class _Controller(LibController):  # type: ignore[misc]
        user_api = internal_api = "simdpool"
        filename_prefixes = ("_native",)
        check_symbols = ("simdpool_run",)

        def get_num_threads(self) -> int:
            return _process_wide[0]

        def set_num_threads(self, num_threads: int) -> None:
            set_num_threads(num_threads)

        def get_version(self) -> str:
            from . import __version__

            return __version__

    register(_Controller)
