"""One call of a microkernel: its arrays put beside guard pages, and its results checked."""

import functools
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from simdpool._native import ffi, lib
from tests.guarded import guarded

from .values import bits, is_float, widened

CANARY = 0xA5
MARGIN = 512  # bytes on each side of an output that must keep the canary
CACHE_LINE = 64


@functools.cache
def entry(kernel):
    key = f"{kernel.isa} {kernel.dtype}_{kernel.operation} {kernel.family} {kernel.variant}"
    return lib.simdpool_find(key.encode())


def params(bounds, scale=1, **fields):
    """A struct simdpool_params. `scale` takes the dtype of the two bounds."""
    member = f"u{8 * bounds.itemsize}"
    values = {"min": bounds[0], "max": bounds[1], "scale": scale}
    if bounds.dtype in (np.float32, np.float64):
        exact = Fraction(float(scale) or 1) ** (-1 if fields.get("divide") else 1)
        factor = bounds.dtype.type(exact)
        if Fraction(float(factor)) > exact:
            factor = np.nextafter(factor, 0 * factor)
        values |= {"factor": factor, "factor_rest": float(exact - Fraction(float(factor)) or exact / 2**60)}
    unions = {name: {member: bits(value, bounds.dtype)} for name, value in values.items()}
    return ffi.new("struct simdpool_params*", unions | fields)


class Output(NamedTuple):
    """What a kernel must write. All else in its buffer must stay as it was."""

    dtype: np.dtype
    positions: np.ndarray  # ascending
    values: np.ndarray | None  # None: anything


class Buffer(NamedTuple):
    array: np.ndarray
    pointer: ffi.CData
    surroundings: np.ndarray  # its bytes, and their margins


@functools.cache
def _arena(slot, size):
    """Whole pages, so that both ends touch a guard. Reused, as mapping costs more than a call."""
    arena = guarded(np.zeros(size, np.uint8))
    return arena, ffi.cast("char*", arena.ctypes.data)


class Memory:
    """Gives each array an arena, and puts it at the "start", at the "end", or "inside".

    Inside, an array begins `skew()` elements after a cache line does.
    """

    def __init__(self, place, skew=lambda: 0):
        self.place, self.skew = place, skew
        self.slots = 0

    def reserve(self, dtype, count):
        size = int(count) * dtype.itemsize
        self.slots += 1
        arena, start = _arena(self.slots, 1 << (size + 2**16).bit_length())
        if self.place == "inside":
            first = self.slots * MARGIN + self.skew() * dtype.itemsize % CACHE_LINE
        else:
            first = {"start": 0, "end": arena.size - size}[self.place]
        surroundings = arena[max(first - MARGIN, 0) : first + size + MARGIN]
        return Buffer(arena[first : first + size].view(dtype), start + first, surroundings)

    def blank(self, output):
        buffer = self.reserve(output.dtype, output.positions[-1] + 1)
        buffer.surroundings[:] = CANARY
        return buffer

    def pointer(self, array):
        buffer = self.reserve(array.dtype, array.size)
        buffer.array[:] = array.ravel()
        return buffer.pointer

    def with_pointers(self, fields):
        """The fields of a struct, with each array replaced by a pointer to its copy."""
        if isinstance(fields, np.ndarray):
            return ffi.cast("void*", self.pointer(fields))
        if isinstance(fields, dict):
            return {name: self.with_pointers(field) for name, field in fields.items()}
        return fields


class Call:
    """`arguments` holds a union simdpool_args as nested dicts, with arrays for pointers."""

    extra_input = None
    extra = 0
    origin = 0  # of io.input, in elements from the start of `input`
    fails = False
    placed = None  # what io.placed must be

    def __init__(self, kernel, arguments, params, input, outputs, **attributes):
        self.kernel, self.arguments, self.params = kernel, arguments, params
        self.input, self.outputs = input, outputs
        vars(self).update(attributes)

    def expected(self):
        """An Output for io.output, and one for io.extra_output if the kernel has a use for it."""
        return self.outputs

    def bind(self, memory, output, extra_output=None):
        """The kernel's function, its C arguments, and the struct in which it reports failure."""
        begin = memory.pointer(self.input)
        io = ffi.new("struct simdpool_io*", {"output": output.pointer})
        if extra_output:
            io.extra_output = extra_output.pointer
        io.input_begin, io.input_end = begin, begin + self.input.nbytes
        io.input, io.extra = begin + self.origin * self.input.itemsize, self.extra
        if self.extra_input is not None:
            io.extra_input = memory.pointer(self.extra_input) + self.origin * self.extra_input.itemsize
        arguments = ffi.new("union simdpool_args*", memory.with_pointers(self.arguments))
        return entry(self.kernel).kernel, (arguments, io, self.params), io

    def check(self, *memories, through=lambda function, arguments: function(*arguments)):
        """Runs the kernel once in each Memory. `through` makes the call itself."""
        outputs = self.expected()
        for memory in memories:
            buffers = [memory.blank(output) for output in outputs]
            function, arguments, io = self.bind(memory, *buffers)
            through(function, arguments)
            if bool(io and io.failed) != self.fails:
                self._fail(f"io.failed is {io.failed}", memory)
            if self.placed is not None and io.placed != self.placed:
                self._fail(f"io.placed is {io.placed}, not {self.placed}", memory)
            for output, buffer in zip(outputs, buffers):
                if fault := _wrong_value(output, buffer.array, self.kernel) or _stray_write(output, buffer):
                    self._fail(fault, memory)

    def _fail(self, fault, memory):
        with np.printoptions(threshold=40):
            raise AssertionError(f"{self.kernel.name}: {fault}\nplace: {memory.place}\n{self.describe()}")

    def describe(self):
        return f"arguments: {self.arguments}"


def _wrong_value(output, array, kernel):
    """The sign of a zero and the payload of a NaN are free, and so is a subnormal mean's last bit."""
    if output.values is None:
        return None
    got, wanted = widened(array[output.positions]), widened(output.values)
    wrong = got != wanted
    if is_float(output.dtype):
        wrong &= (got == got) | (wanted == wanted)
    if kernel.operation == "sum" and output.dtype in (np.float32, np.float64):
        with np.errstate(all="ignore"):
            wrong &= abs(got - wanted) != np.finfo(output.dtype).smallest_subnormal
    if not wrong.any():
        return None
    first = wrong.argmax()
    return (
        f"{wrong.sum()} of {wrong.size} {output.dtype} outputs are wrong; "
        f"element {output.positions[first]} is {got[first]}, not {wanted[first]}"
    )


def _stray_write(output, buffer):
    array, _, surroundings = buffer
    array[output.positions] = np.frombuffer(bytes([CANARY]) * array.itemsize, array.dtype)
    strays = surroundings != CANARY
    if not strays.any():
        return None
    offsets = np.flatnonzero(strays) + (surroundings.ctypes.data - array.ctypes.data)
    return f"wrote to a gap or a margin, at bytes {offsets[:8]} of {array.nbytes}"


def everywhere(dice):
    """Against each guard page, and then out of line with the cache: all alike, or each its own way."""
    shared = dice.between(1, CACHE_LINE)
    skew = dice.pick(lambda: shared, lambda: dice.between(0, CACHE_LINE))
    return Memory("start"), Memory("end"), Memory("inside", skew)
