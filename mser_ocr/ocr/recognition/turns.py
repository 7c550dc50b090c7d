"""Lines whose glyphs are not upright: vertical lines and upside-down ones."""

import numpy as np

from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.recognition.crops import MARGIN
from mser_ocr.ocr.recognition.result import RecognitionResult

_MIN_TURN_PROBABILITY = 0.15
_TURN_WEIGHT = 0.4
# Between the characters of a vertical line, in line widths.
_MIN_PITCH = 0.45


def list_upright_regions(box: LineBox, result: RecognitionResult) -> list[list[LineBox]]:
    """Return the pieces of an upright crop for each likely rotation of the glyphs in `result`."""
    return [
        [box.rotate_quarters(2).add_margin(*MARGIN)]
        if turns == 2
        else _split_vertical_line(box, result, turns)
        for turns in _list_likely_turns(result)
    ]


def select_best_turn(
    box: LineBox, first: RecognitionResult, upright: list[RecognitionResult]
) -> tuple[LineBox, RecognitionResult]:
    """`upright` holds the results for `list_upright_regions`. The box follows the text's order."""
    options = {0: first, **dict(zip(_list_likely_turns(first), upright, strict=True))}
    best = max(options, key=lambda t: options[t].confidence + _TURN_WEIGHT * first.turns[t])
    return box.rotate_quarters(2) if best >= 2 else box, options[best]


def _list_likely_turns(result: RecognitionResult) -> list[int]:
    likely = [turns for turns in (1, 2, 3) if result.turns[turns] > _MIN_TURN_PROBABILITY]
    return likely if len(result.columns) else []


def _split_vertical_line(box: LineBox, result: RecognitionResult, turns: int) -> list[LineBox]:
    """Return a cell around each character, from the top of the line down."""
    along = (result.columns / result.crop.width - 0.5) * result.crop.pieces[0].length
    # When rotated, a character such as 三 can be marked once for each of its strokes.
    firsts = np.flatnonzero(np.diff(along, prepend=-np.inf) > _MIN_PITCH * box.height)
    along = np.add.reduceat(along, firsts) / np.diff(firsts, append=len(along))
    pitch = float(np.median(np.diff(along))) if len(along) > 1 else box.length
    size = min(1.12 * pitch, max(1.15 * box.height, box.length - np.ptp(along)))
    size = max(size, 0.5 * box.height)
    centres = box.to_image(np.column_stack([along, np.zeros_like(along)]))
    cells = [LineBox(x, y, size, box.height, box.angle).rotate_quarters(-turns) for x, y in centres]
    return cells if turns == 1 else cells[::-1]
