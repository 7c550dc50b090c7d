"""Links adjacent boxes into rows. A row is an array of box indices."""

import numpy as np

from mser_ocr.ocr.box_groups import group_linked_boxes
from mser_ocr.ocr.boxes import find_overlaps, get_sizes

# In mean widths of the two boxes.
_MAX_GAP = 2.5
_MAX_HEIGHT_RATIO = 2.5


def link_proposals(boxes: np.ndarray) -> list[np.ndarray]:
    """Link by the paper's rule: the tops or the bottoms differ by at most 3 px."""
    i, j = _find_neighbours(boxes)
    heights = get_sizes(boxes)[:, 1]
    is_level = np.abs(boxes[i, 1::2] - boxes[j, 1::2]).min(1, initial=np.inf) <= 3
    linked = is_level & (np.abs(np.log(heights[i] / heights[j])) < np.log(_MAX_HEIGHT_RATIO))
    return group_linked_boxes(boxes, i[linked], j[linked])


def link_characters(boxes: np.ndarray) -> list[np.ndarray]:
    """Link into lines. Each character joins the nearest one at its height, of any size."""
    i, j = _find_neighbours(boxes)
    heights = get_sizes(boxes)[:, 1]
    overlap = np.minimum(boxes[i, 3], boxes[j, 3]) - np.maximum(boxes[i, 1], boxes[j, 1])
    is_level = (overlap > 0.5 * np.minimum(heights[i], heights[j])) & (boxes[j, 0] > boxes[i, 0])
    i, j = i[is_level], j[is_level]
    # One link to each side, so that a tall character cannot merge two lines.
    nearest_first = np.argsort(boxes[j, 0] - boxes[i, 2], kind="stable")
    i, j = i[nearest_first], j[nearest_first]
    rightwards, leftwards = (np.unique(side, return_index=True)[1] for side in (i, j))
    mutual = np.intersect1d(rightwards, leftwards)
    return group_linked_boxes(boxes, i[mutual], j[mutual])


def _find_neighbours(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # A narrow letter counts as half as wide as it is high.
    widths = (get_sizes(boxes) * (1, 0.5)).max(1, keepdims=True)
    extended = boxes + widths * _MAX_GAP / 2 * (-1, 0, 1, 0)
    return find_overlaps(extended, extended)
