"""A module for each family of the registry, under its name. Each has three functions:

build(kernel, dice, **shape)        a Call, with all that `shape` leaves open drawn by the dice
shapes(kernel, dice)                the shapes that the test matrix tries
regular(kernel, rows, count, run)   a plain shape: `rows` that share no input, each with about
                                    `count` times `run` contiguous elements to a tap or a window
"""

import importlib
import math

from ..dice import Dice


def family_of(kernel):
    return importlib.import_module(f"{__name__}.{kernel.family}")


def regular_call(kernel, rows, count, run):
    family = family_of(kernel)
    return family.build(kernel, Dice(kernel.name, tame=True), **family.regular(kernel, rows, count, run))


def regular_call_of_size(kernel, elements, run):
    """One row, whose input has at least so many elements, and not many more."""
    one, two = (regular_call(kernel, 1, count, run).input.size for count in (1, 2))
    return regular_call(kernel, 1, 1 + max(math.ceil((elements - one) / (two - one)), 0), run)
