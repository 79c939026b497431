"""Parametrizes tests from the registry."""

import pytest

import simdpool

FIRST_VARIANTS = {kernel.family: kernel.variant for kernel in reversed(simdpool.microkernels())}


def each_kernel(condition=lambda kernel: True):
    kernels = [kernel for kernel in simdpool.microkernels() if condition(kernel)]
    return pytest.mark.parametrize("kernel", kernels, ids=[kernel.name for kernel in kernels])
