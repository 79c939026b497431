"""What simdpool costs beyond its inner loops: calls, planning, memory, import, threads and growth."""

import argparse
import compileall
import math
import resource
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

import simdpool as sp

from . import machine, ours, timing
from .case import Case
from .measure import checked_call, measure
from .problem import Problem
from .timing import format_seconds

SECONDS = 0.1
STEM = "size=112x112 kernel=3x3 stride=2x2 padding=1x1"
USUAL = {
    "ResNet stem, NHWC f32": Case.parse(f"max f32 channels_last channels=64 {STEM}"),
    "ResNet stem, NCHW u8": Case.parse(f"max u8 channels_first channels=64 {STEM}"),
    "RGB 2x2 mean": Case.parse("avg u8 channels_last channels=3 size=480x640 kernel=2x2"),
    "15x15 dilation": Case.parse("max u8 channels_first size=512x512 kernel=15x15 stride=1x1 padding=7x7"),
    "adaptive 6x6 mean": Case.parse("adaptive_avg f32 channels_first channels=128 size=64x64 kernel=6x6"),
}
IMPORT_SCRIPT = """
import time, cffi, ml_dtypes, numpy
start = time.perf_counter()
import simdpool
print(time.perf_counter() - start)
"""


def line(what: str, figure: str, target: str = "", met: bool = True) -> str:
    verdict = f"{'ok' if met else 'MISSED'}: {target}" if target else ""
    return f"  {what:<58}{figure:>10}  {verdict}".rstrip()


def memory() -> Iterator[str]:
    """Memory beyond the result"""
    x, y = (np.ones((12000, 12000), np.uint8) for _ in range(2))
    before = _peak_bytes()
    sp.max_pool(x, (15, 15), stride=1, padding=7, out=y)
    growth = _peak_bytes() - before
    yield line("peak growth, 15x15 on 12000x12000 u8", f"{growth / 1e6:.1f} MB", "under 16 MB", growth < 16e6)


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def calls() -> Iterator[str]:
    """A warm call: 2x2 on a 1x4x4x16 f32 array"""
    problem = Problem(Case.parse("max f32 channels_last channels=16 size=4x4 kernel=2x2"))
    x, (y,) = problem.x, problem.writes
    windows, maxima = x.reshape(1, 2, 2, 2, 2, 16), y.copy()
    numpy, operator, function = timing.race(
        [
            lambda: windows.max(axis=(2, 4), out=maxima),
            checked_call(problem),
            lambda: sp.max_pool(x, 2, axes=(1, 2)),
        ],
        SECONDS,
    )
    yield line("ndarray.max over the windows", format_seconds(numpy))
    yield line("op(x, out=y)", format_seconds(operator), "no slower than that", operator <= numpy)
    yield line("max_pool(x, ...)", format_seconds(function), "within 2 us more", function <= operator + 2e-6)


def planning() -> Iterator[str]:
    """Planning: a call on a new shape, less one on a known shape, each on arrays just made"""
    for name, case in USUAL.items():
        seconds = _planning_seconds(case)
        yield line(name, format_seconds(seconds), "under 200 us", seconds < 200e-6)
    small, large = (
        _planning_seconds(
            Case.parse(f"max u8 channels_first size={side}x{side} kernel=3x3 stride=2x2 padding=1x1")
        )
        for side in (128, 1280)
    )
    what = f"10 times the sides ({format_seconds(small)} to {format_seconds(large)})"
    yield line(what, f"{large / small:.1f}x", "at most 10x", large <= 10 * small)


def _planning_seconds(case: Case) -> float:
    op, costs = ours.operator(case), []
    for extra_rows in range(1, 16):
        fresh = replace(case, size=(case.size[0] + extra_rows, *case.size[1:]))
        first, known = (_one_call_seconds(op, Problem(fresh)) for _ in range(2))
        costs.append(first - known)
    return statistics.median(costs)


def _one_call_seconds(op: sp.Operator, problem: Problem) -> float:
    return timeit.timeit(partial(op, problem.x, out=problem.writes[0]), number=1)


def windows() -> Iterator[str]:
    """Large windows: 101x101 over 11x11, at stride 1 on 1024x1024"""
    for dtype in ("u8", "f32"):
        image = f"max {dtype} channels_first size=1024x1024 stride=1x1"
        cases = [Case.parse(f"{image} kernel={k}x{k} padding={k // 2}x{k // 2}") for k in (11, 101)]
        small, large = timing.race([checked_call(Problem(case)) for case in cases], SECONDS)
        what = f"{dtype} ({format_seconds(small)} to {format_seconds(large)})"
        yield line(what, f"{large / small:.2f}x", "under 3x", large < 3 * small)


def imports() -> Iterator[str]:
    """Import, in a fresh interpreter"""
    # As an installer does. In a checkout under PYTHONDONTWRITEBYTECODE, each import would compile it all.
    compileall.compile_dir(sp.__path__[0], quiet=1)
    seconds = min(float(subprocess.check_output([sys.executable, "-c", IMPORT_SCRIPT])) for _ in range(5))
    yield line("simdpool, after its dependencies", f"{seconds * 1e3:.1f} ms", "under 30 ms", seconds < 0.03)


def threads() -> Iterator[str]:
    """Two threads' time over one's"""
    for layout, dtype in (("channels_last", "f32"), ("channels_first", "u8")):
        for side in (8, 16, 32, 48, 64, 96, 128, 256, 512):
            case = replace(Case.parse(f"max {dtype} {layout} channels=64 {STEM}"), size=(side, side))
            call = checked_call(Problem(case))
            best = {1: math.inf, 2: math.inf}
            for count in [*best] * 10:
                with sp.use_threads(count):
                    best[count] = min(best[count], timing.take_turn(call))
            what = f"{dtype} {layout} 64x{side}x{side} ({format_seconds(best[1])} on one)"
            yield line(what, f"{best[2] / best[1]:.2f}x", "no slower, within 5%", best[2] <= 1.05 * best[1])
    time.sleep(timing.PARKING_SECONDS)
    start = time.process_time()
    time.sleep(SECONDS)
    share = (time.process_time() - start) / SECONDS
    yield line("CPU that the idle process uses afterwards", f"{share:.1%}", "under 1%", share < 0.01)


def growth() -> Iterator[str]:
    """Time / floor at 1, 10 and 100 times the rows; the floor slows too as the arrays outgrow each cache"""
    for name, case in USUAL.items():
        cases = [replace(case, size=(case.size[0] * factor, *case.size[1:])) for factor in (1, 10, 100)]
        ratios = [measure(taller, [], 1, SECONDS / 2).over_floor for taller in cases]
        worst = max(ratios[1:]) / ratios[0]
        what = f"{name} ({', '.join(f'{ratio:.1f}' for ratio in ratios)})"
        yield line(what, f"{worst:.2f}x", "grows under 1.5x", worst < 1.5)


# Memory goes first, since it reads a high-water mark that the others would raise.
SECTIONS = {
    section.__name__: section for section in (memory, calls, planning, windows, imports, threads, growth)
}


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("python -m bench.overheads", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="default: every section"
    )
    chosen = parser.parse_args(argv).only
    print(machine.cpu_name())
    with sp.use_threads(1):
        for name, section in SECTIONS.items():
            if name in chosen:
                print(f"\n{section.__doc__}")
                for text in section():
                    print(text, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
