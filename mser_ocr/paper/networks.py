"""The paper's networks. Batch norm is added, so that they train in minutes."""

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample, max_pool2d

from mser_ocr.models.layers import Conv, Residual

# A filter's outputs: the logit that a box is a character, then its regression offsets.
IS_CHARACTER, OFFSETS = 0, slice(1, 5)
_FILTER_OUTPUTS = 5
# The paper's hidden layer, twice as wide as the alphabet, would take 30 MB.
_HIDDEN_SIZE = 512
_BIN_COUNT = 6
# A region is pooled with its surroundings, in which regression can find a missing part.
_CONTEXT = 1.6


def _make_unpadded_conv(inputs: int, outputs: int, side: int) -> Conv:
    layer = Conv(inputs, outputs, (side, side))
    layer.conv.padding = (0, 0)
    return layer


class LeNet(nn.Module):
    """20C5-MP2-50C5-MP2-500C4 and an output layer. The default head is the filter's."""

    def __init__(self, head: nn.Module | None = None) -> None:
        super().__init__()
        self.features = nn.Sequential(
            _make_unpadded_conv(1, 20, 5),
            nn.MaxPool2d(2),
            _make_unpadded_conv(20, 50, 5),
            nn.MaxPool2d(2),
            _make_unpadded_conv(50, 500, 4),
        )
        self.head = head or nn.Sequential(nn.Flatten(), nn.Linear(500, _FILTER_OUTPUTS))

    def forward(self, glyphs: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.features(glyphs / 128 - 0.5))
        return outputs


class GlyphNet(LeNet):
    """The recogniser: LeNet's features, a hidden layer and a class for each code point."""

    code_points: Tensor

    def __init__(self, code_points: Tensor) -> None:
        classes = nn.Linear(_HIDDEN_SIZE, len(code_points))
        super().__init__(
            nn.Sequential(_make_unpadded_conv(500, _HIDDEN_SIZE, 1), nn.Flatten(), classes)
        )
        self.register_buffer("code_points", code_points.int())


class FastRcnn(nn.Module):
    """One pass over the image, then a small head on each region's pooled features."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(Conv(3, 16, (4, 4), (2, 2)), Conv(16, 32), Residual(32))
        self.head = nn.Sequential(
            Conv(32, 64),
            _make_unpadded_conv(64, 192, _BIN_COUNT),
            _make_unpadded_conv(192, 192, 1),
            nn.Flatten(),
            nn.Linear(192, _FILTER_OUTPUTS),
        )

    def compute_features(self, pixels: Tensor) -> Tensor:
        """Return feature maps at half the size. The image's sides must be even."""
        maps: Tensor = self.trunk((pixels - 128) / 64)
        return maps.float()

    def forward(self, features: Tensor, boxes: Tensor) -> Tensor:
        """`boxes` is shaped (image, region, 4), in pixels. Gives a row for each region."""
        pooled = pool_regions(features, boxes / 2)
        outputs: Tensor = self.head(pooled.to(next(self.head.parameters()).dtype))
        return outputs


def pool_regions(features: Tensor, boxes: Tensor) -> Tensor:
    """RoI pooling: the maximum over four sample points in each bin of each region."""
    points = 2 * _BIN_COUNT
    steps = ((torch.arange(points, device=boxes.device) + 0.5) / points - 0.5) * _CONTEXT
    top_left, bottom_right = boxes[..., None, None, :2], boxes[..., None, None, 2:]
    lattice = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
    positions = (top_left + bottom_right) / 2 + (bottom_right - top_left) * lattice
    grid = positions.flatten(1, 2) * 2 / boxes.new_tensor(features.shape[:1:-1]) - 1
    sampled = grid_sample(features, grid, padding_mode="border", align_corners=False)
    bins = max_pool2d(sampled.contiguous(memory_format=torch.channels_last), 2)
    return (
        bins.permute(0, 2, 3, 1)
        .reshape(-1, _BIN_COUNT, _BIN_COUNT, features.shape[1])
        .permute(0, 3, 1, 2)
    )
