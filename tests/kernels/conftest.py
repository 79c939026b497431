"""What every test of a kernel needs."""

import numpy as np
import pytest

import simdpool


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Skips a kernel that this CPU cannot run, by name. NaNs and overflows are no cause for warnings."""
    kernel = item.funcargs.get("kernel")
    if kernel and kernel.isa not in simdpool.available_isas():
        pytest.skip(f"this CPU cannot run {kernel.name}")
    with np.errstate(all="ignore"):
        return (yield)
