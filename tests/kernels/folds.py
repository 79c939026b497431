"""Calls of the kernels that fold windows. A family only has to say where each output's taps lie."""

import numpy as np

from .calls import Call, Output, entry
from .reducers import make_reducer
from .values import DTYPES, widened

PRIOR_INDICES = 50  # an earlier pass leaves indices below this


class Fold(Call):
    """`taps`, `present` and `positions` broadcast together; their first `tap_axes` count the taps.

    `taps` are offsets from io.input, and `positions` from io.output. The input's buffer is as tight
    as the taps and `reach` allow, and what no window takes in is poisoned.
    """

    workspace = ()

    def __init__(self, kernel, dice, arguments, taps, present, positions, tap_axes=1, reach=(), **attributes):
        vars(self).update(attributes)
        self.kernel, self.arguments = kernel, arguments
        self.shape = np.broadcast_shapes(taps.shape, np.shape(present), positions.shape)
        self.positions = np.broadcast_to(positions, (1,) * tap_axes + self.shape[tap_axes:]).ravel()
        self.present, taps = self.as_matrix(present), self.as_matrix(taps)

        # An absent tap points at a present one, so as not to stretch the buffer.
        self.taps = np.where(self.present, taps, taps.flat[self.present.argmax()] if taps.size else 0)
        held = [*reach, *((self.taps.min(), self.taps.max()) if taps.size else (0,))]
        self.origin, size = -int(min(held)), int(max(held) - min(held)) + 1
        self.taps += self.origin
        self.reducer = make_reducer(kernel, len(taps), dice)
        self.params = self.reducer.params

        ends = np.concatenate([self.taps[:1].ravel(), self.taps.max(axis=0, initial=0)])
        self.input = self.reducer.draw(size, ends, dice)
        is_unused = np.ones(size, bool)
        is_unused[self.taps] = False
        self.input[is_unused] = self.reducer.poison

    def as_matrix(self, array):
        """A row for each tap, and a column for each output."""
        return np.broadcast_to(array, self.shape).reshape(-1, self.positions.size)

    def windows(self):
        return widened(self.input).take(self.taps)

    def expected(self):
        results = self.reducer.expect(self.windows(), self.present)
        return Output(self.reducer.output_dtype, self.positions, results), *self.workspace

    def describe(self):
        return f"{super().describe()}\n{self.reducer}"


class ArgFold(Fold):
    """`indices` broadcasts like `taps`. `fields` is the struct that takes `index_bytes`."""

    def number(self, fields, indices, dice, has_prior=False):
        lane_bytes = entry(self.kernel).lane_index_bytes
        self.indices = self.as_matrix(indices)
        if has_prior:
            self.extra_input = dice.arrays.integers(0, PRIOR_INDICES, self.input.size, f"i{lane_bytes}")
            self.indices = self.indices + self.extra_input[self.taps]

        highest = int(self.indices.max())
        ranges = {8: 2 ** (8 * lane_bytes - 1), 4: 2**31, 2: 2**16, 1: 2**8}
        fields["index_bytes"] = size = dice.pick(*(size for size in ranges if highest < ranges[size]))
        self.index_dtype = DTYPES[f"u{8 * size}"]
        self.extra = dice.between(0, ranges[size] - 1 - highest)
        return self

    def expected(self):
        [extremes] = super().expected()
        windows, present, indices = self.windows(), self.present, self.indices
        if self.extra_input is not None:  # then the indices say which tap comes first
            order = np.argsort(indices, axis=0, kind="stable")
            windows, present, indices = (np.take_along_axis(a, order, 0) for a in (windows, present, indices))
        winners = self.reducer.winners(windows, present, extremes.values)
        indices = indices[winners, np.arange(winners.size)] + self.extra
        return extremes, Output(self.index_dtype, self.positions, indices.astype(self.index_dtype))


def grid(*counts):
    """An index along each axis, shaped to broadcast against the others."""
    return np.indices(counts, sparse=True)


def loop(count, inputs, outputs, dice, extra=0):
    """A struct simdpool_loop over blocks of so many elements, perhaps with gaps between them."""
    return {"count": count, "input": inputs + dice.gap(), "output": outputs + dice.gap(), "extra": extra}


def cross_offsets(count, length, dice):
    """Where so many runs of this length lie, the later ones in any order, and the elements that they span."""
    pitch = length + dice.gap()
    return np.append(0, 1 + dice.shuffled(count - 1)) * pitch, count * pitch


def walk(inputs, kernel, stride, input_run, output_run, dice):
    """A struct simdpool_walk, with padding on either side that is shorter than the kernel."""
    before = dice.between(max(kernel - inputs, 0) // 2, kernel - 1)
    after = dice.between(max(kernel - inputs - before, 0), kernel - 1)
    return {
        "inputs": inputs,
        "outputs": (before + inputs + after - kernel) // stride + 1,
        "before": before,
        "input_stride": input_run + dice.gap(),
        "output_stride": output_run + dice.gap(),
    }
