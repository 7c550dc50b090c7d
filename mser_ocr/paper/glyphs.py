"""The classifiers' input: 28×28 grey glyphs, light on dark."""

import cv2
import numpy as np

from mser_ocr.ocr.boxes import get_sizes

SIDE = 28
# In box sides. Without background around it, 一 or l would be a uniform block.
_MARGIN = 0.1
_INTERVALS = 8
_BORDER = np.pad(np.zeros((SIDE - 2, SIDE - 2), bool), 1, constant_values=True)


def cut_glyphs(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Crop `boxes` from a grey or RGB image, and stretch each glyph's contrast."""
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    margins = np.maximum(1, _MARGIN * get_sizes(boxes).max(1, keepdims=True))
    top_left = (boxes[:, :2] - margins).round().clip(0, np.subtract(grey.shape[::-1], 1))
    bottom_right = np.maximum((boxes[:, 2:] + margins).round(), top_left + 1)
    glyphs = np.empty((len(boxes), SIDE, SIDE), np.uint8)
    for glyph, (x0, y0, x1, y1) in zip(
        glyphs, np.hstack([top_left, bottom_right]).astype(int).tolist(), strict=True
    ):
        shrinking = max(x1 - x0, y1 - y0) > SIDE
        method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
        cv2.resize(grey[y0:y1, x0:x1], (SIDE, SIDE), glyph, interpolation=method)
        cv2.normalize(glyph, glyph, 0, 255, cv2.NORM_MINMAX)
    return normalise_polarity(glyphs)


def normalise_polarity(glyphs: np.ndarray) -> np.ndarray:
    """Invert glyphs whose border is mostly above the midpoint of the two histogram peaks."""
    count, width = len(glyphs), 256 // _INTERVALS
    keyed = glyphs.reshape(count, SIDE * SIDE) + 256 * np.arange(count)[:, None]
    histograms = np.bincount(keyed.ravel(), minlength=256 * count).reshape(count, _INTERVALS, width)
    peaks = histograms.argmax(2) + width * np.arange(_INTERVALS)
    highest = histograms.max(2).argsort(1, kind="stable")[:, -2:]
    threshold = np.take_along_axis(peaks, highest, 1).mean(1, keepdims=True)
    has_dark_background = (glyphs[:, _BORDER] < threshold).mean(1) > 0.5
    return np.where(has_dark_background[:, None, None], glyphs, 255 - glyphs)


def compute_hog(glyphs: np.ndarray) -> np.ndarray:
    """Return the paper's 324 HOG values for each glyph, as a unit vector."""
    from skimage import feature  # optional: the `paper` extra, which the preset does not need

    features = [feature.hog(glyph, 9, (7, 7), (2, 2)) for glyph in glyphs]
    # Each of the nine blocks has length one.
    return np.array(features, np.float32).reshape(-1, 324) / 3
