"""Element types, and the chains of primitives that convert between them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DType:
    name: str
    ctype: str
    bits: int
    mantissa_bits: int = 0  # 0 for integers

    def __str__(self) -> str:
        return self.name

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def floating(self) -> bool:
        return self.mantissa_bits > 0

    @property
    def signed(self) -> bool:
        return not self.name.startswith("u")

    # The rest are bit patterns, as C literals.

    @property
    def sign_bit(self) -> str:
        return hex(1 << (self.bits - 1))

    @property
    def nans(self) -> str:
        """How many patterns of one sign are NaN."""
        return hex((1 << self.mantissa_bits) - 1)

    @property
    def highest(self) -> str:
        return hex((1 << (self.bits - self.signed)) - (1 << self.mantissa_bits))

    @property
    def lowest(self) -> str:
        return hex(self.signed * int(self.sign_bit, 16) + self.floating * int(self.highest, 16))

    @property
    def quiet_nan(self) -> str:
        return hex(int(self.highest, 16) | 1 << (self.mantissa_bits - 1))


DTYPES = {
    dtype.name: dtype
    for dtype in (
        *(DType(f"u{bits}", f"uint{bits}_t", bits) for bits in (8, 16, 32, 64)),
        *(DType(f"s{bits}", f"int{bits}_t", bits) for bits in (8, 16, 32, 64)),
        DType("f16", "uint16_t", 16, 10),
        DType("bf16", "uint16_t", 16, 7),
        DType("f32", "float", 32, 23),
        DType("f64", "double", 64, 52),
    )
}


def convert(expression: str, source: DType, target: DType) -> str:
    """C that converts the low lanes of a vector. To integers it rounds half to even, and must fit."""
    if source.floating and not target.floating:
        step = DTYPES[f"s{source.bits}"]
    elif source.floating:
        if source == target:
            return expression
        step = target if source.name == "f32" else DTYPES["f32"]
    elif target.floating:
        step = DTYPES["f32" if source.bits == 32 else f"s{2 * source.bits}"]
    elif source.bits > target.bits:
        return convert(f"v_narrow_{source.bits}({expression})", DTYPES[f"s{source.bits // 2}"], target)
    elif source.bits < target.bits:
        step = DTYPES[f"s{2 * source.bits}"]
    else:
        return expression
    return convert(f"v_{source}_to_{step}({expression})", step, target)
