"""What PyTorch's samples leave out: vector-sized inputs, layouts, dtypes, NaN and odd tensors."""

import inspect
import itertools
import os
import sys
import tracemalloc
from unittest import mock

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
import torch.nn.functional as F
from torch.testing import assert_close

import simdpool as sp
import simdpool.torch as spt
from simdpool._planner.program import Plan
from tests.processes import run_alone

from .torch_tools import (
    CHANNELS_LAST,
    NAMES,
    arguments_for,
    input_for,
    memory_formats,
    without_pytorch_pooling,
)

pytestmark = pytest.mark.integration

every_function = pytest.mark.parametrize("name", NAMES)

FORMATS = (torch.contiguous_format, torch.channels_last)
LAYOUTS = {
    "contiguous": lambda x: x,
    "channels last": lambda x: x.movedim(1, -1).contiguous().movedim(-1, 1),
    "unbatched": lambda x: x[1],
    "sliced": lambda x: x[:, 1::2, ..., 1:],
    "transposed": lambda x: x.mT.contiguous().mT,
    "expanded": lambda x: x[:1].expand_as(x),
    "one channel": lambda x: x[:, :1].contiguous(),
}


def ours(name, *args, **kwargs):
    with without_pytorch_pooling():
        return getattr(spt, name)(*args, **kwargs)


@every_function
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_pytorchs_values_and_gradient(name, layout):
    x, *rest = arguments_for(name, LAYOUTS[layout](input_for(name)))
    expected = getattr(F, name)(x.requires_grad_(), *rest)
    assert_close(ours(name, x.detach(), *rest), expected)
    for grad in (torch.randn_like(expected), torch.ones(()).expand_as(expected)):
        (expected_gradient,) = torch.autograd.grad(getattr(F, name)(x, *rest), x, grad)
        assert_close(torch.autograd.grad(ours(name, x, *rest), x, grad)[0], expected_gradient)


@pytest.mark.parametrize("name", [name for name in NAMES if not name.endswith("1d")])
@pytest.mark.parametrize("channels_last", [False, True])
def test_memory_format_is_kept(name, channels_last):
    x, *rest = arguments_for(name, input_for(name))
    x = x.contiguous(memory_format=CHANNELS_LAST[x.ndim] if channels_last else torch.contiguous_format)
    assert memory_formats(ours(name, x, *rest)) == memory_formats(x)
    assert memory_formats(ours(name, x.requires_grad_(), *rest)) == memory_formats(x)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_a_single_pixel_grows_in_its_own_memory_format(memory_format):
    x = torch.randn(2, 5, 1, 1).to(memory_format=memory_format)
    assert_close(ours("adaptive_max_pool2d", x, 3), F.adaptive_max_pool2d(x, 3), check_stride=True)


@every_function
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64], ids=str)
def test_other_floats_round_once(name, dtype):
    x, *rest = arguments_for(name, input_for(name, dtype))
    wide = x.double().requires_grad_()
    expected = getattr(F, name)(wide, *rest)
    assert_close(ours(name, x, *rest), expected.to(dtype))
    grad = torch.randn_like(expected).to(dtype)
    (gradient,) = torch.autograd.grad(ours(name, x.requires_grad_(), *rest), x, grad)
    assert_close(gradient, torch.autograd.grad(expected, wide, grad.double())[0].to(dtype))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64], ids=str)
def test_integer_maxima_break_ties_as_pytorch(dtype):
    x = torch.randint(0, 4, (2, 19, 11, 37), dtype=dtype)
    expected = F.max_pool2d(x, 3, 2, 1, return_indices=True)
    assert_close(ours("max_pool2d", x, 3, 2, 1, return_indices=True), expected)
    assert_close(ours("max_pool2d", x, 3, 2, 1), expected[0])


@pytest.mark.parametrize("name", [name for name in NAMES if "max_pool" in name])
def test_nan_and_infinity_give_pytorchs_values_and_indices(name):
    x = input_for(name)
    x[x > 1.5], x[x < 0.5] = torch.nan, -torch.inf
    arguments = arguments_for(name, x)
    expected = getattr(F, name)(*arguments, return_indices=True)
    assert_close(ours(name, *arguments, return_indices=True), expected, equal_nan=True)
    assert_close(ours(name, *arguments), expected[0], equal_nan=True)


@every_function
def test_gradcheck_and_gradgradcheck(name):
    shape = (1, 2, *{"1d": (7,), "2d": (4, 5), "3d": (3, 4, 3)}[name[-2:]])
    distinct = torch.randperm(torch.Size(shape).numel(), dtype=torch.float64).reshape(shape)
    x, *rest = arguments_for(name, distinct.requires_grad_())

    def function(x):
        return getattr(spt, name)(x, *rest)

    assert "Pool" not in function(x).grad_fn.name()  # Not one of PyTorch's nodes.
    assert torch.autograd.gradcheck(function, x, check_batched_grad=True, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, x, check_batched_grad=True)


def test_results_may_be_changed_in_place():
    x = input_for("2d").requires_grad_()
    gradients = [torch.autograd.grad(f.max_pool2d(x, 2).relu_().sum(), x) for f in (spt, F)]
    assert_close(*gradients)


@every_function
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_autocast_picks_pytorchs_dtype(name, dtype):
    arguments = arguments_for(name, input_for(name, dtype))
    with torch.autocast("cpu"):
        assert ours(name, *arguments).dtype == getattr(F, name)(*arguments).dtype
        if "max_pool" in name:
            pair = ours(name, *arguments, return_indices=True)
            assert_close(pair, getattr(F, name)(*arguments, return_indices=True))


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("avg_pool")])
def test_signatures_are_pytorchs(name):
    def parameters(function):
        return [(item.name, item.default) for item in inspect.signature(function).parameters.values()]

    # PyTorch's built-in functions and dispatchers have no signature; these two spell it out.
    spelled_out = getattr(
        F, f"{name}_with_indices", F.adaptive_avg_pool2d if "avg" in name else getattr(F, name)
    )
    assert parameters(getattr(spt, name)) == parameters(spelled_out)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("max_pool2d", {"kernel_size": [3, 2], "stride": [], "padding": [1], "ceil_mode": True}),
        ("avg_pool2d", {"kernel_size": torch.Size([11, 37])}),
        ("avg_pool2d", {"kernel_size": 4, "stride": 3, "padding": 2, "ceil_mode": True}),
        ("avg_pool2d", {"kernel_size": 3, "padding": 1, "count_include_pad": False, "divisor_override": 5}),
        ("adaptive_avg_pool2d", {"output_size": [None, 50]}),
    ],
)
def test_other_spellings(name, arguments):
    x = input_for(name)
    assert_close(ours(name, input=x, **arguments), getattr(F, name)(x, **arguments))


@pytest.mark.parametrize(
    "call",
    [
        lambda f: f.avg_pool2d(torch.arange(-32, 32).reshape(1, 8, 8), 3),
        lambda f: f.max_pool2d(torch.ones(1, 2, 2), 2, 1, 1, 3, return_indices=True),
        lambda f: f.adaptive_avg_pool2d(torch.ones(2, 2, 2, 4, 4), 1),
    ],
    ids=["truncated integer average", "window of only padding", "two batch axes"],
)
def test_pytorchs_quirks_are_kept(call):
    assert_close(call(spt), call(F))


@pytest.mark.parametrize("index", [-1, 16])
def test_unpooling_refuses_an_index_out_of_range(index):
    with pytest.raises(RuntimeError, match="invalid max index"):
        spt.max_unpool2d(torch.ones(1, 1, 2, 2), torch.full((1, 1, 2, 2), index), 2)


class Subclass(torch.Tensor):
    pass


@pytest.mark.filterwarnings("ignore:.*quantize")
@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.to("meta"),
        lambda x: x.as_subclass(Subclass),
        lambda x: x.to_mkldnn(),
        lambda x: torch.quantize_per_tensor(x, 0.1, 128, torch.quint8),
        lambda x: torch.complex(x, x).conj().imag,
    ],
    ids=["meta", "subclass", "mkldnn", "quantized", "lazily negated"],
)
def test_other_tensors_go_to_pytorch(convert):
    x = convert(input_for("2d"))
    actual, expected = spt.max_pool2d(x, 2), F.max_pool2d(x, 2)
    assert (type(actual), actual.layout) == (type(expected), expected.layout)
    assert_close(actual.to_dense(), expected.to_dense())


def test_function_transforms():
    x = torch.randn(3, 2, 6, 6)

    def per_sample_gradients(f):
        return torch.vmap(torch.func.grad(lambda x: f.avg_pool2d(f.max_pool2d(x, 2), 2).sum()))(x)

    assert_close(per_sample_gradients(spt), per_sample_gradients(F))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
def test_nothing_is_copied(name, memory_format):
    x = torch.randn(4, 64, 64, 64).to(memory_format=memory_format).requires_grad_()
    function = getattr(spt, name)
    grad = function(x, 2).detach()
    tracemalloc.start()  # It sees NumPy's allocations and not PyTorch's.
    try:
        function(x.detach(), 2)
        function(x, 2).backward(grad)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < grad.nbytes / 2


def test_the_chosen_isa_is_followed(isa):
    x = input_for("2d")
    with sp.use_isa(sp.available_isas()[0]):
        spt.max_pool2d(x, 5)  # Leaves a plan for the best ISA.
    with mock.patch.object(Plan, "run_at", autospec=True, side_effect=Plan.run_at) as run:
        assert_close(ours("max_pool2d", x, 5), F.max_pool2d(x, 5))
    assert run.call_args.args[0].kernels == sp.MaxPool((5, 5)).explain(x).kernels


def threads_started_by_pooling():
    """Prints how many there are after pooling at each of PyTorch's thread counts."""
    x = torch.from_numpy(np.ones((8, 64, 64, 64), np.float32))
    for count in (1, 3):
        torch.set_num_threads(count)
        torch.get_num_threads()  # PyTorch may start threads of its own for this.
        before = len(os.listdir("/proc/self/task"))
        spt.max_pool2d(x, 2)
        spt.max_pool2d(x, 2, return_indices=True)
        spt.avg_pool2d(x[..., 1:], 2)
        print(len(os.listdir("/proc/self/task")) - before)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_pytorchs_thread_count_is_followed():
    assert run_alone(threads_started_by_pooling, SIMDPOOL_NUM_THREADS="8").split() == ["0", "2"]


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d", "max_unpool2d"])
@pytest.mark.parametrize("sides", [(2, 2), (2, 9), (9, 2)], ids=str)
@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize("formats", list(itertools.product(FORMATS, repeat=2)), ids=str)
def test_a_gradient_may_have_another_memory_format(name, sides, channels, formats):
    """Axes of one element fit both formats, so they are where a layout could be mistaken."""
    x = torch.randn(3, channels, *sides).to(memory_format=formats[0]).requires_grad_()
    x, *rest = arguments_for(name, x)
    actual, expected = ours(name, x, *rest), getattr(F, name)(x, *rest)
    assert_close(actual, expected)
    grad = torch.randn(expected.shape).to(memory_format=formats[1])
    assert_close(torch.autograd.grad(actual, x, grad), torch.autograd.grad(expected, x, grad))
