"""Builds the extension: each kernel file with its own ISA's flags, so that it loads on any CPU."""

import json
import os
import platform
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import setup
from setuptools.command.build_ext import build_ext

GENERATED = Path("csrc/generated")
# No -march=native and no -ffast-math: one would not run elsewhere, the other breaks the NaN rules.
FLAGS = ["-std=gnu11", "-O2", "-g0", "-Wall", "-Wextra", "-fvisibility=hidden", "-fno-strict-aliasing"]
FLAGS += ["-fno-asynchronous-unwind-tables"]  # nothing unwinds through a kernel, and they are large
# These passes take over a fifth of gcc's time, and gain about 1% in these kernels.
IDLE_PASSES = """
    tree-vrp thread-jumps tree-pre code-hoisting gcse rerun-cse-after-loop cse-follow-jumps tree-pta
    tree-bit-ccp dse tree-dse tree-dominator-opts tree-sink tree-slsr ipa-modref
    ipa-vrp ipa-bit-cp
"""
GCC_FLAGS = [f"-fno-{name}" for name in IDLE_PASSES.split()]
GCC_FLAGS += ["-Wno-misleading-indentation", "--param=ggc-min-heapsize=1000000"]  # likewise; in KiB
GCC_FLAGS += ["-falign-functions=1", "-falign-jumps=1"]  # only loops are worth their padding
# These follow Python's own flags on the command line. The user's follow these, and so have the last word.
FLAGS += shlex.split(os.environ.get("CFLAGS", ""))

# Read on macOS only, where Python may ask for both CPUs at once. An ISA's flags suit only one.
os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")


class BuildKernels(build_ext):
    def build_extension(self, extension):
        # Asks the compiler, as table.c does: the machine's name is wrong for a cross or 32-bit build.
        macros = subprocess.check_output(
            [*self.compiler.compiler_so, "-dM", "-E", "-xc", os.devnull], text=True
        )
        quicker = [] if "#define __clang__ " in macros else GCC_FLAGS
        if quicker and "#define __x86_64__ " in macros:
            quicker = [*quicker, "-fno-schedule-insns2"]  # not on Arm, where some cores run in order
        jobs = [(source, []) for source in [*Path("csrc").glob("*.c"), GENERATED / "table.c"]]
        for name, isa in json.loads((GENERATED / "build.json").read_text())["isas"].items():
            if not isa["architecture"] or f"#define __{isa['architecture']}__ " in macros:
                jobs += [(source, isa["flags"] + quicker) for source in (GENERATED / name).glob("*.c")]
        jobs.sort(key=lambda job: (-job[0].stat().st_size, job[0]))  # long ones first, to finish together
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            extension.extra_objects = list(pool.map(lambda job: self.compile_if_stale(*job), jobs))
        extension.depends = extension.extra_objects
        # Only profilers and debuggers read the symbols.
        wants_symbols = any(flag.startswith("-g") and flag != "-g0" for flag in FLAGS)
        extension.extra_link_args = [] if wants_symbols else ["-s"]
        super().build_extension(extension)

    def compile_if_stale(self, source, flags):
        [target] = self.compiler.object_filenames([str(source)], output_dir=self.build_temp)
        inputs = [source, *source.parent.glob("*.h"), *Path("csrc").glob("*.h")]
        if (
            self.force
            or not os.path.exists(target)
            or max(map(os.path.getmtime, inputs)) > os.path.getmtime(target)
        ):
            self.compiler.compile(
                [str(source)], self.build_temp, include_dirs=["csrc"], extra_postargs=FLAGS + flags
            )
        return target


setup(
    cffi_modules=["csrc/bindings.py:ffi"],
    cmdclass={"build_ext": BuildKernels},
    options={"bdist_wheel": {"py_limited_api": "cp314"}},
)
