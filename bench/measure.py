"""One case, checked and then timed for simdpool, the floor and the peers."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from . import floor, ours, timing
from .case import Case
from .peers import Peer
from .problem import Contestant, Problem

# After one turn each, a peer this many times slower than the fastest sits out the remaining rounds.
OUT_OF_THE_RUNNING = 2.0
ALLOWED_SHARE, ALLOWED_SECONDS = 0.05, 1.5e-6

log = logging.getLogger(__name__)


class WrongResultError(Exception):
    """simdpool's answer differs from the reference, so its time would mean nothing."""


@dataclass(frozen=True)
class Result:
    """Seconds per call. `peers` maps "library variant" to its time."""

    case: Case
    ours: float
    floor: float
    peers: dict[str, float]
    strategies: tuple[str, ...] = ()
    plan: str = ""

    @property
    def over_floor(self) -> float:
        return self.ours / self.floor

    @property
    def strategy_names(self) -> str:
        """Only forward plans are explained, so the other methods have none."""
        return ", ".join(self.strategies) if self.case.method == "forward" else ""

    @property
    def best_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__).split()[0]

    @property
    def best_peer_seconds(self) -> float:
        return min(self.peers.values())

    @property
    def speedup(self) -> float:
        return self.best_peer_seconds / self.ours

    @property
    def behind(self) -> bool:
        return self.ours > self.best_peer_seconds * (1 + ALLOWED_SHARE) + ALLOWED_SECONDS


def measure(case: Case, peers: Sequence[Peer], threads: int, seconds: float) -> Result:
    """`threads` is for the peers; simdpool runs with the thread count and ISA of the caller's context."""
    problem = Problem(case)
    our_call = checked_call(problem)
    rivals = {f"{rival.name} {rival.variant}": rival.run for rival in right_rivals(problem, peers, threads)}

    threaded = threads > 1 and bool(rivals)
    heat = dict(zip(rivals, timing.one_round(rivals.values(), threaded=threaded), strict=True))
    finalists = [name for name in heat if heat[name] <= OUT_OF_THE_RUNNING * min(heat.values())]
    calls = [our_call, *(rivals[name] for name in finalists), *floor.fastest_calls(problem)]
    our_seconds, *others = timing.race(calls, seconds, threaded=threaded)
    peer_seconds = heat | dict(zip(finalists, others, strict=False))
    floor_seconds = min(others[len(finalists) :])

    plan = ours.explanation(problem)
    return Result(case, our_seconds, floor_seconds, peer_seconds, tuple(plan.strategies), str(plan))


def checked_call(problem: Problem) -> timing.Call:
    """simdpool's call, once it has given the right answer."""
    contestant = ours.contestant(problem)
    if not problem.is_solved_by(contestant):
        raise WrongResultError(f"WRONG RESULT: '{problem.case.description}'")
    return contestant.run


def right_rivals(problem: Problem, peers: Sequence[Peer], threads: int) -> Iterator[Contestant]:
    """The peers' contestants that give the right answer. Any other is left out, with a warning."""
    label = problem.case.label
    for peer in peers:
        try:
            for rival in peer.contestants(problem, threads):
                if problem.is_solved_by(rival, any_rounding=True):
                    yield rival
                else:
                    log.warning("%s %s gives other values for %s", rival.name, rival.variant, label)
        except RuntimeError as refusal:
            log.warning("%s refuses %s: %s", peer.name, label, refusal)
