"""What the benchmarks ran on."""

import platform
import re
import subprocess
from pathlib import Path


def cpu_description() -> str:
    """The system's account of the first CPU, with its features where it lists them."""
    if platform.system() == "Darwin":
        return "model name : " + subprocess.check_output(
            ["sysctl", "-n", "machdep.cpu.brand_string"], text=True
        )
    first_cpu = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    lasting = ("model", "cpu family", "flags", "CPU implementer", "CPU part", "Features")
    return "\n".join(line for line in first_cpu.splitlines() if line.startswith(lasting))


def cpu_name() -> str:
    """The marketing name, and the numbers that tell generations apart when a hypervisor hides it."""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", cpu_description(), re.MULTILINE))
    numbers = [f"{key} {fields[key]}" for key in ("cpu family", "model", "CPU part") if key in fields]
    return ", ".join([fields.get("model name", platform.machine()), *numbers])
