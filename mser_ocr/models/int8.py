"""Replaces a network's layers with equivalents that compute in int8, through torch's oneDNN."""

import os
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from mser_ocr.models.layers import Conv, DeQuantStub, Merge, QuantStub, Residual

# Quantised input is `INPUT_ZERO_POINT + activation / get_input_scale(stub)`.
INPUT_ZERO_POINT = 128
# Seven bits: with eight, sums overflow on processors that lack VNNI.
_MAX_WEIGHT = 63
# Activations of real images exceed the running maximum from training by up to this factor.
_HEADROOM = 1.25
# With fewer outputs, quantising a linear layer's input costs more than it saves.
_MIN_LINEAR_OUTPUTS = 64


class QuantizedTensor(NamedTuple):
    """Channels-last uint8 activations, each `scale * (value - zero_point)`."""

    values: Tensor
    scale: float
    zero_point: int = 0


def get_input_scale(stub: QuantStub) -> float:
    return stub.ceiling / INPUT_ZERO_POINT


class InputDequantizer(nn.Module):
    """Lets a floating-point network take the same uint8 input as its int8 equivalent."""

    def __init__(self, stub: QuantStub, dtype: torch.dtype) -> None:
        super().__init__()
        self._scale, self._dtype = get_input_scale(stub), dtype

    def forward(self, x: Tensor) -> Tensor:
        return x.to(self._dtype).sub_(INPUT_ZERO_POINT).mul_(self._scale)


class _Input(nn.Module):
    def __init__(self, stub: QuantStub) -> None:
        super().__init__()
        self._scale = get_input_scale(stub)

    def forward(self, x: Tensor) -> QuantizedTensor:
        return QuantizedTensor(x, self._scale, INPUT_ZERO_POINT)


class _Output(nn.Module):
    def forward(self, x: QuantizedTensor) -> Tensor:
        return x.values.float().mul_(x.scale)


class _Merge(nn.Module):
    def __init__(self, layer: Merge) -> None:
        super().__init__()
        self._scale = _get_output_scale(layer.ceiling)

    def forward(self, coarse: QuantizedTensor, fine: QuantizedTensor) -> QuantizedTensor:
        coarse_values, fine_values = (x.values.permute(0, 2, 3, 1).numpy() for x in (coarse, fine))
        row_length = fine_values[0, 0].size
        upsampled = np.repeat(coarse_values, 2, 2).repeat(2, 1).reshape(-1, row_length)
        cv2.addWeighted(
            upsampled,
            coarse.scale / self._scale,
            fine_values.reshape(-1, row_length),
            fine.scale / self._scale,
            0,
            dst=upsampled,
        )
        total = torch.from_numpy(upsampled.reshape(fine_values.shape)).permute(0, 3, 1, 2)
        return QuantizedTensor(total, self._scale)


class _QuantizedWeights(nn.Module):
    def __init__(self, layer: nn.Conv2d | nn.Linear) -> None:
        super().__init__()
        assert layer.bias is not None
        weight, self._bias = layer.weight.detach(), layer.bias.detach()
        rows = weight.flatten(1)
        self._scales = rows.abs().amax(1).clamp(1e-12) / _MAX_WEIGHT
        self._weight = (rows / self._scales[:, None]).round().to(torch.int8).view(weight.shape)
        self._zero_points = torch.zeros(len(weight), dtype=torch.long)


class _Linear(_QuantizedWeights):
    """Float input and output. Each row has its own scale, so rows are independent."""

    def forward(self, x: Tensor) -> Tensor:
        if not self._weight.is_mkldnn:
            self._weight = torch.ops.onednn.qlinear_prepack(self._weight, list(x.shape))
        row_scales = x.abs().amax(1, keepdim=True).clamp_(1e-6) / 127
        values = (x / row_scales).add_(128.5).to(torch.uint8)
        sums = torch.ops.onednn.qlinear_pointwise(
            *QuantizedTensor(values, 1.0, 128),
            *(self._weight, self._scales, self._zero_points),
            *(None, 1.0, 0, torch.float32, "none", [], ""),
        )
        return torch.addcmul(self._bias, sums, row_scales, out=sums)


class _FloatOutputConv(_QuantizedWeights):
    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__(conv)
        self._geometry = list(conv.stride), list(conv.padding), list(conv.dilation), conv.groups
        self._packed_weights: dict[int, Tensor] = {}

    def _get_operands(self, x: QuantizedTensor) -> tuple[object, ...]:
        # The best weight layout depends on the input size; a wrong one is reordered at every call.
        size_class = x.values[0].numel().bit_length()
        if size_class not in self._packed_weights:
            self._packed_weights[size_class] = torch.ops.onednn.qconv_prepack(
                self._weight,
                self._scales,
                x.scale,
                x.zero_point,
                *self._geometry,
                list(x.values.shape),
            )
        return *x, self._packed_weights[size_class], self._scales, self._zero_points

    def _apply_convolution(
        self, x: QuantizedTensor, scale: float, dtype: torch.dtype | None, activation: str
    ) -> Tensor:
        return torch.ops.onednn.qconv_pointwise(
            *self._get_operands(x), self._bias, *self._geometry, scale, 0, dtype, activation, [], ""
        )

    def forward(self, x: QuantizedTensor) -> Tensor | QuantizedTensor:
        return self._apply_convolution(x, 1, torch.float32, "none")


class _Conv(_FloatOutputConv):
    def __init__(self, layer: Conv) -> None:
        super().__init__(layer.conv)
        self._scale = _get_output_scale(layer.ceiling)

    def forward(self, x: QuantizedTensor) -> QuantizedTensor:
        return QuantizedTensor(self._apply_convolution(x, self._scale, None, "relu"), self._scale)


class _Residual(_Conv):
    def forward(self, x: QuantizedTensor) -> QuantizedTensor:
        # The sum overwrites the skip connection, so that must be a copy.
        operands = *self._get_operands(x), x.values.clone(), self._bias, *self._geometry
        total = torch.ops.onednn.qconv2d_pointwise.binary(
            *operands, self._scale, 0, None, x.scale, 0, "sum", 1, "relu", [], ""
        )
        return QuantizedTensor(total, self._scale)


def _get_output_scale(ceiling: Tensor) -> float:
    return max(float(ceiling), 1e-3) * _HEADROOM / 255


def quantize_layers(network: nn.Module) -> None:
    """Replace the layers in place. Batch norm must be folded, and input must be uint8."""
    # Each input shape takes a kernel per layer, and the default cache of 1,024 would thrash.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "2048")
    for name, layer in network.named_children():
        match layer:
            case QuantStub():
                replacement: nn.Module = _Input(layer)
            case DeQuantStub():
                replacement = _Output()
            case Merge():
                replacement = _Merge(layer)
            case Residual():
                replacement = _Residual(layer)
            case Conv():
                replacement = _Conv(layer)
            case nn.Conv2d():
                replacement = _FloatOutputConv(layer)
            case nn.Linear() if layer.out_features >= _MIN_LINEAR_OUTPUTS:
                replacement = _Linear(layer)
            case _:
                quantize_layers(layer)
                continue
        setattr(network, name, replacement)
