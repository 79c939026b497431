"""The command line that `python -m bench` and `python -m bench.sweep` share."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch

import simdpool as sp

from .case import DTYPES, LAYOUTS, OPS, Case

FILTERS = {"name": (), "op": OPS, "dtype": DTYPES, "layout": LAYOUTS}


def make_parser(program: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program, description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    filters = parser.add_argument_group(
        "filters", "Each takes values or shell patterns, such as 'adaptive_*'."
    )
    for field, values in FILTERS.items():
        filters.add_argument(f"--{field}", nargs="+", default=["*"], help=", ".join(values))
    parser.add_argument("--threads", type=positive, default=1, help="for everyone but the floor (default: 1)")
    parser.add_argument("--isa", choices=sp.available_isas(), help="cap simdpool; the peers stay uncapped")
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def is_selected(case: Case, arguments: argparse.Namespace) -> bool:
    return all(
        any(fnmatch(getattr(case, field), pattern) for pattern in getattr(arguments, field))
        for field in FILTERS
    )


def is_filtered(arguments: argparse.Namespace) -> bool:
    return any(getattr(arguments, field) != ["*"] for field in FILTERS)


@contextlib.contextmanager
def applied(arguments: argparse.Namespace) -> Iterator[None]:
    """Run simdpool with the chosen threads and ISA."""
    with sp.use_threads(arguments.threads), sp.use_isa(isa(arguments)):
        yield


def isa(arguments: argparse.Namespace) -> str:
    return arguments.isa or os.environ.get("SIMDPOOL_ISA") or sp.available_isas()[0]


def with_progress(cases: Sequence[Case]) -> Iterator[Case]:
    """Count the cases off on a terminal. The cursor goes back, so the next line printed covers the count."""
    for number, case in enumerate(cases, 1):
        if sys.stderr.isatty():
            print(f"{number}/{len(cases)}", end="\r", file=sys.stderr, flush=True)
        yield case
