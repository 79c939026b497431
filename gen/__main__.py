"""Writes csrc/generated from the templates, or checks that it is up to date."""

import argparse
import sys
from pathlib import Path

from gen.files import generate
from gen.kernels import ROOT


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gen", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file differs")
    parser.add_argument("--output", type=Path, default=ROOT / "csrc" / "generated", help="the folder")
    options = parser.parse_args()

    wanted = {options.output / name: text.encode() for name, text in generate().items()}
    found = {path: path.read_bytes() for path in options.output.rglob("*") if path.is_file()}
    # Someone else's file is never deleted, whatever folder was named.
    found = {path: text for path, text in found.items() if path in wanted or b"python -m gen" in text[:80]}
    drifted = sorted(path for path in wanted.keys() | found.keys() if wanted.get(path) != found.get(path))
    for path in drifted:
        if options.check:
            print(f"{path} differs from the templates: run `python -m gen`", file=sys.stderr)
        elif path in wanted:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(wanted[path])
        else:
            path.unlink()
    print(f"{len(wanted)} files, {len(drifted)} {'out of date' if options.check else 'changed'}")
    return int(options.check and bool(drifted))


if __name__ == "__main__":
    sys.exit(main())
