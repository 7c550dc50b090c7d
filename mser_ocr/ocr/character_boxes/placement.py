"""Concatenates crops into a strip, so that all their boxes are computed at once."""

import numpy as np

from mser_ocr.models.reader_net import HEIGHT
from mser_ocr.ocr.boxes import from_centres, get_centres, get_sizes
from mser_ocr.ocr.recognition.crops import GAP, Crop


class Placement:
    """Each crop's position in the strip, and the mapping from the strip to the images."""

    def __init__(self, crops: list[Crop]) -> None:
        self.widths = np.array([crop.width for crop in crops])
        self.starts = np.cumsum(self.widths + GAP) - self.widths
        self.length = int(self.starts[-1] + self.widths[-1]) + GAP
        pieces = [
            (
                start + (index + 0.5) * width,
                width,
                piece.x,
                piece.y,
                piece.length,
                piece.height,
                piece.angle,
            )
            for start, crop in zip(self.starts.tolist(), crops, strict=True)
            for width in [crop.width / len(crop.pieces)]
            for index, piece in enumerate(crop.pieces)
        ]
        self._middles, width, x, y, length, height, angle = np.array(pieces).T
        self._ends = (self._middles + width / 2)[:-1]
        self._centres = np.column_stack([x, y])
        cos, sin = np.cos(angle), np.sin(angle)
        # The image vectors of one column along the strip and one row down it.
        self._along = np.column_stack([cos, sin]) * (length / width)[:, None]
        self._down = np.column_stack([-sin, cos]) * (height / HEIGHT)[:, None]

    def to_image(self, boxes: np.ndarray) -> np.ndarray:
        """Return the upright image boxes that enclose `boxes` of the strip."""
        (x, y), (width, height) = get_centres(boxes).T[..., None], get_sizes(boxes).T[..., None]
        piece = self._ends.searchsorted(x[:, 0])
        along, down = self._along[piece], self._down[piece]
        offsets = (x - self._middles[piece, None]) * along + (y - HEIGHT / 2) * down
        return from_centres(
            self._centres[piece] + offsets, width * np.abs(along) + height * np.abs(down)
        )

    def find_line_indices(self, columns: np.ndarray) -> np.ndarray:
        return self.starts[1:].searchsorted(columns, "right")
