"""finish for sums that a double cannot hold. The reference is Python's exact arithmetic."""

from fractions import Fraction

import numpy as np

from .. import values
from ..calls import Call, Output, params
from ..values import limits
from . import finish

regular = finish.regular


def shapes(kernel, dice):
    for channels in range(1, 50):
        yield {"rows": dice.between(1, 6), "channels": channels}
    # Around the largest sum that a vector kernel may take as a double.
    for bits in (*range(48, 56), 64, 65):
        yield from [{"rows": 1, "channels": 3, "largest": sign * (2**bits + 1)} for sign in (1, -1)]


def build(kernel, dice, rows, channels, largest=None):
    _, target = finish.dtypes(kernel)
    at = finish.Rows(dice, rows, channels, lambda count: np.array([_divisor(dice) for _ in range(count)]))
    divisors, has_highs = at.divisors.tolist(), dice.one_in(2)
    most = 2**93 if has_highs else 2**63
    # Vector kernels take a call in which every sum is small, so most calls have one other at most.
    is_small = largest or dice.between(0, 2) < 2
    sums = [_sum(divisor, dice, is_small) for divisor in divisors]
    if largest:
        sums[0] = largest
    elif dice.one_in(2):
        odd_one = dice.between(0, len(sums) - 1)
        sums[odd_one] = _sum(divisors[odd_one], dice, False)
    sums = [min(max(total, -most), most - 1) for total in sums]
    # The high halves' sum lacks what the low halves carry.
    highs = [(total >> 32) - dice.between(0, 999) if has_highs else 0 for total in sums]
    wrapped = [(total + 2**63) % 2**64 - 2**63 for total in sums]

    low, high = values.draw_bounds(values.ladder(target, dice), target, dice).tolist()
    low, high = dice.pick(limits(target), (low, high))
    means = [min(max(round(Fraction(*pair)), low), high) for pair in zip(sums, divisors)]
    return Call(
        kernel,
        {"finish": at.fields},
        params(np.array([low, high], f"{target.kind}8"), at.scale),
        at.spread(np.array(wrapped)),
        [Output(target, at.positions, np.array(means, target))],
        extra=at.extra,
        extra_input=at.spread(np.array(highs)) if has_highs else None,
    )


def _divisor(dice):
    return dice.pick(9, 1, 2, dice.between(1, 100), dice.between(1, 2**31 - 1), 2**31 - 1)


def _sum(divisor, dice, is_small):
    """Of any size, with a mean that is often a tie or next to one, or at the end of a type's range."""
    size = 2 ** dice.pick(20, dice.between(0, 66), dice.between(48, 55))
    end = dice.pick(0, 2**31, 2**32, 2**63, 2**64) + dice.between(-2, 1)
    mean = dice.pick(dice.scalars.randrange(size), dice.scalars.randrange(size), end) * dice.pick(1, 1, -1)
    if is_small and abs(mean) * divisor >= 2**48:
        mean = dice.between(-(2**48), 2**48) // divisor
    return mean * divisor + dice.pick(
        divisor // 2 + dice.between(-1, 1), divisor // 2, dice.between(0, divisor)
    )
