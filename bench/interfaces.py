"""Each feature through each interface, at three sizes: python -m bench.interfaces"""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import torch
from onnx import helper
from onnx.reference import ReferenceEvaluator

import simdpool as sp
import simdpool.torch as spt
from simdpool.onnx import OPS

from .machine import cpu_name
from .timing import Call, format_seconds, race

SHAPES = {"tiny": (1, 16, 4, 4), "usual": (1, 64, 112, 112), "ten times": (10, 64, 112, 112)}
INTERFACES = ("operator", "function", "PyTorch", "ONNX", "Dask")
WINDOW = ((3, 3), 2, 1)
ONNX_WINDOW = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}


def onnx_call(op_type: str, *inputs: np.ndarray, outputs: int = 1, **attributes: Any) -> Call:
    feeds = {f"x{position}": array for position, array in enumerate(inputs)}
    node = helper.make_node(op_type, list(feeds), ["y", "indices"][:outputs], **attributes)
    return partial(ReferenceEvaluator(node, new_ops=list(OPS)).run, None, feeds)


def torch_backward(y: torch.Tensor, x: torch.Tensor, grad: np.ndarray) -> Call:
    return partial(torch.autograd.grad, y, x, torch.from_numpy(grad), retain_graph=True)


def features(x: np.ndarray) -> Iterator[tuple[str, dict[str, Call]]]:
    """Every call allocates its result. Dask's builds and computes a graph, with two chunks an image."""
    tensor, leaf = torch.from_numpy(x), torch.from_numpy(x).requires_grad_()
    lazy = da.from_array(x, (1, -1, x.shape[2] // 2, -1))
    maximum, average = sp.MaxPool(*WINDOW), sp.AvgPool(*WINDOW)

    def forward(method: Any, function: Any, *arguments: Any, **adapters: Call) -> dict[str, Call]:
        return {
            "operator": partial(method, x),
            "function": partial(function, x, *arguments),
            "Dask": lambda: dask.compute(method(lazy)),
            **adapters,
        }

    yield (
        "max",
        forward(
            maximum,
            sp.max_pool,
            *WINDOW,
            PyTorch=partial(spt.max_pool2d, tensor, *WINDOW),
            ONNX=onnx_call("MaxPool", x, **ONNX_WINDOW),
        ),
    )
    yield (
        "max with indices",
        forward(
            maximum.with_indices,
            partial(sp.max_pool, return_indices=True),
            *WINDOW,
            PyTorch=partial(spt.max_pool2d, tensor, *WINDOW, return_indices=True),
            ONNX=onnx_call("MaxPool", x, outputs=2, **ONNX_WINDOW),
        ),
    )
    yield "min", forward(sp.MinPool(*WINDOW), sp.min_pool, *WINDOW)
    yield "sum", forward(sp.SumPool(*WINDOW), sp.sum_pool, *WINDOW)
    yield (
        "average",
        forward(
            average,
            sp.avg_pool,
            *WINDOW,
            PyTorch=partial(spt.avg_pool2d, tensor, *WINDOW, count_include_pad=False),
            ONNX=onnx_call("AveragePool", x, **ONNX_WINDOW),
        ),
    )
    yield (
        "adaptive max",
        forward(
            sp.AdaptiveMaxPool((3, 3)),
            sp.adaptive_max_pool,
            (3, 3),
            PyTorch=partial(spt.adaptive_max_pool2d, tensor, 3),
        ),
    )
    yield (
        "global average",
        forward(
            sp.AdaptiveAvgPool((1, 1)),
            sp.adaptive_avg_pool,
            (1, 1),
            PyTorch=partial(spt.adaptive_avg_pool2d, tensor, 1),
            ONNX=onnx_call("GlobalAveragePool", x),
        ),
    )

    y, indices = maximum.with_indices(x)
    yield (
        "max backward",
        {
            "operator": partial(maximum.backward, y, x, indices),
            "PyTorch": torch_backward(spt.max_pool2d(leaf, *WINDOW), leaf, y),
        },
    )
    yield (
        "average backward",
        {
            "operator": partial(average.backward, y, x),
            "PyTorch": torch_backward(spt.avg_pool2d(leaf, *WINDOW, count_include_pad=False), leaf, y),
        },
    )
    _, onnx_indices = onnx_call("MaxPool", x, outputs=2, **ONNX_WINDOW)()
    yield (
        "unpool",
        {
            "function": partial(sp.max_unpool, y, indices, x.shape, axes=(2, 3)),
            "PyTorch": partial(
                spt.max_unpool2d, torch.from_numpy(y), torch.from_numpy(indices), *WINDOW, x.shape
            ),
            "ONNX": onnx_call("MaxUnpool", y, onnx_indices, np.array(x.shape), **ONNX_WINDOW),
        },
    )


def values(result: Any) -> np.ndarray:
    return values(result[0]) if isinstance(result, tuple | list) else np.asarray(result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.3, help="time to spend on each row")
    parser.add_argument("--sizes", nargs="+", choices=SHAPES, default=list(SHAPES))
    options = parser.parse_args()
    sp.set_num_threads(options.threads)
    torch.set_num_threads(options.threads)
    dask.config.set(scheduler="threads", num_workers=options.threads)

    print(f"{cpu_name()}; float32 NCHW; threads: {options.threads}")
    for size in options.sizes:
        print(f"\n| {size} {SHAPES[size]} | {' | '.join(INTERFACES)} |\n|---|{'--:|' * len(INTERFACES)}")
        for feature, calls in features(np.random.default_rng(0).random(SHAPES[size], np.float32)):
            expected, *others = (values(call()) for call in calls.values())
            for actual in others:
                np.testing.assert_allclose(actual, expected, rtol=1e-5, err_msg=feature)
            seconds = race(list(calls.values()), options.seconds, threaded=options.threads > 1)
            cells = dict(zip(calls, map(format_seconds, seconds), strict=True))
            print(f"| {feature} | {' | '.join(cells.get(name, '') for name in INTERFACES)} |", flush=True)


if __name__ == "__main__":
    main()
