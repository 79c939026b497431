"""`python -m bench.kernels`, with a clock that stands still."""

import json

import pytest

import simdpool
from bench import kernels, timing

from . import reducers
from .selection import FIRST_VARIANTS

pytestmark = pytest.mark.native


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr(timing, "race", lambda calls, seconds: [call() or 1e-3 for call in calls])
    monkeypatch.setattr(kernels, "BATCH_BYTES", 1)
    return lambda *options: kernels.main([*options, "--kib", "2", "--output", str(tmp_path)])


def test_every_family_is_measured(bench, tmp_path):
    assert bench("--dtype", "f32", "f32tof32", "s64tos32", "s8", "--variant", *FIRST_VARIANTS.values()) == 0
    results = json.loads((tmp_path / "kernels-part.json").read_text())["results"]
    runnable = [kernel for kernel in simdpool.microkernels() if kernel.isa in simdpool.available_isas()]
    assert {result["family"] for result in results} == {kernel.family for kernel in runnable}


def test_each_byte_is_counted_once(bench, tmp_path):
    bench("--dtype", "u8", "--operation", "max", "--variant", "9p", "--isa", "scalar", "--run", "100")
    [result] = json.loads((tmp_path / "kernels-part.json").read_text())["results"]
    assert result["bytes"] == 3 * (9 + 1) * 100  # three pixels are the fewest that read 2 KiB
    assert result["gb_per_second"] == pytest.approx(3000 / 1e-3 / 1e9)


def test_a_wrong_kernel_gets_no_figure(bench, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(reducers.Extremum, "expect", lambda self, windows, present: windows[0])
    assert bench("--dtype", "u8", "--operation", "max", "--variant", "9p") == 1
    assert "WRONG" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())
