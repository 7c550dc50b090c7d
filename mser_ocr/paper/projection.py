"""Splits a row into characters by binarisation, closing and vertical projection."""

import cv2
import numpy as np

from mser_ocr.ocr.boxes import NO_BOXES, expand_ranges

# Formula 4's threshold, lowered by the paper's factor so that thin strokes stay connected.
_THRESHOLD = (1 - 1 / 3) * 0.8
_CLOSING = np.ones((3, 3), np.uint8)
# In row heights.
_MAX_CHARACTER_WIDTH = 1.25
_MAX_PART_COUNT = 4


def binarise_patches(patches: np.ndarray) -> np.ndarray:
    """Return the ink mask of a patch or a stack. Ink is the class that fills fewer columns."""
    low, high = (extreme(patches, (-2, -1), keepdims=True) for extreme in (np.min, np.max))
    light = patches > low + ((high - low) * _THRESHOLD).astype(np.uint8)
    light_columns, dark_columns = (part.any(-2).sum(-1) for part in (light, ~light))
    return light ^ (light_columns > dark_columns)[..., None, None]


def split_row(row: np.ndarray) -> np.ndarray:
    """Return overlapping candidate boxes for the characters of a grey row.

    Closing joins the halves of 加, but also close neighbours. So the candidates are the runs of the
    closed row, the runs of the unclosed row alone and in groups, and equal parts of any run that is
    too wide for one character. A classifier selects among them.
    """
    ink = binarise_patches(row)
    if not ink.any():
        return NO_BOXES
    inked = ink.max(0)
    tops = np.where(inked, ink.argmax(0), len(ink))
    bottoms = np.where(inked, len(ink) - ink[::-1].argmax(0), 0)
    height = bottoms.max() - tops.min()
    closed = _find_runs(cv2.morphologyEx(ink.view(np.uint8), cv2.MORPH_CLOSE, _CLOSING).max(0) > 0)
    parts = _find_runs(inked)
    groups = [np.column_stack([parts[:-n, 0], parts[n:, 1]]) for n in range(1, _MAX_PART_COUNT)]
    spans = np.vstack([closed, parts, *groups, _split_evenly(np.vstack([closed, parts]), height)])
    spans = spans[spans[:, 1] - spans[:, 0] <= _MAX_CHARACTER_WIDTH * height]
    top = np.minimum.reduceat(np.append(tops, 0), spans.ravel())[::2]
    bottom = np.maximum.reduceat(np.append(bottoms, 0), spans.ravel())[::2]
    return np.column_stack([spans[:, 0], top, spans[:, 1], bottom])[bottom > top].astype(float)


def _find_runs(inked: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(inked, prepend=False, append=False)).reshape(-1, 2)


def _split_evenly(runs: np.ndarray, height: int) -> np.ndarray:
    widths = runs[:, 1] - runs[:, 0]
    counts = (widths / height).round().astype(int) * (widths > _MAX_CHARACTER_WIDTH * height)
    run, part_index = expand_ranges(np.zeros_like(counts), counts)
    return runs[run, :1] + (part_index[:, None] + (0, 1)) * widths[run, None] // counts[run, None]
