"""Gradients.

An ordinary backward pass runs on simdpool's kernels. One that is itself differentiated, batched or traced
is spelled in PyTorch's operators, which gives derivatives of every order.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from ._calls import Pooling, Unpooling
from ._tensors import is_plain


def is_recorded(tensor: Tensor) -> bool:
    return tensor.requires_grad and torch.is_grad_enabled()


def record(function: type[Function], *arguments: object) -> Any:
    return function.apply(*arguments)


class Maximum(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, call: Pooling, return_indices: bool) -> tuple[Tensor, Tensor]:
        y, indices = call.with_indices(x, narrow=not return_indices)
        ctx.call = call
        ctx.save_for_backward(indices)
        ctx.mark_non_differentiable(indices)
        ctx.set_materialize_grads(False)  # Or every backward pass would fill a gradient for the indices.
        return y, indices

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, None, None]:
        if grad is None:
            return None, None, None
        call: Pooling = ctx.call
        (indices,) = ctx.saved_tensors
        if is_plain(grad) and not is_recorded(grad):
            return call.backward(grad, indices), None, None
        zeros = _planes(grad.new_zeros(call.source.shape), call.rank)
        gradient = zeros.scatter_add(-1, _planes(indices.long(), call.rank), _planes(grad, call.rank))
        return gradient.reshape(call.source.shape), None, None


class Average(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, call: Pooling) -> Tensor:
        ctx.call = call
        return call.forward(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        call: Pooling = ctx.call
        if is_plain(grad) and not is_recorded(grad):
            return call.backward(grad), None
        # An average is linear, so its gradient at zero is its gradient anywhere.
        zeros = torch.zeros(call.source.shape, dtype=grad.dtype, device=grad.device, requires_grad=True)
        with torch.enable_grad():
            y = call.original(zeros)
        return torch.autograd.grad(y, zeros, grad, create_graph=torch.is_grad_enabled())[0], None


class Unpool(Function):
    @staticmethod
    def forward(ctx: Any, y: Tensor, indices: Tensor, call: Unpooling) -> Tensor:
        ctx.rank = call.rank
        ctx.save_for_backward(indices)
        return call.forward(y, indices)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        (indices,) = ctx.saved_tensors
        gradient = _planes(grad, ctx.rank).gather(-1, _planes(indices, ctx.rank))
        return gradient.reshape(indices.shape), None, None


def _planes(tensor: Tensor, rank: int) -> Tensor:
    """The pooled axes as one, which is what indices count along. `flatten` cannot take batched gradients."""
    return tensor.reshape(*tensor.shape[:-rank], -1)
