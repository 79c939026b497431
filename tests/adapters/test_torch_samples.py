"""PyTorch's own pooling samples, with PyTorch as the oracle."""

import itertools

import pytest

pytest.importorskip("torch")
pytest.importorskip("expecttest")

import torch
from torch.testing._internal.common_methods_invocations import SampleInput, op_db

import simdpool.torch as spt

from .torch_tools import NAMES, without_pytorch_pooling

pytestmark = pytest.mark.integration

OP_INFOS = {info.full_name.removeprefix("nn.functional."): info for info in op_db}
SAMPLE_COUNTS = {
    "max_pool": (64, 192, 128),
    "avg_pool": (9, 7, 8),
    "adaptive_max_pool": (12, 34, 20),
    "adaptive_avg_pool": (6, 10, 13),
    "max_unpool": (16, 32, 16),
}  # 567 in PyTorch 2.16.


def argument_grid(rank):
    """PyTorch's samples leave out most combinations."""
    names = "stride", "padding", "dilation", "ceil_mode", "return_indices"
    grid = itertools.product([None, 1, 2], [0, 1], [1, 2], [False, True], [False, True])
    for values, leading in itertools.product(grid, [(2,), (2, 3)]):
        x = torch.randn(*leading, *(6, 5, 7)[:rank])
        yield SampleInput(x, kwargs={"kernel_size": 3, **dict(zip(names, values))})


def values_and_gradient(function, x, args, kwargs):
    x = x.detach().requires_grad_()
    result = function(x, *args, **kwargs)
    y = result[0] if isinstance(result, tuple) else result
    weights = torch.arange(1.0, y.numel() + 1).reshape(y.shape)  # Whole numbers add exactly in any order.
    return result, torch.autograd.grad(y, x, weights)


def run_both_ways(function, sample):
    """Without gradients and with them: the adapter has a path for each."""
    return (
        function(sample.input.detach(), *sample.args, **sample.kwargs),
        values_and_gradient(function, sample.input, sample.args, sample.kwargs),
    )


@pytest.mark.parametrize("name", NAMES)
def test_samples_give_pytorchs_values_indices_and_gradients(name):
    samples = list(OP_INFOS[name].sample_inputs("cpu", torch.float32))
    assert len(samples) >= SAMPLE_COUNTS[name[:-2]][int(name[-2]) - 1]
    if name.startswith("max_pool"):
        samples += argument_grid(rank=int(name[-2]))
    ours, theirs = getattr(spt, name), getattr(torch.nn.functional, name)
    tolerance = {} if "avg" in name else {"rtol": 0, "atol": 0}

    with without_pytorch_pooling():
        results = {id(sample): run_both_ways(ours, sample) for sample in samples if sample.input.numel()}
    for sample in samples:
        # An empty batch has nothing to compute, and is PyTorch's to shape.
        actual = results[id(sample)] if sample.input.numel() else run_both_ways(ours, sample)
        torch.testing.assert_close(actual, run_both_ways(theirs, sample), **tolerance)


@pytest.mark.parametrize("name", NAMES)
def test_what_pytorch_refuses_is_refused_in_its_words(name):
    for case in OP_INFOS[name].error_inputs("cpu"):
        sample = case.sample_input
        with pytest.raises(case.error_type, match=case.error_regex):
            getattr(spt, name)(sample.input, *sample.args, **sample.kwargs)
