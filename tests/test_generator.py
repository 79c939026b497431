"""The generator: it is repeatable, it notices drift, and it uses each trick only where an ISA needs it."""

import re
import shutil
import sys

import pytest

from gen import __main__ as command
from gen.isas import ISAS
from gen.kernels import NOTICE, ROOT
from tests.processes import output_of

GENERATED = ROOT / "csrc" / "generated"
each_isa = pytest.mark.parametrize("isa", [isa.name for isa in ISAS])


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture(scope="module")
def committed():
    return contents(GENERATED)


def test_a_fresh_run_gives_the_committed_bytes(tmp_path, committed):
    """Each process hashes strings in its own way, so an order that came from a set would show."""
    output_of("-m", "gen", "--output", str(tmp_path), PYTHONHASHSEED="random")
    fresh = contents(tmp_path)
    assert [name for name in fresh | committed if fresh.get(name) != committed.get(name)] == []


def test_every_file_says_that_it_is_generated(committed):
    assert [name for name, text in committed.items() if NOTICE.encode() not in text[:100]] == []


# ---- Drift


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(GENERATED, tmp_path / "generated")


@pytest.fixture
def gen(folder, committed, monkeypatch):
    """Runs the command on a copy of the output. Rendering takes seconds, and is tested above."""
    monkeypatch.setattr(
        command, "generate", lambda: {name: text.decode() for name, text in committed.items()}
    )

    def run(*options):
        monkeypatch.setattr(sys, "argv", ["gen", "--output", str(folder), *options])
        return command.main()

    return run


DRIFTS = {
    "changed": ("sse2/max.c", lambda path: path.write_bytes(path.read_bytes().replace(b"0x80", b"0x81", 1))),
    "line ends": ("table.c", lambda path: path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))),
    "notice removed": ("kernels.h", lambda path: path.write_text(path.read_text().replace(NOTICE, ""))),
    "missing": ("neon/simd.h", lambda path: path.unlink()),
    "stray": ("avx2/old.c", lambda path: shutil.copy(path.with_name("max.c"), path)),
}


def test_check_passes_without_drift(gen, capsys):
    assert gen("--check") == 0
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("name", "spoil"), DRIFTS.values(), ids=DRIFTS)
def test_check_names_the_drift_and_a_plain_run_mends_it(gen, folder, committed, capsys, name, spoil):
    spoil(folder / name)
    spoiled = contents(folder)
    assert gen("--check") == 1
    [complaint] = capsys.readouterr().err.splitlines()
    assert str(folder / name) in complaint
    assert contents(folder) == spoiled

    assert gen() == 0
    assert contents(folder) == committed


def test_a_file_of_someone_else_is_never_deleted(gen, folder):
    (folder / "notes.txt").write_text("mine")
    assert gen() == 0
    assert (folder / "notes.txt").read_text() == "mine"


# ---- The tricks


def section(isa, fold, dtype):
    """The code of a reducer, from the ISA that it extends if it has none of its own."""
    path = GENERATED / isa / f"{fold}.c"
    text = path.read_text() if path.exists() else ""
    if found := re.search(
        rf"^// ---- {dtype}_{fold} -+$(.*?)(?=^// ---- |\Z)", text, re.MULTILINE | re.DOTALL
    ):
        return re.sub(r"//.*", "", found[1])
    [base] = [other.extends for other in ISAS if other.name == isa]
    return section(base, fold, dtype)


def comparisons(code):
    """The lanes that the code's max and min instructions work on."""
    return set(re.findall(r"\bv_(?:max|min)_(\w+)\(", code))


@each_isa
def test_s8_goes_via_xor_only_where_bytes_compare_as_unsigned(isa):
    code = section(isa, "max", "s8")
    if isa == "sse2":  # pmaxsb came with SSE4.1
        assert comparisons(code) == {"u8"}
        assert "v_xor(v, v_splat_8(0x80))" in code
    else:
        assert comparisons(code) == {"s8"}
        assert "v_xor" not in code


@each_isa
def test_f16_is_sign_complemented_only_where_it_cannot_be_compared(isa):
    code = section(isa, "max", "f16")
    if isa == "neonfp16":
        assert comparisons(code) == {"f16"}
        assert "v_xor" not in code
        assert "v_sign_16" not in code
    else:
        assert comparisons(code) == {"s16"}
        assert "v_xor(v, v_and(v_sign_16(v)" in code


@pytest.mark.parametrize("dtype", ["u8", "s16", "f32", "f64"])
@each_isa
def test_types_that_every_isa_orders_get_no_trick(isa, dtype):
    code = section(isa, "max", dtype)
    assert comparisons(code) == {dtype}
    assert "v_xor" not in code


# ---- Written once

ISA_WORDS = re.compile(
    "|".join(
        [
            *(rf"\b{isa.name}\b" for isa in ISAS),
            r"avx|\bsse|x86|aarch64|isa\.(name|architecture|flags|features)",
        ]
    )
    + r"|\b_mm\d*_|\b__m\d|\bv\w+q_[usf]\d|\bu?int\d+x\d+_t",
    re.IGNORECASE,
)


@pytest.mark.parametrize("kind", ["kernels", "reducers", "encodings"])
def test_only_the_primitives_name_an_isa(kind):
    templates = sorted((ROOT / "templates" / kind).iterdir())
    assert templates
    assert [
        (path.name, found[0]) for path in templates for found in ISA_WORDS.finditer(path.read_text())
    ] == []


def test_the_search_for_an_isa_finds_each_kind():
    for name in ("sse2", "avx2", "avx512", "neon"):
        assert len(ISA_WORDS.findall((ROOT / "templates" / "isa" / f"{name}.h.j2").read_text())) > 5
