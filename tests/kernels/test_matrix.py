"""Every kernel of the registry, on every kind of shape that its contract allows."""

import pkgutil

import simdpool

from . import families
from .calls import everywhere
from .dice import Dice
from .selection import each_kernel

EMULATED_SHARE = 4  # one shape in so many; neighbouring kernels take different ones


def test_every_family_has_tests():
    tested = {module.name for module in pkgutil.iter_modules(families.__path__)}
    assert {kernel.family for kernel in simdpool.microkernels()} <= tested


@each_kernel()
def test_shapes(kernel, emulated):
    family, dice = families.family_of(kernel), Dice(kernel.name)
    shapes = list(family.shapes(kernel, dice))
    if emulated:
        shapes = shapes[dice.between(0, EMULATED_SHARE - 1) :: EMULATED_SHARE]
    assert shapes
    for shape in shapes:
        family.build(kernel, dice, **shape).check(*everywhere(dice))
