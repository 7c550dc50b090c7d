"""Removal of overlapping boxes, and box regression."""

import numpy as np

from mser_ocr.ocr.boxes import (
    compute_intersections,
    find_overlaps,
    from_centres,
    get_areas,
    get_centres,
    get_sizes,
)

_MAX_OVERLAP = 0.4
# Offsets are divided by this, to be of the same magnitude as a network's other outputs.
_OFFSET_UNIT = 0.1


def _compute_overlap_ratios(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return ordered index pairs with the paper's formula 3: intersection / smaller area."""
    i, j = find_overlaps(boxes, boxes)
    area = get_areas(boxes)
    return i, j, compute_intersections(boxes[i], boxes[j]) / np.minimum(area[i], area[j])


def remove_contained(boxes: np.ndarray) -> np.ndarray:
    """Remove the boxes that lie inside a larger one."""
    i, j, ratio = _compute_overlap_ratios(boxes)
    area = get_areas(boxes)
    return np.delete(boxes, i[(ratio >= 1) & (area[i] < area[j])], 0)


def suppress_overlaps(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Non-maximum suppression. Return the indices of the kept boxes.

    It uses formula 3, since a radical's intersection over union with its character is small.
    """
    i, j, ratio = _compute_overlap_ratios(boxes)
    i, j = i[ratio > _MAX_OVERLAP], j[ratio > _MAX_OVERLAP]
    starts = i.searchsorted(np.arange(len(boxes) + 1))
    suppressed, kept = np.zeros(len(boxes), bool), []
    for index in np.argsort(-scores, kind="stable").tolist():
        if not suppressed[index]:
            kept.append(index)
            suppressed[j[starts[index] : starts[index + 1]]] = True
    return np.array(kept, int)


def compute_offsets(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return R-CNN's regression targets: the centre's shift and the sides' log ratios."""
    shifts = (get_centres(targets) - get_centres(boxes)) / get_sizes(boxes)
    return np.hstack([shifts, np.log(get_sizes(targets) / get_sizes(boxes))]) / _OFFSET_UNIT


def apply_offsets(boxes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    shifts, log_scales = np.hsplit((offsets * _OFFSET_UNIT).clip(-1, 1), 2)
    return from_centres(
        get_centres(boxes) + shifts * get_sizes(boxes), get_sizes(boxes) * np.exp(log_scales)
    )
