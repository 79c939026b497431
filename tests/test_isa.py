"""The registry, and the choice of an ISA."""

import platform
from pathlib import Path

import numpy as np
import pytest

import simdpool as sp
from tests.processes import output_of, python

RANKED = ["avx512", "avx2", "sse2", "neonfp16", "neon", "scalar"]
ISA_OF = {kernel.name: kernel.isa for kernel in sp.microkernels()}
OP = sp.MaxPool(3, 2, 1, axes=(1, 2))
SHOW_KERNELS = """
import numpy, simdpool
print(*simdpool.MaxPool((2, 2)).explain(numpy.zeros((64, 256), "float32")).kernels)
"""


def isas_in_use(dtype="float32", op=OP):
    return {ISA_OF[name] for name in op.explain(np.zeros((1, 16, 16, 64), dtype)).kernels}


def test_available_isas_come_best_first_and_end_in_scalar():
    available = list(sp.available_isas())
    assert available[-1] == "scalar"
    assert set(available) <= set(ISA_OF.values())
    assert [isa for isa in available if isa in RANKED] == [isa for isa in RANKED if isa in available]


@pytest.mark.native
@pytest.mark.skipif(platform.system() != "Linux", reason="reads /proc/cpuinfo")
def test_available_isas_agree_with_the_operating_system():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"sse2": {"sse2"}, "avx2": {"avx2", "f16c", "fma"}, "neon": {"asimd"}, "neonfp16": {"asimdhp"}}
    for isa, features in needs.items():
        assert (isa in sp.available_isas()) == (features <= flags), isa
    if "avx512" in sp.available_isas():
        assert {"avx512f", "avx512bw"} <= flags
    if "avx512_vbmi2" in flags:
        assert "avx512" in sp.available_isas()


def test_the_registry_names_each_kernel_once():
    assert len(ISA_OF) == len(sp.microkernels())
    for kernel in sp.microkernels():
        assert kernel.isa in kernel.name
        assert kernel.width >= 1


def test_no_kernel_is_above_the_cap(isa):
    available = list(sp.available_isas())
    for dtype in ("float32", "float16", "uint8", "int64"):
        for op in (OP, sp.AvgPool(3, 2, 1, axes=(2, 3))):
            assert isas_in_use(dtype, op) <= set(available[available.index(isa) :])


def test_the_common_dtypes_run_on_vector_kernels(isa):
    for dtype in ("float32", "float16", "bfloat16", "uint8", "int8", "float64", "uint16", "int16", "bool"):
        assert ("scalar" in isas_in_use(dtype)) == (isa == "scalar"), dtype


def test_use_isa_nests_and_is_undone_by_an_exception():
    usual = isas_in_use()
    with sp.use_isa(sp.available_isas()[0]):
        best = isas_in_use()
        with pytest.raises(KeyError), sp.use_isa("scalar"):
            assert isas_in_use() == {"scalar"}
            raise KeyError
        assert isas_in_use() == best
    assert isas_in_use() == usual


@pytest.mark.parametrize("name", ["mmx", *(isa for isa in RANKED if isa not in sp.available_isas())])
def test_an_unknown_or_unavailable_isa_lists_the_available_ones(name):
    with pytest.raises(ValueError, match=name) as refusal, sp.use_isa(name):
        pass
    assert all(isa in str(refusal.value) for isa in sp.available_isas())


@pytest.mark.native
def test_the_default_is_the_best_isa():
    assert output_of("-c", SHOW_KERNELS) == output_of("-c", SHOW_KERNELS, SIMDPOOL_ISA=sp.available_isas()[0])


@pytest.mark.native
def test_the_environment_sets_the_default():
    assert {ISA_OF[name] for name in output_of("-c", SHOW_KERNELS, SIMDPOOL_ISA="scalar").split()} == {
        "scalar"
    }


@pytest.mark.native
def test_a_bad_isa_in_the_environment_is_an_error():
    process = python("-c", SHOW_KERNELS, SIMDPOOL_ISA="mmx")
    assert process.returncode == 1
    assert all(
        word in process.stderr.splitlines()[-1] for word in ("SIMDPOOL_ISA", "mmx", *sp.available_isas())
    )
