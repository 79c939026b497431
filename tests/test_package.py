"""What importing and running the package does."""

import pytest

import simdpool as sp
from tests.processes import output_of

pytestmark = pytest.mark.native


def test_pooling_imports_no_optional_package():
    code = "import sys, simdpool; simdpool.max_pool([1, 2], 2); print(*sys.modules)"
    imported = set(output_of("-c", code).split())
    assert "simdpool" in imported
    assert not imported & {"torch", "onnx", "dask", "distributed", "jinja2", "scipy"}


def test_running_the_package_shows_the_cpu_and_a_kernel_for_each_dtype():
    report = output_of("-m", "simdpool")
    for word in (*sp.available_isas(), "float32", "float16", "bfloat16", "uint8", "int8"):
        assert word in report
    assert any(kernel.name in report for kernel in sp.microkernels())
