"""The paper's proposals: MSER on nine channels, screened by shape, linked in rows and split."""

import cv2
import numpy as np

from mser_ocr.ocr.boxes import NO_BOXES, compute_hull, from_corner_and_size, get_areas, get_sizes
from mser_ocr.paper.overlaps import remove_contained
from mser_ocr.paper.projection import binarise_patches, split_row
from mser_ocr.paper.rows import link_proposals

_DELTA = 10
_MIN_AREA, MAX_AREA = 50, 4000
_MIN_ENTROPY = 0.25
_MAX_ASPECT = 1.5
_ENTROPY_SAMPLES = 16
_ROW_MARGIN = 2


def propose_boxes(pixels: np.ndarray) -> np.ndarray:
    """Return candidate character boxes in an RGB image."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    boxes = find_stable_regions(pixels)
    boxes = boxes[(get_areas(boxes) >= _MIN_AREA) & (get_areas(boxes) <= MAX_AREA)]
    boxes = boxes[compute_projection_entropy(grey, boxes) >= _MIN_ENTROPY]
    is_wide = get_sizes(boxes) @ (1, -_MAX_ASPECT) > 0
    parts = np.vstack(
        [NO_BOXES, *(_split_at(grey, box) for box in remove_contained(boxes[is_wide]))]
    )
    boxes = remove_contained(
        _deduplicate_boxes(np.vstack([boxes[~is_wide], parts[get_areas(parts) >= _MIN_AREA]]))
    )
    rows = [compute_hull(boxes[row]) for row in link_proposals(boxes) if len(row) > 1]
    return _deduplicate_boxes(np.vstack([boxes, *(_split_at(grey, row) for row in rows)]))


def find_stable_regions(pixels: np.ndarray) -> np.ndarray:
    """Run MSER on red, green, blue and intensity, their four inverses, and the gradient."""
    intensity = cv2.transform(pixels, np.full((1, 3), 1 / 3))
    kernel = np.ones((3, 3), np.uint8)
    gradient = cv2.max(
        cv2.dilate(intensity, kernel) - intensity, intensity - cv2.erode(intensity, kernel)
    )
    mser = cv2.MSER.create(_DELTA, min_area=10, max_area=MAX_AREA, min_diversity=0)
    regions = []
    for channel in (*cv2.split(pixels), intensity, gradient):
        # OpenCV searches a channel and its inverse, unless told to make one pass.
        mser.setPass2Only(channel is gradient)
        # It also ignores the outermost pixels.
        framed = cv2.copyMakeBorder(channel, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        regions.append(from_corner_and_size(mser.detectRegions(framed)[1]) - 1)
    return _deduplicate_boxes(np.vstack(regions))


def compute_projection_entropy(grey: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return the entropy in bits of each box's column heights. A table cell's is 0."""
    steps = (np.arange(_ENTROPY_SAMPLES) + 0.5) / _ENTROPY_SAMPLES
    x, y = (boxes[:, :2, None] + get_sizes(boxes)[..., None] * steps).astype(int).transpose(1, 0, 2)
    heights = binarise_patches(grey[y[:, :, None], x[:, None, :]]).sum(1, np.uint8)
    return -np.log2((heights[:, :, None] == heights[:, None, :]).mean(2)).mean(1)


def _split_at(grey: np.ndarray, box: np.ndarray) -> np.ndarray:
    left, top, right, bottom = (box + np.array([-1, -1, 1, 1]) * _ROW_MARGIN).clip(0).astype(int)
    return split_row(grey[top:bottom, left:right]) + np.array([left, top, left, top])


def _deduplicate_boxes(boxes: np.ndarray) -> np.ndarray:
    # Much faster than comparing rows. Tiles keep coordinates below 2**15.
    keys = boxes.astype(np.int64) @ (1 << np.arange(0, 60, 15))
    return boxes[np.unique(keys, return_index=True)[1]]
