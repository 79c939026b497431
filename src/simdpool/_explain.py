"""What `explain` returns."""

from dataclasses import dataclass

from . import _execute, _isa, _threads
from ._arrays import Array, memory_order, usable_strides
from ._planner.memory import SCRATCH
from ._problem import Problem


@dataclass(frozen=True)
class Explanation:
    """The plan of a call. Print it."""

    isa: str  # the cap
    strategies: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    indirection_bytes: int = 0
    scratch_bytes: int = 0  # for each thread
    tiles: int = 0
    threads: int = 1
    copies: bool = False  # whether the input must first be copied, band by band

    def __str__(self) -> str:
        lines = {
            "ISA": self.isa,
            "strategies": ", ".join(self.strategies) or "none",
            "microkernels": f"\n{'':14}".join(self.kernels) or "none",
            "indirection": f"{self.indirection_bytes} bytes",
            "scratch": f"{self.scratch_bytes} bytes a thread",
            "tiles": self.tiles,
            "threads": self.threads,
            "input": "copied in bands" if self.copies else "read in place",
        }
        return "\n".join(f"{name:14}{value}" for name, value in lines.items())


def explain(problem: Problem, x: Array) -> Explanation:
    isa, touching = _isa.current().isa, _execute.touching(problem)
    if 0 in problem.output_shape or touching is None:
        return Explanation(isa)
    cells, _, inside = touching
    x = x[cells]
    order = memory_order(x.shape, x.strides)
    strides = usable_strides(x, order, written=False) if x.flags.aligned else None
    plan = _execute.dense_plan(inside, order, strides)
    native = plan.native[0]
    threads = min(_threads.get_num_threads(), native.most_threads)
    sizes = plan.indirection_bytes, native.bytes[SCRATCH], native.tile_count
    return Explanation(isa, plan.strategies, plan.kernels, *sizes, threads, copies=strides is None)
