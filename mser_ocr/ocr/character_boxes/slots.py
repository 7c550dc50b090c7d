"""Estimates each character's box from the reader's centres and the glyph's shape."""

from dataclasses import dataclass

import numpy as np

from mser_ocr.models.reader_net import HEIGHT
from mser_ocr.ocr.character_boxes.placement import Placement
from mser_ocr.ocr.recognition.recogniser import RecognisedLine
from mser_ocr.ocr.typeface import get_ink_shape

# Where a line's ink lies in its crop.
_USUAL_TOP, _USUAL_BOTTOM = 0.1 * HEIGHT, 0.9 * HEIGHT
# Between neighbours' ink, in em.
_USUAL_GAP = 0.1


@dataclass
class Slots:
    """A row for each character of a strip. Its slot spans the columns `left` to `right`."""

    lines: np.ndarray
    centres: np.ndarray
    left: np.ndarray
    right: np.ndarray
    expected: np.ndarray

    @classmethod
    def from_lines(cls, lines: list[RecognisedLine], placement: Placement) -> Slots:
        """Every line must have a character."""
        counts = np.array([len(line.result.columns) for line in lines])
        firsts, line_indices = counts.cumsum() - counts, np.repeat(np.arange(len(lines)), counts)
        starts = placement.starts[line_indices]
        centres = np.concatenate([line.result.columns for line in lines]) + starts
        codes = np.concatenate([line.result.candidates[:, 0] for line in lines])
        widths, tops, bottoms = np.array([*map(get_ink_shape, codes.tolist())]).T
        top = np.minimum.reduceat(tops, firsts)[line_indices]
        height = np.maximum.reduceat(bottoms, firsts)[line_indices] - top
        em = (_USUAL_BOTTOM - _USUAL_TOP) / np.maximum(height, 0.5)
        # The border between neighbours divides their distance in proportion to their widths.
        pitches = widths + _USUAL_GAP
        borders = centres[:-1] + np.diff(centres) * pitches[:-1] / (pitches[:-1] + pitches[1:])
        borders[firsts[1:] - 1] = placement.starts[1:] - 1
        left = np.maximum(np.append(0, borders), starts)
        right = np.minimum(np.append(borders, np.inf), starts + placement.widths[line_indices])
        radius = 0.7 * em * pitches + 1
        left, right = np.maximum(left, centres - radius), np.minimum(right, centres + radius)
        half = np.minimum(em * widths, 0.95 * (right - left)) / 2
        rows = HEIGHT / 2 + em * (np.stack([tops, bottoms]) - top - height / 2)
        expected = np.column_stack([centres - half, rows[0], centres + half, rows[1]])
        return cls(line_indices, centres, left, right, expected)
