"""Results as a table, a headline and JSON."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import geometric_mean

from .case import Case
from .measure import ALLOWED_SECONDS, ALLOWED_SHARE, Result
from .timing import format_seconds

RESULTS = Path(__file__).with_name("results")
WORST_LISTED = 5


@dataclass(frozen=True)
class Run:
    """Results, and the conditions that they were measured under."""

    command: str
    cpu: str
    isa: str
    threads: int
    versions: dict[str, str]
    results: list[Result]

    @property
    def conditions(self) -> str:
        return f"{self.cpu}; simdpool on {self.isa}; {self.threads} thread{'s' * (self.threads > 1)}"

    @property
    def libraries(self) -> str:
        return ", ".join(f"{name} {version}" for name, version in self.versions.items())

    @property
    def contested(self) -> list[Result]:
        """The results that have a peer to compare with."""
        return [result for result in self.results if result.peers]

    def save(self, path: Path) -> None:
        rows = [
            {"name": result.case.name, **asdict(result), "case": result.case.description}
            for result in self.results
        ]
        path.write_text(json.dumps({**vars(self), "results": rows}, indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Run:
        fields = json.loads(path.read_text())
        for row in fields["results"]:
            row["case"] = replace(Case.parse(row["case"]), name=row.pop("name"))
            row["strategies"] = tuple(row["strategies"])
        return cls(**{**fields, "results": [Result(**row) for row in fields["results"]]})


class Table:
    """A Markdown table whose widths are known beforehand, so that rows can be printed as they come."""

    def __init__(self, cases: Sequence[Case], *, with_peers: bool) -> None:
        # Negative widths align left.
        self._widths = {
            "case": -max(len(case.label) for case in cases),
            "simdpool": 8,
            "floor": 8,
            "/floor": 6,
        }
        if with_peers:
            self._widths |= {"best peer": -15, "its time": 8, "its /floor": 10, "speed-up": 13}
        self._widths["strategies"] = -10

    @property
    def heading(self) -> str:
        rules = {
            name: "-" * (abs(width) - 1) + ("-" if width < 0 else ":") for name, width in self._widths.items()
        }
        return f"{self._line({name: name for name in self._widths})}\n{self._line(rules)}"

    def row(self, result: Result) -> str:
        cells = {
            "case": result.case.label,
            "simdpool": format_seconds(result.ours),
            "floor": format_seconds(result.floor),
            "/floor": f"{result.over_floor:.2f}",
            "strategies": result.strategy_names,
        }
        if result.peers:
            cells |= {
                "best peer": result.best_peer,
                "its time": format_seconds(result.best_peer_seconds),
                "its /floor": f"{result.best_peer_seconds / result.floor:.1f}",
                "speed-up": f"{'BEHIND ' * result.behind}{result.speedup:.2f}x",
            }
        return self._line(cells)

    def _line(self, cells: dict[str, str]) -> str:
        padded = ("%*s" % (width, cells.get(name, "")) for name, width in self._widths.items())  # noqa: UP031
        return f"| {' | '.join(padded)} |"


def details(result: Result) -> str:
    """The forward plan, and the time of every way in which a peer was driven."""
    ranked = sorted(result.peers.items(), key=lambda peer: peer[1])
    lines = [
        *result.plan.splitlines(),
        *(f"{format_seconds(seconds):>9}  {name}" for name, seconds in ranked),
    ]
    return "\n".join(f"    {line}" for line in lines)


def groups(results: Sequence[Result]) -> dict[str, list[Result]]:
    """All the results, then plain max pooling and the rest apart if there are both."""
    maxima = [result for result in results if result.case.op == "max"]
    others = [result for result in results if result.case.op != "max"]
    return {"all": list(results), **({"max": maxima, "other": others} if maxima and others else {})}


def summary(run: Run) -> str:
    """The geometric means, the worst cases and the conditions."""
    lines = [_means("simdpool / floor", run.results, lambda r: r.over_floor)]
    if contested := run.contested:
        lines += [
            _means("best peer / floor", contested, lambda r: r.best_peer_seconds / r.floor),
            _means("**best peer / simdpool**", contested, lambda r: r.speedup),
            "\nSmallest leads:",
            *map(_lead, sorted(contested, key=lambda r: r.speedup)[:WORST_LISTED]),
        ]
        behind = [result for result in contested if result.behind]
        allowance = f"{ALLOWED_SHARE:.0%} + {ALLOWED_SECONDS * 1e6:g} us"
        lines += [f"\nBehind a peer by more than {allowance}: {len(behind) or 'none'}", *map(_lead, behind)]
    farthest = sorted(run.results, key=lambda r: -r.over_floor)[:WORST_LISTED]
    lines += ["\nFarthest from the floor:", *(f"- {r.over_floor:.2f}x  {r.case.label}" for r in farthest)]
    return "\n".join(["Geometric means of time:", *lines, "", f"{run.conditions}. {run.libraries}."])


def _means(title: str, results: Sequence[Result], ratio: Callable[[Result], float]) -> str:
    means = (
        f"{geometric_mean(map(ratio, members)):.2f}x ({name} {len(members)})"
        for name, members in groups(results).items()
    )
    return f"- {title}: {', '.join(means)}"


def _lead(result: Result) -> str:
    return f"- {result.speedup:.2f}x  {result.case.label} ({result.best_peer})"
