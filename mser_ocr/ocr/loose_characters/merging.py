"""Decides whether a chain improves on the line reader's output, and makes it a `Line`."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mser_ocr.models.bigrams import Bigrams, is_han_array
from mser_ocr.ocr.boxes import compute_hull, compute_intersections, from_centres, round_to_pixels
from mser_ocr.ocr.detection.detector import Detection
from mser_ocr.ocr.detection.text_maps import TextMaps
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.lines import to_line
from mser_ocr.ocr.loose_characters.cells import ANGLE, CENTRE, SIDE, to_complex
from mser_ocr.ocr.loose_characters.chaining import MIN_CHAIN_LENGTH, compute_direction
from mser_ocr.ocr.loose_characters.fragments import (
    UNCOVERED,
    assign_characters,
    has_uncovered_text,
    is_ordinary,
    is_solid,
)
from mser_ocr.ocr.loose_characters.validation import is_digit_array
from mser_ocr.ocr.quads import to_upright_boxes
from mser_ocr.ocr.recognition.recogniser import RecognisedLine
from mser_ocr.ocr.recognition.result import RecognitionResult
from mser_ocr.page import Line
from mser_ocr.text import is_han

# Ratios of cell sides: across the join of two lines, and within one line.
_MAX_JOIN_RATIO, _MAX_UNIFORM_RATIO = 1.15, 1.5
# The line reader takes parts of frames and of neighbours for a few Chinese characters.
_MAX_LOST_COUNT = 2
_INK_SHARE = 0.92


def _iter_overlapping_lines(
    lines: list[Line], chain: np.ndarray
) -> Iterator[tuple[Line, np.ndarray]]:
    """Yield each line that has a character in the chain, with its characters' cell indices."""
    hull = compute_hull(_compute_boxes(chain))[None]
    boxes = to_upright_boxes([line.quad for line in lines])
    for index in np.flatnonzero(compute_intersections(boxes, hull)).tolist():
        cell_indices = assign_characters(lines[index], chain)
        if (cell_indices != UNCOVERED).any():
            yield lines[index], cell_indices


def split_at_clean_lines(chain: np.ndarray, lines: list[Line]) -> list[np.ndarray]:
    """Return the parts of `chain` that may add to the clean lines.

    A chain must take a clean line whole, in order and with a cell for each character. Otherwise it
    has strayed into ordinary text, whose cells are removed. It is also cut between two ordinary
    lines, or an ordinary line and a clean one of another size: those are separate phrases.
    """
    is_kept, in_ordinary = np.ones(len(chain), bool), np.zeros(len(chain), bool)
    line_ids = np.zeros(len(chain), int)
    clean_ranges = []
    for line_id, (line, cell_indices) in enumerate(_iter_overlapping_lines(lines, chain), 1):
        if is_solid(line):
            covered = cell_indices[cell_indices != UNCOVERED]
            text_indices = cell_indices[[char.text.isalnum() for char in line.chars]]
            if (text_indices == UNCOVERED).any() or (np.diff(text_indices) <= 0).any():
                is_kept[covered] = False
            # The line reader can take characters of different sizes for one clean line.
            sides = chain[covered, SIDE]
            if sides.max() < _MAX_UNIFORM_RATIO * sides.min():
                line_ids[covered], in_ordinary[covered] = line_id, is_ordinary(line)
            clean_ranges.append(set(covered.tolist()))
    joins_lines = (line_ids[:-1] * line_ids[1:] > 0) & (np.diff(line_ids) != 0)
    changes_size = abs(np.diff(np.log(chain[:, SIDE]))) > np.log(_MAX_JOIN_RATIO)
    evidence = in_ordinary[:-1].astype(int) + in_ordinary[1:] + changes_size
    is_border = (joins_lines & (evidence >= 2)) | ~is_kept[:-1] | ~is_kept[1:]
    return [
        chain[part]
        for part in np.split(np.arange(len(chain)), np.flatnonzero(is_border) + 1)
        if len(part) >= MIN_CHAIN_LENGTH
        and not any(covered.issuperset(part.tolist()) for covered in clean_ranges)
    ]


def _compute_boxes(chain: np.ndarray) -> np.ndarray:
    """Return the upright box around each cell's ink."""
    angles = chain[:, ANGLE, None]
    extents = _INK_SHARE * chain[:, SIDE, None] * (abs(np.cos(angles)) + abs(np.sin(angles)))
    return from_centres(chain[:, CENTRE], extents)


def build_line(
    chain: np.ndarray,
    result: RecognitionResult,
    maps: TextMaps,
    frame_index: int,
    size: tuple[int, int],
) -> Line:
    """The line's quad encloses all cells and runs from the first cell towards the last."""
    direction = compute_direction(chain)
    points = to_complex(chain) * np.exp(-1j * direction)
    cells = from_centres(np.column_stack([points.real, points.imag]), chain[:, SIDE, None])
    x0, y0, x1, y1 = compute_hull(cells).tolist()
    centre = complex(x0 + x1, y0 + y1) / 2 * complex(np.exp(1j * direction))
    box = LineBox(centre.real, centre.imag, x1 - x0, y1 - y0, direction)
    recognised = RecognisedLine(Detection(box, maps), box, result)
    return to_line(recognised, round_to_pixels(_compute_boxes(chain)), frame_index, size)


def replace_fragments(
    lines: list[Line], line: Line, chain: np.ndarray, bigrams: Bigrams
) -> list[Line]:
    """Return `lines` with `line` in place of its fragments, or unchanged if it is no better."""
    overlapping = list(_iter_overlapping_lines(lines, chain))
    if any(line.text in other.text.replace(" ", "") for other, _ in overlapping):
        return lines
    fragments = [pair for pair in overlapping if not has_uncovered_text(*pair)]
    replaced = [other for other, _ in fragments]
    lost = _find_lost_characters(line, replaced)
    ordinary = [other for other in replaced if is_ordinary(other)]
    if (
        len(lost) > _MAX_LOST_COUNT
        or any(map(str.isdigit, lost))
        or _find_lost_characters(line, ordinary)
    ):
        return lines
    covered = {index for _, indices in fragments for index in indices.tolist()} - {UNCOVERED}
    is_likely = _check_new_pairs(line, replaced, bigrams)
    # What is added at an end of an ordinary line must continue its words.
    if ordinary and not covered.issuperset((0, len(chain) - 1)) and not is_likely.all():
        return lines
    # An ordinary line and one neighbour are separate phrases unless their join is part of a word.
    is_join = len(replaced) <= 2 and len(covered) == len(chain)
    if is_join and ordinary and not is_likely.any():
        return lines
    return [other for other in lines if other not in replaced] + [line]


def _find_lost_characters(line: Line, fragments: list[Line]) -> set[str]:
    """Return the fragments' confident Chinese characters and digits that `line` lacks."""
    texts = {char.text for other in fragments for char in other.chars if not char.alternatives}
    return {text for text in texts - set(line.text) if is_han(text) or text.isdigit()}


def _check_new_pairs(line: Line, fragments: list[Line], bigrams: Bigrams) -> np.ndarray:
    """For each adjacent pair of `line` that no fragment has: is it likelier than chance?"""
    known_pairs = {pair for fragment in fragments for pair in pairwise(fragment.text)}
    new_pairs = [[*map(ord, pair)] for pair in pairwise(line.text) if pair not in known_pairs]
    first, second = np.array(new_pairs, int).reshape(-1, 2).T
    # The bigrams have no digits. One that ends the line is accepted, as in 第1.
    is_ordinal = is_han_array(first) & (second == ord(line.text[-1])) & is_digit_array(second)
    return is_ordinal | (bigrams.get_lifts(first, second) > 0)
