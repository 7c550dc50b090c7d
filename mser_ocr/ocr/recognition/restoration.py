"""Undoes two distortions of a line: horizontal stretching, and a red seal."""

import cv2
import numpy as np

from mser_ocr.models.reader_net import HEIGHT
from mser_ocr.ocr.recognition.crops import Crop, round_to_frames
from mser_ocr.ocr.recognition.result import RecognitionResult

# A character below this is uncertain, and a restored line must average it.
_MIN_CONFIDENCE = 0.85
_CONFIDENCE_MARGIN = 0.03
_MIN_WIDTH = 3 * HEIGHT
# The ratio of horizontal to vertical gradient is about 1 in text, and falls as it is stretched.
_MAX_STRETCHED_RATIO = 0.7
# In image pixels. Smaller print has a low ratio because of blur.
_MIN_STRETCHED_HEIGHT = 16
# Above this pitch, in columns, half of a character can be read as a confident extra one.
_MAX_PITCH = 1.3 * HEIGHT
_SQUEEZE_FACTORS = (0.54, 0.38)
# A seal over dark text: both inks cover at least this fraction of a light crop.
_MIN_INK_FRACTION = 0.02


def restore_crops(result: RecognitionResult) -> list[Crop]:
    """Return corrected copies of the crop, if its result and its pixels suggest a distortion."""
    crop = result.crop
    if crop.width < _MIN_WIDTH or len(crop.pieces) > 1:
        return []
    is_uncertain = min(result.probabilities[:, 0].tolist(), default=0) < _MIN_CONFIDENCE
    if is_uncertain and _has_seal(crop.pixels):
        # Red ink is nearly white in the red channel.
        return [Crop(crop.pieces, crop.pixels[..., [0, 0, 0]].copy())]
    is_suspect = is_uncertain or crop.width > _MAX_PITCH * len(result.columns)
    if is_suspect and crop.pieces[0].height >= _MIN_STRETCHED_HEIGHT and _is_stretched(crop.pixels):
        sizes = [(round_to_frames(crop.width * factor), HEIGHT) for factor in _SQUEEZE_FACTORS]
        resized = (cv2.resize(crop.pixels, size, interpolation=cv2.INTER_AREA) for size in sizes)
        return [Crop(crop.pieces, pixels) for pixels in resized]
    return []


def select_restored_result(
    first: RecognitionResult, restored: list[RecognitionResult]
) -> RecognitionResult:
    """Return the most confident of `restored` that is better than `first`, or else `first`."""
    better = (result for result in restored if _is_better(result, first))
    return max(better, key=lambda result: result.confidence, default=first)


def _is_better(restored: RecognitionResult, first: RecognitionResult) -> bool:
    if restored.confidence < max(_MIN_CONFIDENCE, first.confidence - _CONFIDENCE_MARGIN):
        return False
    # A stretched character is read as several, so a squeezed crop has fewer.
    if restored.crop.width < first.crop.width:
        return len(restored.chinese_probabilities) > 1
    # Removing red ink must not remove red characters of the line itself.
    return _sum_evidence(restored) > _sum_evidence(first)


def _sum_evidence(result: RecognitionResult) -> float:
    return float((result.probabilities[:, 0] - 0.5).sum())


def _is_stretched(pixels: np.ndarray) -> bool:
    horizontal = cv2.norm(pixels[:, 1:], pixels[:, :-1], cv2.NORM_L1)
    return horizontal < _MAX_STRETCHED_RATIO * cv2.norm(pixels[1:], pixels[:-1], cv2.NORM_L1)


def _has_seal(pixels: np.ndarray) -> bool:
    red, dark, light = (
        cv2.mean(cv2.inRange(pixels, np.array(lower), np.array(upper)))[0] / 255
        for lower, upper in (
            ((170, 0, 0), (255, 125, 125)),
            ((0, 0, 0), (115, 160, 160)),
            ((170, 150, 150), (255, 255, 255)),
        )
    )
    return min(red, dark) > _MIN_INK_FRACTION and light > 0.3
