"""The network that filters MSER proposals and regresses each one to a single character."""

import numpy as np
import torch
from torch import Tensor, nn

from mser_ocr.models.layers import Conv, Residual, fold_batch_norm

PATCH_SIDE = 32
# A patch's side divided by the side of the cell at its centre.
PATCH_CONTEXT = 1.9

# Output channels. SCORE is the logit that the regressed cell fits a character.
SCORE = 0
SHIFT = slice(1, 3)
LOG_SCALE = 3
# Cosine and sine of 4 times the rotation: strokes give the angle only modulo a quarter turn.
QUADRUPLE_ANGLE = slice(4, 6)
OUTPUT_COUNT = 6

# In grey levels. Keeps standardisation from amplifying the noise of a flat patch.
_MIN_SPREAD = 4


class CharacterNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        half = (2, 2)
        self.trunk = nn.Sequential(
            Conv(1, 16, (4, 4), half),
            Conv(16, 32, stride=half),
            Conv(32, 48, stride=half),
            Residual(48),
            Conv(48, 128, (4, 4), (4, 4)),
            Conv(128, 128, (1, 1)),
        )
        self.head = nn.Linear(128, OUTPUT_COUNT)

    def forward(self, patches: Tensor) -> Tensor:
        """Map grey patches shaped (patch, row, column) to outputs shaped (patch, channel)."""
        centred = patches - patches.mean((1, 2), keepdim=True)
        squares = centred * centred
        # Ink is the minority of the pixels, so the sign of the skew makes it light on dark.
        polarity = (squares * centred).mean((1, 2), keepdim=True).sign()
        spread = squares.mean((1, 2), keepdim=True).sqrt() + _MIN_SPREAD
        features = self.trunk((centred * (polarity / spread))[..., None].permute(0, 3, 1, 2))
        outputs: Tensor = self.head(features.flatten(1))
        return outputs


class _MatrixTrunk(nn.Module):
    """The trunk as one gather and one matrix product per layer, with batch norm folded.

    oneDNN's convolutions compile a kernel for each batch size and have a fixed cost per call.
    Both exceed the arithmetic for the few patches of a region.
    """

    def __init__(self, trunk: nn.Sequential) -> None:
        super().__init__()
        self._layers = []
        side = PATCH_SIDE
        for layer in trunk:
            assert isinstance(layer, Conv)
            conv = layer.conv
            assert conv.bias is not None and not isinstance(conv.padding, str)
            # Positions count from 1, so that padding gathers the row of zeros at index 0.
            positions = torch.arange(1.0, side * side + 1).view(1, side, side)
            indices = nn.functional.unfold(
                positions, conv.kernel_size, 1, conv.padding, conv.stride
            )
            weight = conv.weight.permute(2, 3, 1, 0).flatten(0, 2)
            is_residual = isinstance(layer, Residual)
            self._layers.append(
                (indices.T.long().contiguous().numpy(), weight, conv.bias, is_residual)
            )
            side //= conv.stride[0]

    def forward(self, images: Tensor) -> Tensor:
        x = images.numpy().reshape(len(images), -1, 1)
        for indices, weight, bias, is_residual in self._layers:
            windows = np.concatenate([np.zeros_like(x[:, :1]), x], 1).take(indices, 1)
            products = torch.addmm(bias, torch.from_numpy(windows.reshape(-1, len(weight))), weight)
            y = products.numpy().reshape(len(x), len(indices), -1)
            x = np.maximum(y + x if is_residual else y, 0, out=y)
        return torch.from_numpy(x)


def prepare_inference(network: CharacterNet) -> CharacterNet:
    """Convert `network` in place, for inference on the processor."""
    fold_batch_norm(network)
    network.requires_grad_(False)
    network.add_module("trunk", _MatrixTrunk(network.trunk))
    return network
