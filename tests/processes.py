"""Runs a test's scenario in a fresh interpreter, where it may crash, fork, exit or change global state."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
LIBRARY_VARIABLES = ("SIMDPOOL_ISA", "SIMDPOOL_NUM_THREADS", "OMP_NUM_THREADS")


def python(*arguments, timeout=120, **variables):
    """Runs `python *arguments` with `variables` as the only environment settings that simdpool reads."""
    environment = {name: value for name, value in os.environ.items() if name not in LIBRARY_VARIABLES}
    environment["OPENBLAS_NUM_THREADS"] = "1"  # so that every further thread is simdpool's
    return subprocess.run(
        [sys.executable, *arguments],
        env=environment | variables,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def output_of(*arguments, **options):
    process = python(*arguments, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.strip()


def run_alone(scenario, **options):
    """Calls a module-level function in a process of its own, which must end cleanly."""
    code = f"from {scenario.__module__} import {scenario.__name__} as scenario; scenario()"
    return output_of("-X", "faulthandler", "-c", code, **options)
