"""What the PyTorch tests share. Import it only after `pytest.importorskip("torch")`."""

import contextlib
from unittest import mock

import torch
import torch.nn.functional as F

import simdpool.torch as spt

FAMILIES = ("max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool", "max_unpool")
NAMES = [f"{family}{rank}d" for family in FAMILIES for rank in (1, 2, 3)]
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


@contextlib.contextmanager
def without_pytorch_pooling():
    """The adapter hands some calls back to PyTorch, which would agree with itself: here that fails."""
    with contextlib.ExitStack() as stack:
        for name in NAMES:
            refuse = mock.Mock(side_effect=AssertionError(f"{name} was left to PyTorch"))
            stack.enter_context(mock.patch.object(getattr(spt, name), "_original", refuse))
        yield


def input_for(name, dtype=torch.float32, channels=19, batch=2):
    """Odd sizes, with enough channels and columns to reach a vector loop and its tail."""
    sides = {"1d": (75,), "2d": (11, 37), "3d": (5, 7, 21)}[name[-2:]]
    return torch.randn(batch, channels, *sides, generator=torch.Generator().manual_seed(0)).to(dtype)


def arguments_for(name, x):
    """The positional arguments of a typical call; unpooling gets its input by pooling `x`."""
    if "unpool" in name:
        pool = getattr(F, name.replace("unpool", "pool"))
        y, indices = pool(x.detach(), 2, ceil_mode=True, return_indices=True)
        return y.requires_grad_(x.requires_grad), indices, 2
    return (x, 3) if "adaptive" in name else (x, 3, 2, 1)


def memory_formats(tensor):
    formats = (torch.contiguous_format, CHANNELS_LAST.get(tensor.ndim, torch.contiguous_format))
    return [tensor.is_contiguous(memory_format=option) for option in formats]
