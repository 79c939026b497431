"""Repeatable choices of shapes and options."""

import random

import numpy as np


class Dice:
    """Tame dice make every choice the plainest way: no gaps, no clamps and no special values."""

    def __init__(self, seed, tame=False):
        self.tame = tame
        self.scalars = random.Random(seed)
        self.arrays = np.random.default_rng(self.scalars.getrandbits(64))

    def between(self, low, high):
        """Both ends included. Tame: `low`."""
        return low if self.tame else self.scalars.randrange(low, high + 1)

    def pick(self, *options):
        return options[self.between(0, len(options) - 1)]

    def one_in(self, n):
        return self.between(1, n) == n

    def gap(self):
        """Unused elements between two runs. Often none, since kernels treat dense arrays apart."""
        return self.between(1, 5) if self.one_in(3) else 0

    def shuffled(self, count):
        return np.arange(count) if self.tame else self.arrays.permutation(count)

    def runs(self, lanes):
        """Lengths below, at and above each multiple of the vector at which a loop may change."""
        edges = {vectors * lanes + step for vectors in (1, 2, 4) for step in (-1, 0, 1)}
        whole = {3 * lanes, 8 * lanes}
        ragged = {vectors * lanes + self.between(1, lanes) for vectors in (0, 1, 2, 3, 5, 6, 7, 9, 12)}
        return sorted({1, 2, 3, lanes // 2, self.between(1, lanes), *edges, *whole, *ragged} - {0})
