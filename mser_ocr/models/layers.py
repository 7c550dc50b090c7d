"""Building blocks that both networks share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torch.nn.utils import fuse_conv_bn_eval

Pair = tuple[int, int]


class QuantStub(nn.Module):
    """Converts input of any dtype to activations within ±`ceiling`."""

    gain: Tensor

    def __init__(self, ceiling: float, zero: float = 0, gain: float = 1) -> None:
        super().__init__()
        self.ceiling, self.zero = ceiling, zero
        self.register_buffer("gain", torch.tensor(float(gain)), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return (x.to(self.gain.dtype) - self.zero).mul_(self.gain)


class DeQuantStub(nn.Identity):
    """Marks where int8 activations are converted back to floating point."""


class RangeObserver(nn.Module):
    """Tracks its output's running maximum in training, which sets the int8 scale."""

    ceiling: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("ceiling", torch.ones(()))

    def observe_range(self, y: Tensor) -> Tensor:
        if self.training:
            self.ceiling.lerp_(y[0].detach().amax().float(), 0.05)
        return y


class Merge(RangeObserver):
    """Upsamples a coarse level by 2 and adds it to a fine one."""

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.observe_range(interpolate(coarse, scale_factor=2.0).add_(fine))


class Conv(RangeObserver):
    """Convolution, batch norm and ReLU. A skip connection joins before the ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Pair = (3, 3),
        stride: Pair = (1, 1),
        dilation: Pair = (1, 1),
    ) -> None:
        super().__init__()
        rows, columns = (
            (d * (k - 1) + 2 - s) // 2 for k, s, d in zip(kernel, stride, dilation, strict=True)
        )
        self.conv = nn.Conv2d(
            inputs, outputs, kernel, stride, (rows, columns), dilation, bias=False
        )
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        y: Tensor = self.norm(self.conv(x))
        return self.observe_range((y if skip is None else y.add_(skip)).relu_())


class Residual(Conv):
    def __init__(self, channels: int, kernel: Pair = (3, 3), dilation: Pair = (1, 1)) -> None:
        super().__init__(channels, channels, kernel, dilation=dilation)

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        return super().forward(x, x)


def fold_batch_norm(network: nn.Module) -> None:
    for layer in network.eval().modules():
        if isinstance(layer, Conv) and isinstance(layer.norm, nn.BatchNorm2d):
            layer.conv = fuse_conv_bn_eval(layer.conv, layer.norm)
            layer.norm = nn.Identity()
