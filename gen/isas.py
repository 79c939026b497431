"""The instruction sets. Each row has a file of primitives, templates/isa/<name>.h.j2."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Isa:
    name: str
    architecture: str = ""  # as the compiler's macro spells it; empty for any
    vector_bytes: int = 0  # 0: one lane of any width
    flags: tuple[str, ...] = ()
    features: tuple[str, ...] = ()  # as csrc/cpu.c spells them
    masked: bool = False  # whether a partial vector costs no more than a whole one
    is_rare: bool = False  # whether so few CPUs stop at it that it goes without the large families
    extends: str = ""  # generate only the kernels that this other ISA would not make alike


def _x86(name: str, vector_bytes: int, features: str, **options: Any) -> Isa:
    names = tuple(features.split())
    return Isa(name, "x86_64", vector_bytes, tuple(f"-m{name}" for name in names), names, **options)


_AVX512 = "avx2 f16c fma bmi2 avx512f avx512bw avx512dq avx512vl"

# Best first.
ISAS = (
    _x86("avx512vbmi", 64, f"{_AVX512} avx512vbmi", masked=True, extends="avx512"),
    _x86("avx512", 64, _AVX512, masked=True),
    _x86("avx2", 32, "avx2 f16c fma"),
    _x86("sse2", 16, "sse2", is_rare=True),
    Isa("neonfp16", "aarch64", 16, ("-march=armv8.2-a+fp16",), ("asimd", "asimdhp"), extends="neon"),
    Isa("neon", "aarch64", 16, features=("asimd",)),
    Isa("scalar"),
)
