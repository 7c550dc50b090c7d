"""Filters recognised lines and converts them to the record's lines."""

import numpy as np

from mser_ocr.models.bigrams import is_han_array
from mser_ocr.ocr.recognition.recogniser import RecognisedLine
from mser_ocr.page import UNREADABLE, Alternative, Char, Line

_MIN_CHARACTER_CONFIDENCE = 0.45
_MIN_LINE_CONFIDENCE = 0.5
# Rows of dots and stripes are read as low-confidence digits and letters.
_MIN_LATIN_CONFIDENCE = 0.6
_MIN_LONE_CONFIDENCE = 0.8
_HIGH_CONFIDENCE = 0.9
_MIN_ALTERNATIVE_CONFIDENCE = 0.02


def filter_lines(lines: list[RecognisedLine]) -> list[RecognisedLine]:
    """Drop patterns that were read as text, and duplicates between detection scales."""
    kept = [line for line in lines if _is_text(line)]
    finest = min((line.detection.maps.scale for line in lines), default=0)
    duplicates = set()
    for large in (line for line in kept if line.detection.maps.scale > finest):
        inside = [
            line
            for line in kept
            if line.detection.maps.scale < large.detection.maps.scale
            and line.box.height > large.box.height / 5
            and line.box.compute_intersection(large.box) > 0.6 * line.box.area
        ]
        # The parts of a huge character can be read as characters, but not as words.
        fragments = all(
            (line.result.probabilities[:, 0] > _HIGH_CONFIDENCE).sum() < 3 for line in inside
        )
        is_confident = large.result.confidence > _HIGH_CONFIDENCE
        keep_large = (is_confident and fragments) or _sum_evidence([large]) > _sum_evidence(inside)
        duplicates |= {id(line) for line in (inside if keep_large else [large])}
    return [line for line in kept if id(line) not in duplicates]


def _sum_evidence(lines: list[RecognisedLine]) -> float:
    return sum(float((line.result.probabilities[:, 0] ** 2).sum()) for line in lines)


def _is_text(line: RecognisedLine) -> bool:
    result = line.result
    if not any(chr(code).isalnum() for code in result.candidates[:, 0]):
        return False
    if len(result.columns) == 1:
        return result.confidence >= _MIN_LONE_CONFIDENCE
    chinese = len(result.chinese_probabilities) > 0
    return result.confidence >= (_MIN_LINE_CONFIDENCE if chinese else _MIN_LATIN_CONFIDENCE)


def to_line(line: RecognisedLine, boxes: np.ndarray, frame: int, size: tuple[int, int]) -> Line:
    """`boxes` holds each character's box in an image whose width and height are `size`."""
    result = line.result
    boxes = boxes.round().clip(0, size * 2).astype(int)
    boxes[:, :2] = np.minimum(boxes[:, :2], np.subtract(size, 1))
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 1)
    rows = (
        result.candidates.tolist(),
        result.probabilities.astype(float).round(3).tolist(),
        boxes.tolist(),
    )
    chars = [_to_char(*row) for row in zip(*rows, strict=True)]
    spaces = result.space_before
    if is_han_array(result.candidates[:, 0]).all() and len(chars) > 1:
        gaps = np.diff(result.columns)
        spaces = spaces & (gaps.max() > 1.2 * gaps.min())  # even gaps are letter spacing
    text = "".join(
        " " * space + char.text for space, char in zip(spaces.tolist(), chars, strict=True)
    )
    quad = line.box.get_corners().round().clip(0, size).astype(int).ravel().tolist()
    return Line(text, round(result.confidence, 3), quad, frame, chars)


def _to_char(codes: list[int], probabilities: list[float], box: list[int]) -> Char:
    if probabilities[0] >= _HIGH_CONFIDENCE:
        return Char(chr(codes[0]), probabilities[0], box)
    pairs = zip(codes, probabilities, strict=True)
    alternatives = [
        Alternative(chr(code), probability)
        for code, probability in pairs
        if probability >= _MIN_ALTERNATIVE_CONFIDENCE
    ]
    # Such a candidate is usually wrong, and in the text it would form words that are not printed.
    if probabilities[0] < _MIN_CHARACTER_CONFIDENCE:
        return Char(UNREADABLE, probabilities[0], box, alternatives)
    return Char(chr(codes[0]), probabilities[0], box, alternatives[1:])
