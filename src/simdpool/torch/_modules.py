"""`torch.nn`'s pooling modules with their `forward` on simdpool, and the switch from one to the other."""

from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor, nn

from . import _functional


class _Accelerated(nn.Module):
    """Adds no state to PyTorch's module, so that an instance can change between the two classes."""

    _function: ClassVar[Callable[..., Any]]


class _MaxPool(_Accelerated):
    def forward(self, input: Tensor) -> Any:
        return self._function(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
        )


class _AvgPool(_Accelerated):
    def forward(self, input: Tensor) -> Any:
        divisor = () if isinstance(self, nn.AvgPool1d) else (self.divisor_override,)
        return self._function(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            *divisor,
        )


class _AdaptiveMaxPool(_Accelerated):
    def forward(self, input: Tensor) -> Any:
        return self._function(input, self.output_size, self.return_indices)


class _AdaptiveAvgPool(_Accelerated):
    def forward(self, input: Tensor) -> Any:
        return self._function(input, self.output_size)


class _MaxUnpool(_Accelerated):
    def forward(self, input: Tensor, indices: Tensor, output_size: list[int] | None = None) -> Any:
        return self._function(input, indices, self.kernel_size, self.stride, self.padding, output_size)


class MaxPool1d(_MaxPool, nn.MaxPool1d):
    _function = _functional.max_pool1d


class MaxPool2d(_MaxPool, nn.MaxPool2d):
    _function = _functional.max_pool2d


class MaxPool3d(_MaxPool, nn.MaxPool3d):
    _function = _functional.max_pool3d


class AvgPool1d(_AvgPool, nn.AvgPool1d):
    _function = _functional.avg_pool1d


class AvgPool2d(_AvgPool, nn.AvgPool2d):
    _function = _functional.avg_pool2d


class AvgPool3d(_AvgPool, nn.AvgPool3d):
    _function = _functional.avg_pool3d


class AdaptiveMaxPool1d(_AdaptiveMaxPool, nn.AdaptiveMaxPool1d):
    _function = _functional.adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptiveMaxPool, nn.AdaptiveMaxPool2d):
    _function = _functional.adaptive_max_pool2d


class AdaptiveMaxPool3d(_AdaptiveMaxPool, nn.AdaptiveMaxPool3d):
    _function = _functional.adaptive_max_pool3d


class AdaptiveAvgPool1d(_AdaptiveAvgPool, nn.AdaptiveAvgPool1d):
    _function = _functional.adaptive_avg_pool1d


class AdaptiveAvgPool2d(_AdaptiveAvgPool, nn.AdaptiveAvgPool2d):
    _function = _functional.adaptive_avg_pool2d


class AdaptiveAvgPool3d(_AdaptiveAvgPool, nn.AdaptiveAvgPool3d):
    _function = _functional.adaptive_avg_pool3d


class MaxUnpool1d(_MaxUnpool, nn.MaxUnpool1d):
    _function = _functional.max_unpool1d


class MaxUnpool2d(_MaxUnpool, nn.MaxUnpool2d):
    _function = _functional.max_unpool2d


class MaxUnpool3d(_MaxUnpool, nn.MaxUnpool3d):
    _function = _functional.max_unpool3d


_REPLACEMENTS: dict[type[nn.Module], type[nn.Module]] = {
    getattr(nn, module.__name__): module
    for family in _Accelerated.__subclasses__()
    for module in family.__subclasses__()
}


def accelerate[Model: nn.Module](model: Model) -> Model:
    """Switch every pooling module of `model` to simdpool, in place, and return `model`.

    Each module stays the same object, so its hooks and every reference to it hold. Subclasses of PyTorch's
    modules are left alone, since they may compute something else.
    """
    for module in model.modules():
        if type(module) in _REPLACEMENTS:
            module.__class__ = _REPLACEMENTS[type(module)]
    return model
