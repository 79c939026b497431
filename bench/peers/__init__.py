"""The libraries that simdpool is timed against.

Each module here has `contestants(problem, threads)`, which yields every way in which its library can solve
the problem, ready to run, and nothing if it cannot. Building models and placing inputs are never timed.
"""

import ctypes
import importlib
import importlib.metadata
import importlib.util
import os
import platform
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..problem import Contestant, Problem

# A peer's module here, and the packages that it imports. The first of them gives the version.
PACKAGES = {
    "xnnpack": ("ai_edge_litert",),
    "torch": ("torch",),
    "onnxruntime": ("onnxruntime", "onnx"),
    "openvino": ("openvino",),
    "opencv": ("cv2",),
    "numpy": ("numpy",),
    "tinybrain": ("tinybrain",),
    "scipy": ("scipy",),
    "bottleneck": ("bottleneck",),
    "skimage": ("skimage",),
}


@dataclass(frozen=True)
class Peer:
    name: str
    contestants: Callable[[Problem, int], Iterator[Contestant]]


def installed() -> list[str]:
    return [name for name, packages in PACKAGES.items() if all(map(importlib.util.find_spec, packages))]


def load(names: Sequence[str]) -> list[Peer]:
    if names:
        _switch_off_telemetry()
        _keep_freed_memory()
    return [Peer(name, importlib.import_module(f"{__name__}.{name}").contestants) for name in names]


def versions(names: Sequence[str]) -> dict[str, str]:
    """The installed distributions behind these peers. Some packages' own `__version__` is out of date."""
    providers = importlib.metadata.packages_distributions() if names else {}
    distributions = (providers[PACKAGES[name][0]][0] for name in names)
    return {distribution: importlib.metadata.version(distribution) for distribution in distributions}


def _switch_off_telemetry() -> None:
    # OpenVINO reports its own import. When its telemetry package cannot be imported, it uses a silent stub.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def _keep_freed_memory() -> None:
    """Spare the peers that allocate their results from faulting in fresh pages on every call."""
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_trim_threshold, 2**31 - 1)
