"""Usage: python .ci/link_with_zig.py TARGET PROGRAM

Links tests/c/isas.c with all the C that a zig target, such as aarch64-macos, gets. A warning is an error.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

target, program = sys.argv[1:]
GENERATED = Path("csrc/generated")
CC = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-g0", "-fno-sanitize=undefined"]
# With nothing inlined, the unrolled kernels compile in a fraction of the time.
FLAGS = ["-std=gnu11", "-O0", "-Dalways_inline=unused", "-Wall", "-Wextra", "-Werror", "-Icsrc"]

jobs = [[source] for source in [*Path("csrc").glob("*.c"), GENERATED / "table.c", "tests/c/isas.c"]]
for name, isa in json.loads((GENERATED / "build.json").read_text())["isas"].items():
    if isa["architecture"] in ("", target.split("-")[0]):
        # zig would take -march for a CPU's name. Its default Apple CPU has every feature that we use.
        flags = [flag for flag in isa["flags"] if not flag.startswith("-march=")]
        jobs += [[source, *flags] for source in (GENERATED / name).glob("*.c")]

with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
    objects = [f"{folder}/{number}.o" for number in range(len(jobs))]
    list(
        pool.map(
            lambda job, path: subprocess.check_call([*CC, *FLAGS, "-c", *job, "-o", path]), jobs, objects
        )
    )
    subprocess.check_call([*CC, *objects, "-o", program])
print(f"Linked {len(objects)} files for {target}")
