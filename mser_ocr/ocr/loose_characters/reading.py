"""Reads a chain of cells as one line, with every cell rotated upright."""

from dataclasses import replace

import numpy as np

from mser_ocr.models.bigrams import Bigrams
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.loose_characters.cells import ANGLE, snap_angles
from mser_ocr.ocr.loose_characters.chaining import compute_tangents
from mser_ocr.ocr.loose_characters.validation import is_digit_array
from mser_ocr.ocr.recognition.crops import Crop
from mser_ocr.ocr.recognition.language import rescore_with_bigrams
from mser_ocr.ocr.recognition.result import RecognitionResult
from mser_ocr.ocr.recognition.strips import StripReader

# The size of a cell's crop, in cell sides.
_CROP_WIDTH, _CROP_HEIGHT = 1.1, 1.12
# A chain with a character below the first and a mean above the second is read a second time.
_MIN_CLEAR_CONFIDENCE, _MIN_RETRY_CONFIDENCE = 0.8, 0.6
_RETRY_SCALE = 0.88
# The reader tolerates a character that is rotated by this much.
_MAX_ANGLE_ERROR = np.radians(25)
# The filter finds no punctuation, so a horizontal bar in a cell is the character 一.
_BARS = [*map(ord, "-_—–―ー─")]


class ChainReader:
    def __init__(self, reader: StripReader, bigrams: Bigrams) -> None:
        self._reader, self._bigrams = reader, bigrams

    def read_chain(self, pixels: np.ndarray, chain: np.ndarray) -> RecognitionResult:
        """Return one row per cell. Its probabilities are 0 where the reader saw nothing.

        A cell's angle is known only modulo a quarter turn, so the characters are read both as
        nearly upright and as following the chain, where those differ.
        """
        following = _align_with_path(chain)
        is_ambiguous = abs(following[:, ANGLE] - chain[:, ANGLE]).max() > _MAX_ANGLE_ERROR
        variants = [chain, following] if is_ambiguous else [chain]
        results = self._read_variants(pixels, variants)
        cells, result = max(
            zip(variants, results, strict=True), key=lambda pair: pair[1].confidence
        )
        if (
            result.probabilities[:, 0].min() < _MIN_CLEAR_CONFIDENCE
            and result.confidence > _MIN_RETRY_CONFIDENCE
        ):
            (retry,) = self._read_variants(pixels, [cells * (1, 1, _RETRY_SCALE, 1)])
            is_better = retry.probabilities[:, :1] > result.probabilities[:, :1]
            result.candidates = np.where(is_better, retry.candidates, result.candidates)
            result.probabilities = np.where(is_better, retry.probabilities, result.probabilities)
        return rescore_with_bigrams([result], self._bigrams)[0]

    def _read_variants(
        self, pixels: np.ndarray, variants: list[np.ndarray]
    ) -> list[RecognitionResult]:
        crops = [Crop.from_image(pixels, [*map(_to_line_box, cells)]) for cells in variants]
        return [*map(_select_cell_characters, self._reader.read([crops])[0])]


def _align_with_path(chain: np.ndarray) -> np.ndarray:
    """Return the cells rotated by quarter turns so that they follow the chain's direction."""
    cells, tangents = chain.copy(), compute_tangents(chain)
    cells[:, ANGLE] = snap_angles(chain[:, ANGLE], tangents)
    # Diagonal strokes, as in 本, can mislead the network by 45°. On an arc, the others correct it.
    is_outlier = abs(cells[:, ANGLE] - tangents) > _MAX_ANGLE_ERROR
    if is_outlier.sum() == 1:
        cells[is_outlier, ANGLE] = tangents[is_outlier]
    return cells


def _to_line_box(cell: np.ndarray) -> LineBox:
    x, y, side, angle = cell.tolist()
    return LineBox(x, y, _CROP_WIDTH * side, _CROP_HEIGHT * side, angle)


def _select_cell_characters(result: RecognitionResult) -> RecognitionResult:
    """Keep the character nearest each cell's centre, and so drop frames and neighbours' strokes."""
    cell_count = len(result.crop.pieces)
    pitch = result.crop.width / cell_count
    centres = (np.arange(cell_count) + 0.5) * pitch
    # The appended row stands for "no character", and is nearest where no other is close.
    distances = np.abs(centres[:, None] - result.columns)
    nearest = np.column_stack([distances, np.full(cell_count, pitch / 4)]).argmin(1)
    candidates = np.pad(result.candidates, ((0, 1), (0, 0)), constant_values=ord("?"))[nearest]
    probabilities = np.pad(result.probabilities, ((0, 1), (0, 0)), constant_values=1e-6)[nearest]
    is_bar = np.isin(candidates, [*_BARS, ord("一")])
    # Before a digit, a bar is a minus sign or a range's dash.
    codes = np.where(np.append(is_digit_array(candidates[1:, 0]), False), ord("-"), ord("一"))
    rows = np.flatnonzero(is_bar[:, 0])
    totals = (probabilities * is_bar).sum(1)
    probabilities[rows] *= ~is_bar[rows]
    candidates[rows, 0], probabilities[rows, 0] = codes[rows], totals[rows]
    return replace(
        result,
        columns=centres,
        candidates=candidates,
        probabilities=probabilities,
        space_before=np.zeros(cell_count, bool),
    )
