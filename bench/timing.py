"""Timing several calls side by side on a machine that is never quite quiet."""

import math
import statistics
import time
import timeit
from collections.abc import Callable, Iterable, Sequence

Call = Callable[[], object]

# Short calls are repeated until a sample lasts this long, so that reading the clock does not count.
SAMPLE_SECONDS = 50e-6
TURN_SECONDS = 2e-3
# Long enough for one contestant's spinning workers to park before the next one starts.
PARKING_SECONDS = 0.03
FEWEST_ROUNDS = 3


def take_turn(call: Call, seconds: float = TURN_SECONDS) -> float:
    """Seconds per call: the median over one turn, after a call that warms the caches."""
    timer = timeit.Timer(call)
    repeats = math.ceil(SAMPLE_SECONDS / max(timer.timeit(1), 1e-7))
    deadline = time.perf_counter() + seconds
    samples = [timer.timeit(repeats)]
    while time.perf_counter() < deadline:
        samples.append(timer.timeit(repeats))
    return statistics.median(samples) / repeats


def race(calls: Sequence[Call], seconds: float, *, threaded: bool = False) -> list[float]:
    """Seconds per call for each of `calls`, which take turns for about `seconds` in all.

    Noise only ever adds time and comes in spells, so each call keeps its best turn.
    """
    best = [math.inf] * len(calls)
    deadline = time.perf_counter() + seconds
    rounds = 0
    while rounds < FEWEST_ROUNDS or time.perf_counter() < deadline:
        best = [min(pair) for pair in zip(best, one_round(calls, threaded=threaded), strict=True)]
        rounds += 1
    return best


def one_round(calls: Iterable[Call], *, threaded: bool = False) -> list[float]:
    times = []
    for call in calls:
        if threaded:
            time.sleep(PARKING_SECONDS)
        # After a pause, sleeping cores need a longer turn to come up to speed.
        times.append(take_turn(call, 5 * TURN_SECONDS if threaded else TURN_SECONDS))
    return times


def format_seconds(seconds: float) -> str:
    if seconds >= 1e-2:
        return f"{seconds * 1e3:.1f} ms"
    return f"{seconds * 1e6:.{0 if seconds >= 1e-4 else 1 if seconds >= 1e-5 else 2}f} us"
