"""The windows along one axis. Positions count cells of that axis."""

import functools
import itertools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.int64]


class Segment(NamedTuple):
    """Evenly spaced windows that have the same taps inside the input."""

    length: int  # how many windows
    output: int
    output_step: int
    input: int  # the first window's first tap
    input_step: int
    taps: int
    skipped: int = 0  # taps in the padding before it


class Pattern(NamedTuple):
    """From output `first` up to `stop`, windows repeat every `period` outputs, `advance` inputs on."""

    first: int
    stop: int
    period: int
    advance: int


@dataclass(slots=True, init=False, repr=False, eq=False)
class Windows(ABC):
    """Never changed once made. (Frozen dataclasses are slow to make, and planning makes many.)"""

    inputs: int
    outputs: int
    # These follow from the rest. Planning reads them too often for properties.
    pools: bool = field(init=False, compare=False)  # False if each output is the input in its place
    step: int = field(init=False, compare=False)  # from one tap to the next
    taps: int = field(init=False, compare=False)  # no window has more inside the input

    @property
    def is_whole(self) -> bool:
        """Whether every window is the whole axis."""
        return False

    @abstractmethod
    def reach(self, outputs: int) -> int:
        """No run of so many windows spreads over more cells."""

    @abstractmethod
    def table(self) -> tuple[Table, Table]:
        """Each window's first tap inside the input, and how many it has there. With none, both are 0."""

    @abstractmethod
    def pattern(self) -> Pattern: ...

    @abstractmethod
    def cut(self, first: int, stop: int) -> tuple[int, Windows]:
        """Where the cells under these outputs start, and the windows over those cells alone."""

    @property
    def moves_by_one(self) -> bool:
        """Whether, between the borders, each window is the one before moved on by a cell."""
        return self.pattern()[2:] == (1, 1)

    def streak_count(self) -> int:
        """There are no more streaks than this."""
        return self.outputs

    def streaks(self) -> tuple[Table, Table, Table]:
        """Like `table`, with one entry for neighbours that are the same window, and how many those are."""
        starts, counts = self.table()
        [firsts] = ((np.diff(starts, prepend=-1) | np.diff(counts, prepend=-1)) != 0).nonzero()
        return starts[firsts], counts[firsts], np.diff(firsts, append=self.outputs)

    def _phase_count(self) -> int:
        first, stop, period, _ = self.pattern()
        return min(self.outputs - (stop - first) + period, self.outputs)

    def segment_count(self) -> int:
        """About how many segments there are, without listing them."""
        return min(self._phase_count(), self.streak_count())

    def segments(self) -> list[Segment]:
        if self.streak_count() < self._phase_count():
            segments, output = [], 0
            for start, taps, length in zip(*[column.tolist() for column in self.streaks()]):
                segments.append(Segment(length, output, 1, start, 0, taps))
                output += length
            return segments
        first, stop, period, advance = self.pattern()
        starts, counts = self.table()
        leaders = range(first, min(first + period, stop))
        return [
            Segment(
                len(range(i, stop, period)) if i in leaders else 1,
                i,
                period,
                int(starts[i]),
                advance,
                int(counts[i]),
            )
            for i in itertools.chain(range(first), leaders, range(stop, self.outputs))
        ]

    def cells(self, with_padding: bool) -> int | Table:
        """The cells of each window, as one number if they all have the same."""
        return _one_if_uniform(self.table()[1])


def _one_if_uniform(counts: Table) -> int | Table:
    return int(counts[0]) if (counts == counts[0]).all() else counts


@dataclass(slots=True, unsafe_hash=True)
class Sliding(Windows):
    """Tap j of window i is at i * stride + j * dilation - before."""

    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0  # padding that a divisor may count; `ceil_mode` can overhang it
    extent: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.extent = (self.kernel - 1) * self.dilation + 1
        self.pools = self.kernel > 1 or self.stride > 1 or self.before != 0 or self.inputs != self.outputs
        self.step = self.dilation if self.dilation < self.inputs else self.inputs
        self.taps = self.kernel if self.extent <= self.inputs else -(-self.inputs // self.dilation)

    @property
    def is_whole(self) -> bool:
        return self.outputs == self.dilation == 1 and self.kernel == self.inputs and self.before == 0

    @property
    def is_padded(self) -> bool:
        return self.before > 0 or (self.outputs - 1) * self.stride + self.extent > self.inputs

    def reach(self, outputs: int) -> int:
        return min((outputs - 1) * self.stride + self.extent, self.inputs)

    def skipped(self) -> Table:
        """The taps of each window that lie before the input."""
        return np.maximum(-(self._starts() // self.dilation), 0)

    def _starts(self) -> Table:
        return np.arange(self.outputs, dtype=np.int64) * self.stride - self.before

    def _taps_before(self, position: int) -> Table:
        return np.minimum((position - 1 - self._starts()) // self.dilation + 1, self.kernel)

    def table(self) -> tuple[Table, Table]:
        if not self.is_padded:
            return self._starts(), np.full(self.outputs, self.kernel)
        skipped = self.skipped()
        counts = np.maximum(self._taps_before(self.inputs) - skipped, 0)
        return (self._starts() + skipped * self.dilation) * (counts > 0), counts

    def pattern(self) -> Pattern:
        first = min(max(-(-self.before // self.stride), 0), self.outputs)
        stop = min((self.inputs + self.before - self.extent) // self.stride + 1, self.outputs)
        return Pattern(first, max(first, stop), 1, self.stride)

    def segments(self) -> list[Segment]:
        """Unlike the general method, this takes no time for the windows between the borders."""
        first, stop, _, _ = self.pattern()
        segments = []
        for i in itertools.chain(range(min(first + 1, stop)), range(stop, self.outputs)):
            start = i * self.stride - self.before
            skipped = max(-(start // self.dilation), 0)
            taps = max(min((self.inputs - 1 - start) // self.dilation + 1, self.kernel) - skipped, 0)
            count = stop - first if first == i < stop else 1
            start = start + skipped * self.dilation if taps else 0
            segments.append(Segment(count, i, 1, start, self.stride, taps, skipped))
        return segments

    def cut(self, first: int, stop: int) -> tuple[int, Sliding]:
        low = first * self.stride - self.before
        high = (stop - 1) * self.stride - self.before + self.extent
        start = min(max(low, 0), self.inputs)
        end = max(min(high, self.inputs), start)
        after = max(min(high, self.inputs + self.after) - end, 0)
        return start, Sliding(
            end - start, stop - first, self.kernel, self.stride, self.dilation, start - low, after
        )

    def cells(self, with_padding: bool) -> int | Table:
        if not self.is_padded:
            return self.kernel
        if not with_padding:
            return Windows.cells(self, with_padding)
        return _one_if_uniform(self._taps_before(self.inputs + self.after)) if self.overhangs else self.kernel

    @property
    def overhangs(self) -> bool:
        """Whether the last window reaches past the padding, as `ceil_mode` lets it."""
        return (self.outputs - 1) * self.stride + self.extent > self.before + self.inputs + self.after

    @property
    def may_miss(self) -> bool:
        """Whether a window might hold only padding."""
        last_start = (self.outputs - 1) * self.stride - self.before
        return self.dilation > self.inputs or self.before >= self.extent or last_start >= self.inputs

    def touching(self) -> range:
        """The windows that lie neither wholly before the input nor wholly after it."""
        first = max(-((self.extent - 1 - self.before) // self.stride), 0)
        return range(
            first, min(-(-(self.inputs + self.before) // self.stride), self.outputs) if self.inputs else 0
        )

    def trimmed(self) -> Sliding:
        """Without the taps that are in the padding for every window."""
        leading = max(self.before - (self.outputs - 1) * self.stride, 0) // self.dilation
        kernel = min(self.kernel, (self.inputs - 1 + self.before) // self.dilation + 1) - leading
        before = self.before - leading * self.dilation
        return Sliding(self.inputs, self.outputs, kernel, self.stride, self.dilation, before)


@dataclass(slots=True, unsafe_hash=True)
class Adaptive(Windows):
    """Window i runs from floor((i * n + phase) / m) up to ceil(((i + 1) * n + phase) / m)."""

    n: int
    m: int
    phase: int = 0  # not 0 in a piece that was cut out

    def __post_init__(self) -> None:
        self.pools, self.step, self.taps = True, 1, self.reach(1)

    @property
    def is_whole(self) -> bool:
        return self.inputs == 1

    def reach(self, outputs: int) -> int:
        return min(-(-(outputs * self.n + self.m - 1) // self.m), self.inputs)

    def table(self) -> tuple[Table, Table]:
        exact = np.int64 if (self.outputs + 1) * self.n + self.m < 2**63 else object
        edges = np.arange(self.outputs + 1, dtype=exact) * self.n + self.phase
        starts, stops = edges[:-1] // self.m, (edges[1:] + (self.m - 1)) // self.m
        return np.asarray(starts, np.int64), np.asarray(stops - starts, np.int64)

    def pattern(self) -> Pattern:
        return (
            Pattern(0, self.outputs, 1, 0) if self.inputs == 1 else Pattern(0, self.outputs, self.m, self.n)
        )

    def streak_count(self) -> int:
        # From one input to the next, one window may hold both.
        return min(self.inputs if self.n == 1 else 2 * self.inputs - 1, self.outputs)

    def cut(self, first: int, stop: int) -> tuple[int, Adaptive]:
        start, phase = divmod(first * self.n + self.phase, self.m)
        end = -(-(stop * self.n + self.phase) // self.m)
        return start, Adaptive(end - start, stop - first, self.n, self.m, phase)


@dataclass(slots=True, unsafe_hash=True)
class Spread(Windows):
    """Sliding windows run backwards: window x holds each i that has a tap at x."""

    kernel: int
    stride: int
    dilation: int
    before: int

    def __post_init__(self) -> None:
        self.pools = True
        self.step = min(self.dilation // math.gcd(self.stride, self.dilation), self.inputs)
        self.taps = -(-self.reach(1) // self.step)

    def reach(self, outputs: int) -> int:
        return min((outputs - 1 + (self.kernel - 1) * self.dilation) // self.stride + 1, self.inputs)

    def table(self) -> tuple[Table, Table]:
        common = math.gcd(self.stride, self.dilation)
        step = self.dilation // common
        cells = np.arange(self.outputs, dtype=np.int64 if step < 2**31 else object) + self.before
        first = np.maximum(-(((self.kernel - 1) * self.dilation - cells) // self.stride), 0)
        last = np.minimum(cells // self.stride, self.inputs - 1)
        if self.dilation > 1:  # i must also solve i * stride = cell (mod dilation)
            first += (cells // common % step * pow(self.stride // common, -1, step) - first) % step
            last = np.where(cells % common == 0, last, -1)
        counts = np.maximum((last - first) // step + 1, 0).astype(np.int64)
        return (first * (counts > 0)).astype(np.int64), counts

    def pattern(self) -> Pattern:
        first = (self.kernel - 1) * self.dilation + 1 - self.stride - self.before
        first = min(max(first, -self.before, 0), self.outputs)
        return Pattern(
            first, max(min(self.inputs * self.stride - self.before, self.outputs), first), self.stride, 1
        )

    def streak_count(self) -> int:
        if self.dilation > 1:
            return self.outputs
        # One starts where a window does and one where it ends, which may be the same place.
        ends = self.inputs if self.kernel % self.stride else self.kernel // self.stride
        return min(1 + self.inputs + ends, self.outputs)

    def cut(self, first: int, stop: int) -> tuple[int, Spread]:
        start = -(((self.kernel - 1) * self.dilation - first - self.before) // self.stride)
        start = min(max(start, 0), self.inputs - 1)
        end = max(min((stop - 1 + self.before) // self.stride + 1, self.inputs), start + 1)
        before = self.before + first - start * self.stride
        return start, Spread(end - start, stop - first, self.kernel, self.stride, self.dilation, before)


@functools.lru_cache(maxsize=256)
def unpooled(length: int) -> Sliding:
    return Sliding(length, length)


def adaptive(inputs: int, outputs: int) -> Windows:
    stride, left_over = divmod(inputs, outputs)
    if stride > 0 and left_over <= 1:  # then the windows are all alike
        return Sliding(inputs, outputs, stride + left_over, stride)
    common = math.gcd(inputs, outputs)
    return Adaptive(inputs, outputs, inputs // common, outputs // common)


def transposed(windows: Windows) -> Windows:
    """For each cell of a whole axis, the windows that hold it."""
    if not isinstance(windows, Sliding) or windows.is_whole:
        return adaptive(windows.outputs, windows.inputs)
    w = windows
    if w.stride == 1 and w.before < w.extent:
        return Sliding(w.outputs, w.inputs, w.kernel, 1, w.dilation, w.extent - 1 - w.before)
    return Spread(w.outputs, w.inputs, w.kernel, w.stride, w.dilation, w.before)
