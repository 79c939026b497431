"""Builds the extension: each kernel file with its own ISA's flags, so that it loads on any CPU."""

import json
import os
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import setup
from setuptools.command.build_ext import build_ext

GENERATED = Path("csrc/generated")
# No -march=native and no -ffast-math: one would not run elsewhere, the other breaks the NaN rules.
FLAGS = ["-std=gnu11", "-O2", "-g0", "-Wall", "-Wextra", "-fvisibility=hidden", "-fno-strict-aliasing"]


class BuildKernels(build_ext):
    def build_extension(self, extension):
        machine = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
        machine = machine.replace("arm64", "aarch64")
        jobs = [(source, []) for source in [*Path("csrc").glob("*.c"), GENERATED / "table.c"]]
        for name, isa in json.loads((GENERATED / "build.json").read_text())["isas"].items():
            if isa["architecture"] in machine:
                jobs += [(source, isa["flags"]) for source in (GENERATED / name).glob("*.c")]
        jobs.sort(key=lambda job: (-job[0].stat().st_size, job[0]))  # long ones first, to finish together
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            extension.extra_objects = list(pool.map(lambda job: self.compile_if_stale(*job), jobs))
        extension.depends = extension.extra_objects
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
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
