"""OpenCV: morphology and box filters at stride 1, and area resizing for block means."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from ..problem import Contestant, Problem

MOST_CHANNELS = 128


def contestants(problem: Problem, threads: int) -> Iterator[Contestant]:
    sliding = problem.case.as_sliding()
    case = sliding and sliding.as_2d()
    if not case or case.method != "forward" or case.ignore_nan:
        return
    channels = case.channels if case.channels_last else 1
    if case.dtype not in ("u8", "u16", "s16", "f32", "f64") or channels > MOST_CHANNELS:
        return
    cv2.setNumThreads(threads)
    out = problem.new_output()
    images = problem.aligned_x.reshape(-1, *case.size, channels)
    results = out.reshape(-1, *case.output_size, channels)

    if case.is_blocks and case.reduction == "avg":
        # Blocks never straddle two images, so one call can shrink them all as a single tall one.
        tall, shrunk = (array.reshape(-1, *array.shape[2:]) for array in (images, results))
        # OpenCV finds the block's size as 1 / (1 / size). Where that is inexact, it takes only four channels.
        if channels > 4 and any(1 / (1 / size) != size for size in case.kernel):
            return
        resize = partial(cv2.resize, tall, shrunk.shape[1::-1], shrunk, interpolation=cv2.INTER_AREA)
        yield Contestant("opencv", "resize", resize, lambda _: [out])
    elif case.is_filter and case.reduction != "sum":
        if case.selects:
            function = cv2.dilate if case.reduction == "max" else cv2.erode
            apply = partial(function, kernel=np.ones(case.kernel, np.uint8))
        else:
            function = cv2.blur
            apply = partial(function, ksize=case.kernel[::-1], borderType=cv2.BORDER_CONSTANT)
        pairs = list(zip(images, results, strict=True))
        yield Contestant(
            "opencv", function.__name__, lambda: [apply(src, dst=dst) for src, dst in pairs], lambda _: [out]
        )
