"""Box regression: a small network corrects each edge of a character's MSER box.

MSER cannot separate a stroke from its outline or shadow, and its edges are whole crop pixels.
"""

import numpy as np
import torch
from torch import Tensor, nn

from mser_ocr.models.reader_net import HEIGHT
from mser_ocr.ocr.boxes import get_sizes
from mser_ocr.ocr.character_boxes.slots import Slots

# The initial box is MSER's, with each edge within this many pixels of the expected box.
_MAX_DEVIATION = 3
_EDGE_OFFSETS = np.arange(-5, 5)
_FEATURE_COUNT = 4 * 3 * len(_EDGE_OFFSETS) + 21
_WIDTH = 128


def compute_features(
    strip: np.ndarray, slots: Slots, tight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the initial boxes and the network's input: geometry, and ink across each edge."""
    has_region = np.isfinite(tight[:, :1])
    deviations = np.where(has_region, tight - slots.expected, 0)
    initial = (
        (slots.expected + deviations.clip(-_MAX_DEVIATION, _MAX_DEVIATION)).round().astype(int)
    )
    initial[:, :2] = initial[:, :2].clip(0, (strip.shape[1] - 2, HEIGHT - 1))
    initial[:, 2:] = initial[:, 2:].clip(initial[:, :2] + 1, (strip.shape[1] - 1, HEIGHT))
    edge_positions = initial[:, :, None] + _EDGE_OFFSETS
    spans, middle = initial[:, ::2].ravel(), strip[2:-2]
    rows = np.stack(
        [
            np.maximum.reduceat(strip, spans, 1)[:, ::2],
            np.minimum.reduceat(strip, spans, 1)[:, ::2],
            np.add.reduceat(strip, spans, 1, np.int32)[:, ::2] // get_sizes(initial)[:, 0],
        ],
        -1,
    )
    columns = np.column_stack(
        [middle.max(0), middle.min(0), middle.sum(0, np.uint16) // len(middle)]
    )
    at_sides = columns.take(edge_positions[:, ::2], 0, mode="clip")
    at_ends = rows[
        edge_positions[:, 1::2].clip(0, HEIGHT - 1), np.arange(len(initial))[:, None, None]
    ]
    ink = np.hstack([at_sides, at_ends]).reshape(len(initial), -1) / 48 - 2.5
    origins = np.column_stack([slots.centres, np.full(len(initial), HEIGHT / 2)] * 2)
    slot_extents = np.column_stack([slots.left, slots.right]) - slots.centres[:, None]
    shapes = [
        (initial - origins) / 6,
        (slots.expected - initial) / 2,
        deviations.clip(-12, 12) / 3,
        slot_extents / 8,
        get_sizes(slots.expected) / 10,
        np.log(get_sizes(initial)) - 2,
        np.log(get_sizes(initial) / get_sizes(slots.expected).clip(0.5)) * 4,
        has_region,
    ]
    return initial, np.hstack([ink, *shapes], dtype=np.float32)


class BoxNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.alone = nn.Linear(_FEATURE_COUNT, _WIDTH)
        self.line = nn.Linear(_WIDTH, _WIDTH, bias=False)
        self.own = nn.Linear(_WIDTH, _WIDTH)
        self.head = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 4))

    def forward(self, features: Tensor, lines: Tensor) -> Tensor:
        """Return edge offsets. A line's characters share a style, so each also sees their mean."""
        hidden = self.alone(features).relu()
        counts = torch.bincount(lines)[:, None]
        means = hidden.new_zeros(len(counts), _WIDTH).index_add_(0, lines, hidden) / counts
        offsets: Tensor = self.head((self.own(hidden) + self.line(means)[lines]).relu())
        return offsets
