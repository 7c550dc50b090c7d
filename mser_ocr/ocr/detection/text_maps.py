"""The line network's output for a whole image."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch

from mser_ocr.models import line_net as net

# The logit of cells that the network did not run on.
BLANK_LOGIT = -20


@dataclass
class TextMaps:
    """`cells` is indexed (row, column, channel). `scale` is image pixels per network pixel."""

    cells: np.ndarray
    scale: float

    @cached_property
    def _probability_integral(self) -> np.ndarray:
        logits = torch.from_numpy(self.cells[..., net.BODY].copy())
        return cv2.integral(logits.sigmoid_().numpy(), sdepth=cv2.CV_64F)

    def compute_text_scores(self, boxes: np.ndarray) -> np.ndarray:
        """Return each box's mean probability of being inside a line. Boxes are in image pixels."""
        rows, columns = self.cells.shape[:2]
        sums = self._probability_integral
        cells = boxes / (self.scale * net.STRIDE)
        x0, y0 = np.clip(cells[:, :2], 0, (columns - 1, rows - 1)).astype(int).T
        x1, y1 = np.clip(np.ceil(cells[:, 2:]), 1, (columns, rows)).astype(int).T
        total = sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]
        return total / np.maximum(1, (x1 - x0) * (y1 - y0))


def get_cell_shape(pixels: np.ndarray) -> tuple[int, int]:
    return -(-pixels.shape[0] // net.STRIDE), -(-pixels.shape[1] // net.STRIDE)


def get_band_plane(cells: np.ndarray) -> np.ndarray:
    """Return the centre band's channels as one plane, with 2×2 values for each cell."""
    rows, columns = cells.shape[:2]
    # Moving a cell's two adjacent values as one integer is several times faster.
    pairs = cells[..., net.BAND].view(f"i{2 * cells.itemsize}").transpose(0, 2, 1)
    return np.ascontiguousarray(pairs).view(cells.dtype).reshape(2 * rows, 2 * columns)
