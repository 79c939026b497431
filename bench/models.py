"""Whole PyTorch models before and after `accelerate`: python -m bench.models"""

import argparse
import copy
import statistics
import time
import timeit
from collections.abc import Callable

import skimage.data
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import ResNetForImageClassification

from simdpool.torch import accelerate

from .machine import cpu_name
from .timing import FEWEST_ROUNDS, format_seconds

Step = Callable[[], object]

MEMORY_FORMATS = {"contiguous": torch.contiguous_format, "channels_last": torch.channels_last}
PHOTOGRAPHS = ("chelsea", "coffee", "astronaut", "rocket")
IMAGENET_MEAN, IMAGENET_STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def photograph(name: str, side: int) -> Tensor:
    """One of scikit-image's photographs: its central square, normalised as for ImageNet."""
    pixels = (torch.from_numpy(getattr(skimage.data, name)()) / 255 - IMAGENET_MEAN) / IMAGENET_STD
    height, width, _ = pixels.shape
    square = min(height, width)
    pixels = pixels.narrow(0, (height - square) // 2, square).narrow(1, (width - square) // 2, square)
    return F.interpolate(pixels.permute(2, 0, 1)[None], side, mode="bilinear", antialias=True)[0]


def inference_step(model: nn.Module, image: Tensor) -> Callable[[], Tensor]:
    return torch.inference_mode()(lambda: model(image).logits)


def small_cnn() -> nn.Module:
    torch.manual_seed(0)
    layers = []
    for inputs, outputs in ((3, 32), (32, 64), (64, 128)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, len(PHOTOGRAPHS)))


def labelled_tiles() -> tuple[Tensor, Tensor]:
    """Sixteen 32 x 32 tiles of each photograph, labelled with the photograph they came from."""
    images = torch.stack([photograph(name, 128) for name in PHOTOGRAPHS])
    tiles = images.unfold(2, 32, 32).unfold(3, 32, 32).permute(0, 2, 3, 1, 4, 5).reshape(-1, 3, 32, 32)
    return tiles, torch.arange(len(PHOTOGRAPHS)).repeat_interleave(16)


def training_step(model: nn.Module, tiles: Tensor, labels: Tensor) -> Step:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def step() -> list[Tensor]:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(tiles), labels)
        loss.backward()
        optimizer.step()
        return [loss, *(parameter.grad for parameter in model.parameters())]

    return step


def compare(title: str, before: Step, after: Step, seconds: float) -> None:
    """The steps alternate and each pair gives a ratio: the gain can be smaller than the machine's drift."""
    torch.testing.assert_close(after(), before(), rtol=1e-4, atol=1e-5)
    pairs = []
    deadline = time.perf_counter() + seconds
    while len(pairs) < FEWEST_ROUNDS or time.perf_counter() < deadline:
        pairs.append([timeit.timeit(step, number=1) for step in (before, after)])
    medians = " | ".join(format_seconds(statistics.median(times)) for times in zip(*pairs, strict=True))
    low, middle, high = statistics.quantiles([old / new for old, new in pairs], n=4)
    print(f"| {title} | {medians} | {middle:.3f}x | {low:.3f} to {high:.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="microsoft/resnet-50", help="a ResNet's name on the hub, or folder"
    )
    parser.add_argument("--seconds", type=float, default=6, help="time to spend on each row")
    options = parser.parse_args()

    resnet = ResNetForImageClassification.from_pretrained(options.model).eval()
    cat = photograph("chelsea", 224)[None]
    tiles, labels = labelled_tiles()
    label = resnet.config.id2label[int(inference_step(accelerate(copy.deepcopy(resnet)), cat)().argmax())]
    print(f"{cpu_name()}; PyTorch {torch.__version__}; {torch.get_num_threads()} threads")
    print(f"The accelerated ResNet sees: {label}\n")
    print("| Step | PyTorch | Accelerated | Median speed-up | Quartiles |\n|---|--:|--:|--:|--:|")

    for layout, memory_format in MEMORY_FORMATS.items():
        before = resnet.to(memory_format=memory_format)
        # Shared weights: two copies would push each other out of the cache.
        after = accelerate(copy.deepcopy(before, {id(weight): weight for weight in before.parameters()}))
        image = cat.clone(memory_format=memory_format)
        steps = [inference_step(model, image) for model in (before, after)]
        compare(f"ResNet inference, {layout}", *steps, options.seconds)

    for layout, memory_format in MEMORY_FORMATS.items():
        models = [model.to(memory_format=memory_format) for model in (small_cnn(), accelerate(small_cnn()))]
        steps = [training_step(model, tiles.clone(memory_format=memory_format), labels) for model in models]
        compare(f"small CNN training, {layout}", *steps, options.seconds)


if __name__ == "__main__":
    main()
