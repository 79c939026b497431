"""A module for each family of the registry, under its name. Each has three functions:

build(kernel, dice, **shape)        a Call, with all that `shape` leaves open drawn by the dice
shapes(kernel, dice)                the shapes that the test matrix tries
regular(kernel, rows, count, run)   a plain shape: `rows` that share no input, each with about
                                    `count` times `run` contiguous elements to a tap or a window
"""

import importlib

from ..dice import Dice


def family_of(kernel):
    return importlib.import_module(f"{__name__}.{kernel.family}")


def regular_call(kernel, rows, count, run):
    family = family_of(kernel)
    return family.build(kernel, Dice(kernel.name, tame=True), **family.regular(kernel, rows, count, run))
