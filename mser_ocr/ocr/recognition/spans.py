"""Selects the low-confidence part of a line for a second pass, and merges that pass's results."""

from dataclasses import dataclass, replace

import numpy as np

from mser_ocr.models.reader_net import HEIGHT
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.recognition.result import RecognitionResult
from mser_ocr.ocr.recognition.votes import pool_results

# A Chinese line is read again around its characters below this, unless it is illegible as a whole.
_MIN_CHARACTER_CONFIDENCE, _MIN_LINE_CONFIDENCE = 0.75, 0.3
# The second pass replaces this many neighbours too, and sees this many line heights beyond them.
_NEIGHBOUR_COUNT, _CONTEXT_HEIGHTS = 1, 1.3


@dataclass
class UncertainSpan:
    """`result` is the first pass. Both ranges are in the columns of its crop."""

    result: RecognitionResult
    replaced: tuple[float, float]
    visible: tuple[float, float]

    def get_pieces(self, height_scale: float) -> list[LineBox]:
        """Return the image regions of the visible range."""
        crop, (start, end) = self.result.crop, self.visible
        pieces = crop.pieces
        if len(pieces) == 1:
            box, scale = pieces[0], pieces[0].length / crop.width
            x, y = box.to_image(np.array([(start + end - crop.width) / 2 * scale, 0])).tolist()
            pieces = [replace(box, x=x, y=y, length=(end - start) * scale)]
        return [replace(piece, height=piece.height * height_scale) for piece in pieces]

    def merge_results(self, results: list[RecognitionResult], weight: float) -> RecognitionResult:
        """Pool `results` for `get_pieces` into the first pass, which has weight 1."""
        first, (start, end) = self.result, self.visible
        aligned = [first] + [
            replace(result, columns=start + result.columns * (end - start) / result.crop.width)
            for result in results
        ]
        left, right = self.replaced
        inside = [r.select_characters((r.columns >= left) & (r.columns < right)) for r in aligned]
        parts = (
            first.select_characters(first.columns < left),
            pool_results(inside, [1] + [weight] * len(results)),
            first.select_characters(first.columns >= right),
        )
        space_before = np.concatenate([part.space_before for part in parts])
        space_before[0] = False
        return replace(
            first,
            columns=np.concatenate([part.columns for part in parts]),
            candidates=np.concatenate([part.candidates for part in parts]),
            probabilities=np.concatenate([part.probabilities for part in parts]),
            space_before=space_before,
        )


def find_uncertain_span(
    result: RecognitionResult, rescored: RecognitionResult
) -> UncertainSpan | None:
    """`rescored` is `result` after the language model, which already resolves many characters."""
    uncertain = np.flatnonzero(rescored.probabilities[:, 0] <= _MIN_CHARACTER_CONFIDENCE)
    if not len(uncertain) or rescored.confidence < _MIN_LINE_CONFIDENCE:
        return None
    chinese = rescored.chinese_probabilities
    if len(chinese) < 2 or chinese.min() > _MIN_CHARACTER_CONFIDENCE:
        return None
    crop = result.crop
    if len(crop.pieces) > 1:
        return UncertainSpan(result, (0, crop.width), (0, crop.width))
    boundaries = [0, *((result.columns[1:] + result.columns[:-1]) / 2).tolist(), crop.width]
    left = boundaries[max(0, uncertain[0] - _NEIGHBOUR_COUNT)]
    right = boundaries[min(len(result.columns), uncertain[-1] + 1 + _NEIGHBOUR_COUNT)]
    context = _CONTEXT_HEIGHTS * HEIGHT
    visible = max(0, left - context), min(crop.width, right + context)
    return UncertainSpan(result, (left, right), visible)
