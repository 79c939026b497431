import subprocess
import sys

import pytest

pytestmark = pytest.mark.integration


def test_pooling_an_array_imports_no_extra():
    script = "import sys, simdpool; simdpool.max_pool([1, 2], 2); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "simdpool" in modules
    assert not modules & {"torch", "onnx", "dask", "distributed", "zarr"}
