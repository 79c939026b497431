"""Global pooling over few channels: several pixels pass for one, whose long run fills whole vectors."""

import math

from .._windows import Sliding, adaptive, unpooled
from .memory import View, scratch
from .passes import Pass
from .single_pass import LONG_RUN, needs_long_sums, span

_FEWEST_LAYERS = 48  # of a stack, for it to be worth a second pass


def pixels_to_stack(job: Pass, forced: bool) -> int:
    """The pixels of one layer, or 1 where stacking does not apply."""
    [(along, stride, _, _), *others], channels = job.axes, job.channels
    inner = math.prod([later.outputs for later in job.windows[job.positions[0] + 1 :]])
    if others or not along.is_whole or along.outputs > 1 or not 1 < channels == stride == inner:
        return 1
    # With a whole number of vectors to a layer, all layers are aligned alike. Only a layer's ends are not.
    aligned = job.lanes // math.gcd(channels, job.lanes)
    for vectors, period in ((3 * LONG_RUN, aligned), (LONG_RUN, aligned), (LONG_RUN, 1)):
        pixels = -(-vectors * job.lanes // (period * channels)) * period
        if along.inputs >= _FEWEST_LAYERS * pixels:
            return pixels
    return math.isqrt(along.inputs) if forced else 1


def stack(job: Pass, pixels: int) -> tuple[View, int] | None:
    """Folds the layers into one, and puts the pixels that are left over after it. Returns how many in all."""
    position, run = job.positions[0], pixels * job.channels
    layers, left_over = divmod(job.windows[position].inputs, pixels)
    shape = [along.outputs for along in job.windows]
    shape[position] = pixels + left_over
    result = scratch(shape)

    def as_runs(view: View, start: int) -> View:
        return view._replace(strides=[*view.strides[:position], run, 1], offset=view.offset + start)

    outer, source = job.windows[:position], as_runs(job.source, 0)
    windows = [*outer, adaptive(layers, 1), unpooled(run)]
    layered = Pass(job.program, job.arithmetic, source, windows, as_runs(result, 0))
    is_long = needs_long_sums(layered)
    if not (placed := span(layered, is_long)):
        return None
    if left_over:
        # A window with one cell inside, as only the same kernel gives the same type.
        windows = [*outer, Sliding(1, 1, 2), unpooled(left_over * job.channels)]
        source = as_runs(source, layers * run)
        span(Pass(job.program, job.arithmetic, source, windows, as_runs(placed, run)), is_long)
    return placed._replace(strides=result.strides), pixels + left_over
