"""The strict filter on what the reader made of a chain."""

import numpy as np

from mser_ocr.models.bigrams import Bigrams, is_han_array
from mser_ocr.ocr.loose_characters.chaining import MIN_CHAIN_LENGTH
from mser_ocr.ocr.recognition.result import RecognitionResult

# Between these confidences, a character counts only in a likely pair with a certain neighbour.
_MIN_CONFIDENCE, _CERTAIN_CONFIDENCE = 0.8, 0.95
_MIN_SUPPORT_LIFT = 0.5
_MIN_HAN_SHARE = 0.7


def is_digit_array(code_points: np.ndarray) -> np.ndarray:
    return (code_points >= ord("0")) & (code_points <= ord("9"))


def select_text_cells(result: RecognitionResult, bigrams: Bigrams) -> np.ndarray:
    """Return a mask without the invalid cells at the ends. It is all false for a rejected chain.

    A valid cell is a Chinese character or a lone digit. One cell between valid ones may be
    uncertain, since a sticker can cover it, but none may be clearly a letter or a symbol.
    """
    codes, confidences = result.candidates[:, 0], result.probabilities[:, 0]
    is_certain = confidences >= _CERTAIN_CONFIDENCE
    is_likely_pair = bigrams.get_lifts(codes[:-1], codes[1:]) > _MIN_SUPPORT_LIFT
    supports = np.pad(is_likely_pair & (is_certain[:-1] | is_certain[1:]), 1)
    is_supported = (supports[:-1] | supports[1:]) & (confidences >= _MIN_CONFIDENCE)
    is_han = is_han_array(codes)
    is_text = is_han | is_digit_array(codes)
    # Any rule or edge is read as 一 with confidence, so that character always needs support.
    is_valid = is_text & (is_supported | (is_certain & (codes != ord("一"))))
    is_kept = np.maximum.accumulate(is_valid) & np.maximum.accumulate(is_valid[::-1])[::-1]
    is_accepted = (
        (is_valid & is_han).sum() >= max(MIN_CHAIN_LENGTH, _MIN_HAN_SHARE * is_kept.sum())
        and (is_kept & ~is_valid).sum() <= 1
        and (is_valid & ~is_han).sum() <= 1
        and (is_text | (confidences < _MIN_CONFIDENCE))[is_kept].all()
    )
    return is_kept & is_accepted
