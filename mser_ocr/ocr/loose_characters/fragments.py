"""What the line reader's output says about loose text, and how its lines relate to a chain."""

import math
import re

import numpy as np

from mser_ocr.ocr.boxes import get_centres
from mser_ocr.ocr.loose_characters.cells import SIDE, compute_distances
from mser_ocr.page import Line

_MIN_CLEAN_CONFIDENCE = 0.8
# In line heights, between the centres of neighbouring letters or Chinese characters.
_MAX_CLEAN_PITCH = 1.45
# In cell sides. It reaches a frame around the cell, which the line reader takes for punctuation.
_COVER_RADIUS = 0.85
# For a line under half the cell's height, such as a caption beside a large character.
_INNER_RADIUS = 0.45
UNCOVERED = -1
# A symbol or a lone small letter between two characters. Separators of lists are ordinary, and so
# is punctuation next to a digit or a Latin letter.
_INNER_SYMBOL = re.compile(r"(?<=[^0-9A-Za-z])(?![/!&+·])[\W_a-z](?=[^0-9A-Za-z])")
_MAX_LEVEL_ANGLE = math.radians(4)


def measure_line(line: Line) -> tuple[float, float, float]:
    """Return the length, height and angle of the line's quad."""
    x0, y0, x1, y1, _, _, x3, y3 = line.quad
    return math.hypot(x1 - x0, y1 - y0), math.hypot(x3 - x0, y3 - y0), math.atan2(y1 - y0, x1 - x0)


def is_spaced(line: Line) -> bool:
    """Whether other characters would fit between the line's, as in one row of a zigzag."""
    length, height, _ = measure_line(line)
    gap_count = min(len(line.chars) - 1, 1 + sum(char.text.isalnum() for char in line.chars[1:-1]))
    return gap_count > 0 and length - height > _MAX_CLEAN_PITCH * height * gap_count


def is_misread(line: Line) -> bool:
    """Whether the line has low-confidence characters, or symbols between most of its characters."""
    count = len(line.chars)
    low_count = sum(char.confidence < _MIN_CLEAN_CONFIDENCE for char in line.chars)
    symbol_count = len(_INNER_SYMBOL.findall(line.text.replace(" ", "")))
    return 5 * low_count >= count or 4 * symbol_count >= count


def is_solid(line: Line) -> bool:
    """Whether the line has several characters, closely set and read cleanly."""
    return len(line.chars) > 1 and not is_misread(line) and not is_spaced(line)


def is_level(angle: float) -> bool:
    """Whether `angle` is horizontal or vertical."""
    return abs(math.sin(2 * angle)) < 2 * _MAX_LEVEL_ANGLE


def is_vertical(angle: float) -> bool:
    return abs(math.cos(angle)) < 3 * _MAX_LEVEL_ANGLE


def is_ordinary(line: Line) -> bool:
    """Whether the line is solid and level."""
    return is_level(measure_line(line)[2]) and is_solid(line)


def assign_characters(line: Line, chain: np.ndarray) -> np.ndarray:
    """Return the index of the cell that covers each character of `line`, or `UNCOVERED`."""
    centres = get_centres(np.array([char.box for char in line.chars]))
    distances = compute_distances(centres, chain) / chain[:, SIDE]
    is_comparable = 2 * measure_line(line)[1] > chain[:, SIDE]
    distances[distances > np.where(is_comparable, _COVER_RADIUS, _INNER_RADIUS)] = np.inf
    return np.where(np.isfinite(distances.min(1)), distances.argmin(1), UNCOVERED)


def has_uncovered_text(line: Line, cell_indices: np.ndarray) -> bool:
    """Whether removing `line` would lose a confident character that no cell covers."""
    return any(
        index == UNCOVERED and char.text.isalnum() and char.confidence >= _MIN_CLEAN_CONFIDENCE
        for char, index in zip(line.chars, cell_indices.tolist(), strict=True)
    )
