"""Time simdpool's public call beside the memory floor and every installed peer.

Each result is checked first. A run writes a table, JSON and a chart to bench/results/.

  python -m bench                                  the main suite against every peer
  python -m bench --peers none --dtype u8 s8       a quick look at simdpool and the floor
  python -m bench --case 'max f32 channels_last channels=64 size=56x56 kernel=3x3 stride=2x2' --explain
"""

import argparse
import platform
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from . import machine, options, peers, report
from .case import SUITES, Case, load_suite
from .measure import WrongResultError, measure
from .random_cases import varied

SECONDS_WITH_PEERS, SECONDS_ALONE = 1.5, 0.04


def parse(argv: Sequence[str]) -> tuple[argparse.Namespace, list[Case]]:
    parser = options.make_parser("python -m bench", __doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--suite", nargs="+", choices=SUITES, default=["cases"], help="default: cases")
    source.add_argument(
        "--case", nargs="+", help="descriptions as the sweep prints them, in place of a suite"
    )
    parser.add_argument(
        "--vary", type=int, metavar="SEED", help="draw other sides and channels for each case"
    )
    installed = peers.installed()
    parser.add_argument(
        "--peers", nargs="+", choices=["none", *installed], default=installed, help="default: all"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        help=f"of timing per case (default: {SECONDS_WITH_PEERS}, or {SECONDS_ALONE} without peers)",
    )
    parser.add_argument("--explain", action="store_true", help="print each plan and every peer's time")
    parser.add_argument("--output", type=Path, default=report.RESULTS, help="the folder for the results")
    arguments = parser.parse_args(argv)

    arguments.peers = [name for name in arguments.peers if name != "none"]
    if arguments.seconds is None:
        arguments.seconds = SECONDS_WITH_PEERS if arguments.peers else SECONDS_ALONE
    try:
        described = [Case.parse(description) for description in arguments.case or ()]
    except ValueError as error:
        parser.error(f"argument --case: {error}")
    cases = described or [case for suite in arguments.suite for case in load_suite(suite)]
    cases = [case for case in cases if options.is_selected(case, arguments)]
    if arguments.vary is not None:
        cases = [varied(case, arguments.vary) for case in cases]
    if not cases:
        parser.error("no case passes the filters")
    return arguments, cases


def file_stem(arguments: argparse.Namespace) -> str:
    """A name for the run's files, such that a quick or partial run never overwrites a full one."""
    words = ["custom"] if arguments.case else [*arguments.suite]
    if arguments.vary is not None:
        words.append(f"varied-{arguments.vary}")
    if arguments.isa:
        words.append(arguments.isa)
    if arguments.threads > 1:
        words.append(f"{arguments.threads}-threads")
    if not arguments.peers:
        words.append("no-peers")
    if options.is_filtered(arguments) or arguments.peers not in ([], peers.installed()):
        words.append("part")
    return "-".join(words)


def write_files(run: report.Run, table: report.Table, folder: Path, stem: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    run.save(folder / f"{stem}.json")
    lines = [f"`{run.command}`", "", report.summary(run), "", table.heading, *map(table.row, run.results)]
    (folder / f"{stem}.md").write_text("\n".join(lines) + "\n")
    if run.contested:
        # Matplotlib is optional, and slow to import.
        from . import chart

        chart.draw(run, folder / f"{stem}.png")
    print(f"Wrote {folder / stem}.*")


def main(argv: Sequence[str]) -> int:
    arguments, cases = parse(argv)
    rivals = peers.load(arguments.peers)
    table = report.Table(cases, with_peers=bool(rivals))
    results, wrong = [], []
    print(table.heading)
    with options.applied(arguments):
        for case in options.with_progress(cases):
            try:
                result = measure(case, rivals, arguments.threads, arguments.seconds)
            except WrongResultError as error:
                wrong.append(error)
                continue
            results.append(result)
            print(table.row(result), flush=True)
            if arguments.explain:
                print(report.details(result))
    if wrong:
        print(*wrong, "No headline and no files, since a result is wrong.", sep="\n", file=sys.stderr)
        return 1

    versions = {"Python": platform.python_version(), "numpy": np.__version__}
    versions |= peers.versions(arguments.peers)
    command = shlex.join(["python", "-m", "bench", *argv])
    run = report.Run(
        command, machine.cpu_name(), options.isa(arguments), arguments.threads, versions, results
    )
    print(f"\n{report.summary(run)}")
    write_files(run, table, arguments.output, file_stem(arguments))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
