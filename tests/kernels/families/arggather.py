"""gather, with the index of each winner."""

from . import gather

build, regular = gather.build, gather.regular


def shapes(kernel, dice):
    """More of them, as these kernels have more options."""
    for _ in range(3):
        yield from gather.shapes(kernel, dice)
