"""A pooling problem described without its data, and the suites that list them."""

import csv
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import ml_dtypes
import numpy as np

Shape = tuple[int, ...]

DTYPES: dict[str, np.dtype] = {
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f64": np.dtype(np.float64),
    "bool": np.dtype(bool),
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
}
FLOATS = ("f32", "f16", "bf16", "f64")
LAYOUTS = ("channels_last", "channels_first")
OPERATORS = ("max", "min", "avg", "sum", "adaptive_max", "adaptive_avg")
SELECTING_OPERATORS = ("max", "min", "adaptive_max")
OPS = (
    *OPERATORS,
    *(f"{operator}_with_indices" for operator in SELECTING_OPERATORS),
    *(f"{operator}_backward" for operator in OPERATORS),
    "max_unpool",
)
FLAGS = ("ceil_mode", "ignore_nan", "clamp")
# What a case with `clamp` is clamped to.
RELU6 = (0, 6)
SUITES = ("cases", "science", "networks", "held-out")


@dataclass(frozen=True)
class Window:
    """How one pooled axis of `size` cells is covered by sliding windows."""

    size: int
    kernel: int = 1
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    ceil_mode: bool = False

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def outputs(self) -> int:
        slack = self.size + 2 * self.padding - self.extent
        if not self.ceil_mode:
            return slack // self.stride + 1
        count = -(-slack // self.stride) + 1
        return count - ((count - 1) * self.stride >= self.size + self.padding)

    @property
    def padding_after(self) -> int:
        """How far the last window reaches past the input; negative if it stops short."""
        return (self.outputs - 1) * self.stride + self.extent - self.size - self.padding


@dataclass(frozen=True)
class Case:
    """One row of a suite. For an adaptive `op`, `kernel` is the output size."""

    op: str
    dtype: str
    layout: str
    batch: int
    channels: int
    size: Shape
    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape
    ceil_mode: bool = False
    ignore_nan: bool = False
    clamp: bool = False
    name: str = ""

    @classmethod
    def from_fields(cls, fields: Mapping[str, str]) -> Case:
        """Read a CSV row. Optional columns that are empty or absent take the library's defaults."""
        for column, known in (("op", OPS), ("dtype", DTYPES), ("layout", LAYOUTS)):
            if fields[column] not in known:
                raise ValueError(f"{column} {fields[column]!r} is not one of {', '.join(known)}")

        def shape(column: str, default: Shape = ()) -> Shape:
            return tuple(map(int, fields[column].split("x"))) if fields.get(column) else default

        size, kernel = shape("size"), shape("kernel")
        if not size or len(size) != len(kernel):
            raise ValueError("size and kernel must both be given, with the same number of axes")
        return cls(
            op=fields["op"],
            dtype=fields["dtype"],
            layout=fields["layout"],
            batch=int(fields.get("batch", 1)),
            channels=int(fields.get("channels", 1)),
            size=size,
            kernel=kernel,
            stride=shape("stride", kernel),
            padding=shape("padding", (0,) * len(size)),
            dilation=shape("dilation", (1,) * len(size)),
            name=fields.get("name", ""),
            **{flag: fields.get(flag) == "yes" for flag in FLAGS},
        )

    @classmethod
    def parse(cls, description: str) -> Case:
        """The inverse of `description`."""
        op, dtype, layout, *settings = description.split()
        fields = dict(setting.split("=") for setting in settings)
        if unknown := fields.keys() - cls.__dataclass_fields__.keys():
            raise ValueError(f"unknown setting {', '.join(sorted(unknown))}")
        return cls.from_fields({"op": op, "dtype": dtype, "layout": layout, **fields})

    @property
    def description(self) -> str:
        """One line that says everything about the case but its name."""
        shapes = {"size": self.size, "kernel": self.kernel}
        if not self.adaptive:
            shapes["stride"] = self.stride
        if any(self.padding):
            shapes["padding"] = self.padding
        if self.dilated:
            shapes["dilation"] = self.dilation
        words = [self.op, self.dtype, self.layout, f"batch={self.batch}", f"channels={self.channels}"]
        words += [f"{key}={'x'.join(map(str, shape))}" for key, shape in shapes.items()]
        words += [f"{flag}=yes" for flag in FLAGS if getattr(self, flag)]
        return " ".join(words)

    @property
    def label(self) -> str:
        return f"{self.name} {self.op} {self.dtype} {self.layout}" if self.name else self.description

    @property
    def adaptive(self) -> bool:
        return self.op.startswith("adaptive_")

    @property
    def reduction(self) -> str:
        """One of max, min, avg and sum."""
        return self.op.removeprefix("adaptive_").partition("_")[0]

    @property
    def method(self) -> str:
        """One of forward, with_indices, backward and unpool."""
        return self.op.removeprefix("adaptive_").partition("_")[2] or "forward"

    @property
    def selects(self) -> bool:
        """Whether each output is one of its window's cells."""
        return self.reduction in ("max", "min")

    @property
    def counts_padding(self) -> bool:
        """Averages divide by the padded window, as in PyTorch, unless NaNs are being left out."""
        return not self.ignore_nan

    @property
    def dilated(self) -> bool:
        return max(self.dilation) > 1

    @property
    def is_global(self) -> bool:
        return self.adaptive and max(self.kernel) == 1

    @property
    def is_blocks(self) -> bool:
        """Whether the windows tile the input exactly."""
        return not (self.adaptive or self.dilated) and all(
            w.stride == w.kernel and w.padding == w.padding_after == 0 for w in self.windows
        )

    @property
    def is_filter(self) -> bool:
        """Whether one dense window is centred on every cell."""
        return not (self.adaptive or self.dilated) and all(
            w.stride == 1 and w.kernel == 2 * w.padding + 1 for w in self.windows
        )

    @property
    def channels_last(self) -> bool:
        return self.layout == "channels_last"

    @property
    def rank(self) -> int:
        return len(self.size)

    @property
    def axes(self) -> Shape:
        first = 1 if self.channels_last else 2
        return tuple(range(first, first + self.rank))

    @property
    def to_channels_first(self) -> Shape:
        """The transposition that orders an array's axes as batch, channels, pooled axes."""
        return (0, self.rank + 1 if self.channels_last else 1, *self.axes)

    @property
    def from_channels_first(self) -> Shape:
        return tuple(self.to_channels_first.index(axis) for axis in range(self.rank + 2))

    @property
    def windows(self) -> list[Window]:
        """The geometry of each pooled axis of a case that is not adaptive."""
        per_axis = zip(self.size, self.kernel, self.stride, self.padding, self.dilation, strict=True)
        return [Window(*geometry, self.ceil_mode) for geometry in per_axis]

    @property
    def output_size(self) -> Shape:
        return self.kernel if self.adaptive else tuple(window.outputs for window in self.windows)

    @property
    def input_shape(self) -> Shape:
        return self._shape(self.size)

    @property
    def output_shape(self) -> Shape:
        return self._shape(self.output_size)

    @property
    def elements(self) -> int:
        return math.prod(self.input_shape)

    def as_sliding(self) -> Case | None:
        """The same problem with fixed windows, or None if it is adaptive and its windows are uneven."""
        if not self.adaptive:
            return self
        if any(cells % outputs for cells, outputs in zip(self.size, self.kernel, strict=True)):
            return None
        block = tuple(cells // outputs for cells, outputs in zip(self.size, self.kernel, strict=True))
        return replace(self, op=self.op.removeprefix("adaptive_"), kernel=block, stride=block)

    def as_2d(self) -> Case | None:
        """The same memory seen as a batch of images, or None if all three axes are really pooled."""
        geometry = ("size", "kernel", "stride", "padding", "dilation")
        if self.rank == 1:
            unit = Window(1)
            return replace(self, **{key: (getattr(unit, key), *getattr(self, key)) for key in geometry})
        if self.rank == 2:
            return self
        if self.rank == 3 and not self.adaptive and self.kernel[0] == self.stride[0] == 1:
            frames = {key: getattr(self, key)[1:] for key in geometry}
            return replace(self, batch=self.batch * self.size[0], **frames)
        return None

    def _shape(self, size: Shape) -> Shape:
        if self.channels_last:
            return (self.batch, *size, self.channels)
        return (self.batch, self.channels, *size)


def load_suite(suite: str) -> list[Case]:
    with Path(__file__).with_name(f"{suite}.csv").open(newline="") as rows:
        return [Case.from_fields(row) for row in csv.DictReader(rows)]
