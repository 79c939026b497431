"""Look for cliffs: time random problems against the memory floor, and list the worst.

The same seed gives the same problems. Their families, for --name, are features, image, volume and signal.
To look into one: python -m bench --peers none --explain --case 'DESCRIPTION'
"""

import itertools
import sys
from collections import defaultdict
from collections.abc import Sequence
from statistics import geometric_mean

from . import options
from .measure import Result, WrongResultError, measure
from .random_cases import random_cases
from .timing import format_seconds

# The worst problems are timed again for longer, so that a spell of noise does not pass for a cliff.
FIRST_SECONDS, SECOND_SECONDS = 0.0, 0.04


def means_by(field: str, results: Sequence[Result]) -> str:
    ratios = defaultdict(list)
    for result in results:
        ratios[getattr(result.case, field)].append(result.over_floor)
    means = sorted(((geometric_mean(values), key) for key, values in ratios.items()), reverse=True)
    return f"by {field}: " + ", ".join(f"{key} {mean:.1f} ({len(ratios[key])})" for mean, key in means)


def worst_first(results: Sequence[Result]) -> list[Result]:
    return sorted(results, key=lambda result: -result.over_floor)


def main(argv: Sequence[str]) -> int:
    parser = options.make_parser("python -m bench.sweep", __doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=options.positive, default=200, help="problems to time (default: 200)")
    parser.add_argument("--worst", type=options.positive, default=20, help="problems to list (default: 20)")
    arguments = parser.parse_args(argv)
    selected = (case for case in random_cases(arguments.seed) if options.is_selected(case, arguments))
    cases = list(itertools.islice(selected, arguments.count))
    if not cases:
        parser.error("no problem passes the filters")

    results, wrong = [], []
    with options.applied(arguments):
        for case in options.with_progress(cases):
            try:
                results.append(measure(case, [], arguments.threads, FIRST_SECONDS))
            except WrongResultError as error:
                wrong.append(error)
        results = worst_first(results)
        results[: arguments.worst] = [
            measure(result.case, [], arguments.threads, SECOND_SECONDS)
            for result in results[: arguments.worst]
        ]

    if results:
        print("/floor  simdpool  problem  [strategies]")
        for result in worst_first(results)[: arguments.worst]:
            times = f"{result.over_floor:6.1f} {format_seconds(result.ours):>9}"
            print(f"{times}  '{result.case.description}'  [{result.strategy_names}]")
        mean = geometric_mean(result.over_floor for result in results)
        print(
            f"\nGeometric mean of time / floor: {mean:.2f} on {len(results)} problems, seed {arguments.seed}"
        )
        print(*(means_by(field, results) for field in options.FILTERS), sep="\n")
    for error in wrong:
        print(error, file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
