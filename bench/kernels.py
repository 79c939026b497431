"""Time each microkernel alone, with the loop inside C.

A figure is GB/s of input and output together, each byte counted once. The kernels of a row get the
same shape, the plain one of their family in tests/kernels/families, and each is checked against NumPy
first. A run writes a table and JSON to bench/results/.

  python -m bench.kernels                                     every kernel that this CPU can run
  python -m bench.kernels --operation max --variant 9p        maxpool_9p, by dtype and ISA
  python -m bench.kernels --family slide --dtype f32 --kib 8192 --run 64
"""

import argparse
import functools
import json
import re
import shlex
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import cffi

import simdpool as sp
from tests.kernels.calls import Memory
from tests.kernels.families import regular_call, regular_call_of_size

from . import machine, options, report, timing

SOURCE = Path(__file__).with_name("kernels.c")
HEADERS = Path(__file__).parent.parent / "csrc"
ROW = ("family", "variant", "operation", "dtype")
WIDTHS = (11, 7, 9, 9)
FILTERS = (*ROW, "isa")
# A batch of calls reads about this much, beside which the one call from Python does not count.
BATCH_BYTES = 2**22
DEFAULTS = {"kib": 128, "run": 128}


def parse(argv: Sequence[str]) -> tuple[argparse.Namespace, list[Any]]:
    parser = argparse.ArgumentParser(
        "python -m bench.kernels", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    filters = parser.add_argument_group("filters", "Each takes values or shell patterns, such as 'avx*'.")
    for field in FILTERS:
        values = sorted({getattr(kernel, field) for kernel in sp.microkernels()})
        filters.add_argument(f"--{field}", nargs="+", default=["*"], help=", ".join(values))
    parser.add_argument("--kib", type=options.positive, help="of input to a call (default: %(default)s)")
    parser.add_argument(
        "--run", type=options.positive, help="contiguous elements, such as channels (default: %(default)s)"
    )
    parser.add_argument("--seconds", type=float, default=0.01, help="for each kernel (default: %(default)s)")
    parser.add_argument("--output", type=Path, default=report.RESULTS, help="the folder for the results")
    parser.set_defaults(**DEFAULTS)
    arguments = parser.parse_args(argv)

    kernels = [
        kernel
        for kernel in sp.microkernels()
        if all(
            any(fnmatch(getattr(kernel, field), p) for p in getattr(arguments, field)) for field in FILTERS
        )
    ]
    if not any(kernel.isa in sp.available_isas() for kernel in kernels):
        parser.error("no kernel that this CPU can run passes the filters")
    return arguments, kernels


@functools.cache
def _loops() -> Any:
    source = SOURCE.read_text()
    ffi = cffi.FFI()
    ffi.cdef("".join(f"{signature};" for signature in re.findall(r"^void [^{]+", source, re.MULTILINE)))
    ffi.set_source("kernel_loops", source, include_dirs=[str(HEADERS)])
    with tempfile.TemporaryDirectory() as folder:
        return ffi.dlopen(ffi.compile(tmpdir=folder))


def needs_longer_run(kernel: Any, run: int) -> bool:
    """The contracts of these families ask for a whole vector."""
    return kernel.family in ("scan", "argcollapse", "fan", "ladder", "bands") and run < kernel.width


def measure(kernel: Any, kib: int, run: int, seconds: float) -> dict[str, Any]:
    """Raises AssertionError, and times nothing, if the kernel is wrong."""
    itemsize = regular_call(kernel, 1, 1, run).input.itemsize
    call = regular_call_of_size(kernel, 1024 * kib // itemsize, run)
    repeat = _loops().repeat_taps_kernel if kernel.family == "taps" else _loops().repeat_kernel
    call.check(Memory("inside"), through=lambda function, arguments: repeat(2, function, *arguments))

    memory, outputs = Memory("inside"), call.expected()
    function, arguments, _ = call.bind(memory, *map(memory.blank, outputs))
    times = max(BATCH_BYTES // call.input.nbytes, 1)
    [batch] = timing.race([functools.partial(repeat, times, function, *arguments)], seconds)

    moved = sum(array.nbytes for array in (call.input, call.extra_input) if array is not None)
    moved += sum(out.positions.size * out.dtype.itemsize for out in outputs if out.values is not None)
    figures = {"bytes": moved, "seconds": batch / times, "gb_per_second": moved * times / batch / 1e9}
    return kernel._asdict() | figures


def line(labels: Sequence[str], cells: Sequence[str]) -> str:
    padded = [*map(str.ljust, labels, WIDTHS, strict=True), *(cell.rjust(10) for cell in cells)]
    return f"| {' | '.join(padded)} |"


def file_stem(arguments: argparse.Namespace) -> str:
    """A name such that a partial run never overwrites a full one."""
    usual = {field: ["*"] for field in FILTERS} | DEFAULTS
    return "kernels" if usual.items() <= vars(arguments).items() else "kernels-part"


def main(argv: Sequence[str]) -> int:
    arguments, kernels = parse(argv)
    rows, skipped = defaultdict(list), []
    for kernel in kernels:
        if kernel.isa in sp.available_isas() and not needs_longer_run(kernel, arguments.run):
            rows[tuple(getattr(kernel, field) for field in ROW)].append(kernel)
        else:
            skipped.append(kernel.name)
    isas = [isa for isa in reversed(sp.available_isas()) if any(kernel.isa == isa for kernel in kernels)]

    table = [line(ROW, isas), line(["-" * width for width in WIDTHS], ["-" * 9 + ":"] * len(isas))]
    results, wrong = [], []
    print(*table, sep="\n")
    for labels in options.with_progress(sorted(rows)):
        cells = dict.fromkeys(isas, "")
        for kernel in rows[labels]:
            try:
                results.append(measure(kernel, arguments.kib, arguments.run, arguments.seconds))
                cells[kernel.isa] = f"{results[-1]['gb_per_second']:.1f}"
            except AssertionError as error:
                wrong.append(error)
                cells[kernel.isa] = "WRONG"
        table.append(line(labels, list(cells.values())))
        print(table[-1], flush=True)
    if wrong:
        print(*wrong, "No files, since a result is wrong.", sep="\n", file=sys.stderr)
        return 1

    command, cpu = shlex.join(["python", "-m", "bench.kernels", *argv]), machine.cpu_name()
    notes = [f"GB/s on {cpu}; {arguments.kib} KiB of input, in runs of {arguments.run} elements."]
    notes += [f"Skipped: {name}" for name in skipped]
    print("", *notes, sep="\n")
    run = {"command": command, "cpu": cpu, "kib": arguments.kib, "run": arguments.run}
    stem = arguments.output / file_stem(arguments)
    arguments.output.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".json").write_text(json.dumps(run | {"results": results, "skipped": skipped}, indent=1))
    stem.with_suffix(".md").write_text("\n".join([f"`{command}`", "", *table, "", *notes, ""]))
    print(f"Wrote {stem}.*")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
