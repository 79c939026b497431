"""`accelerate`, and all that people go on to do with a model."""

import copy
import io
import pickle

import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.testing import assert_close

import simdpool.torch as spt

from .torch_tools import NAMES, arguments_for, input_for, without_pytorch_pooling

pytestmark = pytest.mark.integration


@pytest.fixture
def original():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 8, 3),
        nn.Sequential(nn.MaxPool2d(3, 2, 1), nn.ReLU(inplace=True)),
        nn.AvgPool2d(2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 4),
    )


@pytest.fixture
def model(original):
    return spt.accelerate(copy.deepcopy(original))


@pytest.fixture
def x():
    return torch.randn(2, 3, 20, 20)


@pytest.mark.parametrize("name", NAMES)
def test_every_module_is_switched(name):
    class_name = name[:-2].title().replace("_", "") + name[-2:]
    arguments = arguments_for(name, input_for(name))
    tensors = [item for item in arguments if torch.is_tensor(item)]
    module = getattr(nn, class_name)(*arguments[len(tensors) :])
    expected = module(*tensors)
    assert spt.accelerate(module) is module
    assert type(module) is getattr(spt, class_name)
    assert isinstance(module, getattr(nn, class_name))
    with without_pytorch_pooling():
        assert_close(module(*tensors), expected)


def test_a_subclass_is_left_alone():
    class Doubled(nn.MaxPool2d):
        def forward(self, x):
            return 2 * super().forward(x)

    assert type(spt.accelerate(Doubled(2))) is Doubled


def test_hooks_and_later_changes_hold(original, x):
    shapes = []
    original[2].register_forward_hook(lambda module, inputs, y: shapes.append(y.shape[2:]))
    spt.accelerate(original)(x)
    original[2].stride = 1
    original(x)
    assert shapes == [(4, 4), (8, 8)]


def test_training_gives_the_same_gradients(model, original, x):
    with without_pytorch_pooling():
        model(x).square().sum().backward()
    original(x).square().sum().backward()
    assert_close([p.grad for p in model.parameters()], [p.grad for p in original.parameters()])


def test_state_dict_loads_both_ways(model, original):
    assert_close(model.state_dict(), original.state_dict())
    model.load_state_dict(original.state_dict(), strict=True)
    original.load_state_dict(model.state_dict(), strict=True)


def saved_and_loaded(model):
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    return torch.load(file, weights_only=False)


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model)), saved_and_loaded],
    ids=["deepcopy", "pickle", "torch.save"],
)
def test_a_duplicate_stays_accelerated(model, original, x, duplicate):
    model(x)
    twin = duplicate(model)
    assert type(twin[2]) is spt.AvgPool2d
    assert_close(twin(x), original(x))


def test_functions_pickle_by_name():
    assert pickle.loads(pickle.dumps(spt.max_pool2d)) is spt.max_pool2d


@pytest.mark.parametrize(
    "mode",
    [torch.inference_mode, torch.no_grad, lambda: torch.autocast("cpu")],
    ids=["inference_mode", "no_grad", "autocast"],
)
def test_modes_run_on_simdpool(model, original, x, mode):
    with mode(), without_pytorch_pooling():
        actual, expected = model(x), original(x)
    assert_close(actual, expected)
    assert (actual.requires_grad, actual.is_inference()) == (expected.requires_grad, expected.is_inference())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "convert",
    [
        # aot_eager captures both passes as the default backend does, without the wait for a C++ compiler.
        lambda model, x: torch.compile(model, fullgraph=True, backend="aot_eager"),
        lambda model, x: torch.export.export(model, (x,)).module(),
        lambda model, x: torch.fx.symbolic_trace(model),
    ],
    ids=["compile", "export", "fx"],
)
def test_graph_capture(model, original, x, convert):
    captured = convert(model, x)
    other = torch.randn_like(x).requires_grad_()  # A result baked into the graph would show.
    actual, expected = captured(other), original(other)
    assert_close(actual, expected)
    assert_close(torch.autograd.grad(actual.sum(), other), torch.autograd.grad(expected.sum(), other))


class PooledImages(torch.utils.data.Dataset):
    def __init__(self, images):
        self.images = images

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        torch.set_num_threads(2)  # DataLoader sets one, which would never touch the thread pool.
        y = spt.max_pool2d(self.images[index], 3, 2, 1)
        torch.set_num_threads(1)  # PyTorch's own threads hang after a fork.
        return y


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork:DeprecationWarning")
def test_forked_dataloader_workers():
    images = torch.randn(4, 16, 256, 256)
    expected = nn.functional.max_pool2d(images, 3, 2, 1)
    assert_close(spt.max_pool2d(images, 3, 2, 1), expected)  # The parent's pool is live when it forks.
    loader = torch.utils.data.DataLoader(
        PooledImages(images), num_workers=2, multiprocessing_context="fork", timeout=30
    )
    assert_close(torch.cat(list(loader)), expected)
