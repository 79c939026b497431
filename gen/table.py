"""The one table: which kernel families are made for which reducers.

An ISA gets every kernel whose primitives it has.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from gen.dtypes import DTYPES, DType


@dataclass(frozen=True)
class Variant:
    name: str = "any"
    taps: int = 0
    kernel: int = 0
    stride: int = 0
    cross: int = 0  # 0: any number, in a loop
    long: bool = False
    index: str = ""
    fewest_lanes: int = 1


@dataclass(frozen=True)
class Family:
    name: str  # of its template in templates/kernels
    variants: tuple[Variant, ...] = (Variant(),)
    vector: bool = True  # whether vector ISAs get it
    scalar: bool = False
    is_large: bool = False


def _taps(*counts: int) -> tuple[Variant, ...]:
    return tuple(Variant(f"{count}p", taps=count) for count in counts)


# 9p comes first: it holds the general loop that the others fall back on.
TAPS_9P = Family("taps", _taps(9), scalar=True)
TAPS = Family("taps", _taps(2, 3, 4))
TAPS_5P = Family("taps", _taps(5))
COPY = Family("taps", _taps(1))
SPANS = Family("spans", scalar=True)
LONG_SPANS = Family("spans", (Variant("long", long=True),), scalar=True)
COLLAPSE = Family("collapse")
LONG_COLLAPSE = Family("collapse", LONG_SPANS.variants)
PATCHES = Family("patches", is_large=True)
SCAN = Family("scan")
SLIDE_3 = Family("slide", tuple(Variant(f"3s{s}", kernel=3, stride=s) for s in (1, 2)), is_large=True)
SLIDE_5 = Family("slide", (Variant("5s1", kernel=5, stride=1),), is_large=True)
DESCEND_3 = Family("descend", (Variant("3s1", kernel=3, stride=1, fewest_lanes=2),), is_large=True)
DESCEND_5 = Family("descend", (Variant("5s1", kernel=5, stride=1, fewest_lanes=4),), is_large=True)
BANDS = Family("bands", is_large=True)
LADDER = Family("ladder")
UNZIP = Family("unzip", tuple(Variant(f"{k}s{s}", kernel=k, stride=s) for k, s in ((2, 2), (3, 2), (4, 4))))
GATHER = Family("gather")
UNROLLED = (
    Family("unzip", tuple(Variant(f"{k}x{k}s2", kernel=k, stride=2, cross=k) for k in (2, 3)), is_large=True),
    Family("gather", (Variant("2x2", cross=2),), is_large=True),
)
CUBES = Family("unzip", (Variant("4x2s2", kernel=2, stride=2, cross=4),), is_large=True)  # 2 x 2 x 2
SPREAD = Family("gather", (Variant("1x1", cross=1),))  # the gradient of windows that do not overlap
FILL = Family("fill")
HALVE = Family("halve")
BLOCKS = tuple(
    Family(name, (Variant("2s2", kernel=2, stride=2), Variant("3s2", kernel=3, stride=2)), is_large=True)
    for name in ("fan", "zip")
)
ARG = (
    Family("argspans", scalar=True),
    Family("arggather"),
    Family("argrows", (*UNZIP.variants[:2], *DESCEND_3.variants), is_large=True),
    Family("argcollapse"),
)
FINISH = Family("finish", scalar=True)
QUOTIENT = Family("quotient", scalar=True)
SCATTER = Family(
    "scatter", tuple(Variant(name, index=name) for name in ("s32", "s64")), vector=False, scalar=True
)

BASIC = (TAPS_9P, SPANS, COLLAPSE)
FAST = (TAPS, SCAN, SLIDE_3, DESCEND_3, UNZIP, GATHER, *UNROLLED)
FIVES = (TAPS_5P, SLIDE_5, DESCEND_5)  # large, so only where 5 x 5 windows are common
EXTREME = (*BASIC, *FAST, DESCEND_5, LADDER, BANDS)


@dataclass(frozen=True)
class Reducer:
    """What a kernel computes, and in which lanes."""

    tag: str  # the dtype as kernel names spell it
    operation: str
    dtype: DType
    lane: DType
    families: tuple[Family, ...]
    template: str = ""  # in templates/reducers
    encoding: str = ""  # in templates/encodings
    output: DType | None = None  # finish kernels only

    @property
    def name(self) -> str:
        return f"{self.tag}_{self.operation}"

    @property
    def hasty(self) -> bool:
        return self.operation.startswith("hasty")

    @property
    def fold(self) -> str:
        return self.operation.removeprefix("hasty")

    @property
    def idempotent(self) -> bool:
        return self.template != "sum"

    def primitive(self, fold: str) -> str:
        return f"v_{'hasty_' * self.hasty}{fold}_{self.lane}"

    # The rest are for sums.

    @property
    def finishes(self) -> bool:
        """Whether its kernels can divide and round, or only store accumulators."""
        return self.tag == self.dtype.name and self.lane.name != "s64"

    @property
    def safe_run(self) -> int:
        """How many elements one lane adds up before they must be flushed into a total."""
        return 32 if self.dtype.name == "f32" else 128


# For max and min: (encoding, lane) by preference. An ISA takes the first that it can compile.
ENCODINGS = {
    "u8": (("native", "u8"),),
    "s8": (("native", "s8"), ("xor", "u8")),
    "u16": (("native", "u16"), ("xor", "s16")),
    "s16": (("native", "s16"),),
    "f16": (("native", "f16"), ("key", "s16")),
    "bf16": (("key", "s16"),),
    "f32": (("native", "f32"),),
    "f64": (("native", "f64"),),
}

# For sums: the accumulator of each dtype, and the dtypes that each accumulator can end as.
ACCUMULATORS = {
    **dict.fromkeys(("u8", "s8"), "s16"),
    **dict.fromkeys(("u16", "s16", "f16", "bf16", "f32"), "f32"),
    "f64": "f64",
    **dict.fromkeys(("u32", "s32", "s64"), "s64"),
}
TRAINED = ("f16", "bf16", "f32")  # the dtypes whose gradients are worth kernels of their own
FINISHES = {
    "s16": ("u8", "s8", "s64"),
    "u16": ("u8", "s64"),
    "f32": ("u8", "s8", "u16", "s16", "f16", "bf16", "f32", "s64"),
    "f64": ("u8", "s8", "u16", "s16", "f16", "bf16", "f32", "f64", "s64"),
    "s64": ("u32", "s32", "u64", "s64"),
}


def _reducer(
    tag: str, operation: str, dtype: str, lane: str, families: tuple[Family, ...], *templates: str
) -> Reducer:
    template, encoding = (*templates, "", "")[:2]
    return Reducer(tag, operation, DTYPES[dtype], DTYPES[lane], families, template, encoding)


def _extrema() -> Iterator[tuple[Reducer, ...]]:
    for fold in ("max", "min"):
        # Many channels mean a network, and those take no min.
        families = (*EXTREME, TAPS_5P, SLIDE_5) if fold == "max" else EXTREME
        of_f32 = (*families, PATCHES) if fold == "max" else families
        for dtype, encodings in ENCODINGS.items():
            if fold == "min" and DTYPES[dtype].bits < 32:
                continue  # the max kernels below do that, with one more xor
            # Where half floats go by their keys, h16 has all their other families.
            own = of_f32 if dtype == "f32" else families
            yield tuple(
                _reducer(dtype, fold, dtype, lane, (TAPS_9P,) if how == "key" else own, "extremum", how)
                for how, lane in encodings
            )
        yield (_reducer("f32", f"hasty{fold}", "f32", "f32", of_f32, "extremum", "native"),)
    yield (_reducer("h16", "max", "s16", "s16", (*EXTREME, TAPS_5P, SLIDE_5), "extremum", "half_key"),)
    for lane in ("u8", "s16"):
        yield (_reducer(f"x{lane[1:]}", "max", lane, lane, EXTREME, "extremum", "inverted"),)
    for lane in ("s32", "s64"):  # k32 and k64 have their other families, where decoding counts for less
        some = (TAPS_9P, TAPS, COLLAPSE, UNZIP, GATHER)
        yield (_reducer(f"x{lane[1:]}", "max", lane, lane, some, "extremum", "inverted"),)
    for bits in (16, 32, 64):
        left_out = (BANDS, DESCEND_5) if bits == 64 else (BANDS,)
        keyed = tuple(family for family in EXTREME if family not in left_out)
        yield (_reducer(f"k{bits}", "max", f"s{bits}", f"s{bits}", keyed, "extremum", "any_key"),)


def _sum(tag: str, dtype: str, encoding: str, families: tuple[Family, ...]) -> Reducer:
    lane = ACCUMULATORS[dtype]
    long = (LONG_SPANS, LONG_COLLAPSE) if DTYPES[lane].bits < 64 else ()
    return _reducer(tag, "sum", dtype, lane, (*BASIC, COPY, *long, *families), "sum", encoding)


def _sums() -> Iterator[Reducer]:
    for dtype in ACCUMULATORS:
        families: tuple[Family, ...] = (TAPS, GATHER) if ACCUMULATORS[dtype] == "s64" else FAST
        families += (SCAN, UNZIP) * (dtype == "s64") + (HALVE,) * (dtype in ("u8", "s8", "u16"))
        families += FIVES * (dtype in ("u8", "f32")) + (DESCEND_5,) * (dtype == "u16")
        families += (CUBES,) * (dtype in ("u8", "u16"))
        families += (SPREAD, FILL) * DTYPES[dtype].floating + (BANDS,) * (dtype in ("f32", "f64"))
        yield _sum(dtype, dtype, "plain", families + (*BLOCKS, PATCHES) * (dtype in TRAINED))
    yield _reducer("f32wide", "sum", "f32", "f64", (TAPS_9P, COPY, SCAN), "sum", "plain")
    yield _reducer("s16short", "sum", "s16", "s16", (TAPS_9P, TAPS, SPANS), "sum", "plain")
    yield _sum("s64half", "s64", "half", (TAPS, GATHER))
    for dtype in ("f16", "bf16", "f32", "f64"):
        yield _sum(f"{dtype}nan", dtype, "numbers", (TAPS,))


def _others() -> Iterator[Reducer]:
    for dtype in ("u8", "u16", "s32", "s64", "f16", "bf16", "f32", "f64"):
        lane = ("f" if DTYPES[dtype].floating else "s") + str(max(DTYPES[dtype].bits, 32))
        yield _reducer(dtype, "argmax", dtype, lane, ARG, "arg")
    yield _reducer("f32", "hastyargmax", "f32", "f32", ARG, "arg")
    for sums, outputs in FINISHES.items():
        for output in outputs:
            lane = "s64" if sums == "s64" else "f64" if "f64" in (sums, output) or output == "s64" else "f32"
            family = QUOTIENT if sums == "s64" else FINISH
            yield Reducer(
                f"{sums}to{output}", "finish", DTYPES[sums], DTYPES[lane], (family,), output=DTYPES[output]
            )
    for dtype in TRAINED:
        yield _reducer(dtype, "route", dtype, "f32", BLOCKS, "route")
    for dtype in ("f32", "f64"):
        yield _reducer(dtype, "add", dtype, dtype, (SCATTER,))
    for dtype in ("u8", "u16", "u32", "u64"):
        yield _reducer(dtype, "put", dtype, dtype, (SCATTER,))
    for dtype in ("f16", "bf16"):
        yield _reducer(dtype, "tally", dtype, dtype, (SCATTER,))
    yield _reducer("u16", "claim", "u16", "u16", (SCATTER,))


# Each row lists alternatives, best first.
REDUCERS = (*_extrema(), *((reducer,) for reducer in (*_sums(), *_others())))
