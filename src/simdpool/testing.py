"""Steers the planner, so that tests and benchmarks can reach every strategy."""

from contextlib import AbstractContextManager

from . import _isa
from ._planner import strategies

STRATEGIES = tuple(strategies.STRATEGIES)


def planning(strategy: str | None = None, tile_bytes: int | None = None) -> AbstractContextManager[None]:
    """Within a `with` block, prefers this strategy wherever it can work, and cuts tiles of this size."""
    if strategy not in (None, *STRATEGIES):
        raise ValueError(f"strategy is {strategy!r}; choose from {', '.join(STRATEGIES)}")
    return _isa.use_settings(_isa.current().isa, strategy, tile_bytes)
