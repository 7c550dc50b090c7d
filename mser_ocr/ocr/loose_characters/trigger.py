"""Selects the few regions of an image in which to search for loose characters.

A region is searched if a short Chinese line in it was read badly, if the line network's map has
text that no line covers, or if one fragment ends where another begins.
"""

import math
import re
import statistics
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mser_ocr.models import line_net as net
from mser_ocr.ocr.box_groups import group_linked_boxes
from mser_ocr.ocr.boxes import compute_hull, find_overlaps, get_areas
from mser_ocr.ocr.detection.text_maps import TextMaps
from mser_ocr.ocr.loose_characters.fragments import (
    is_level,
    is_misread,
    is_spaced,
    is_vertical,
    measure_line,
)
from mser_ocr.page import UNREADABLE, Line
from mser_ocr.text import is_han

# In image pixels. Smaller characters are too blurred to be read one at a time.
_MIN_SIDE = 22
# The longest fragment, in characters, if it is clean and if it is misread. A rotated Chinese
# character can be misread as a few letters.
_MAX_CHINESE_COUNTS, _MAX_LATIN_COUNTS = (6, 9), (1, 5)
_LATIN = re.compile("[0-9A-Za-z]")
_MIN_BEND = math.radians(10)
_MAX_SIMILAR_RATIO = 1.5
# Between two fragments' boxes, in character sides.
_MAX_END_GAP, _MAX_END_OVERLAP = 0.8, 1.1
_MAX_ROW_GAP, _MIN_ROW_OVERLAP = 0.3, 0.3
# Horizontal and vertical, in character sides. They take in characters that the map missed.
_LEVEL_MARGINS, _CURVED_MARGINS = (1.2, 0.5), (1.2, 1.2)
_MAX_SIDE_GROWTH = 1.8
# These bound the time per image. Areas are in squared character sides.
_MIN_REGION_AREA, _MAX_REGION_AREA = 2, 130
_MIN_REGION_LIMIT, _PIXELS_PER_EXTRA_REGION = 3, 500_000
# Of an uncovered blob of the map: its area in characters, and its mean logit.
_MIN_BLOB_AREA, _MIN_BLOB_LOGIT = 0.4, 0.8
_MIN_LONE_BLOB_AREA, _MIN_LONE_BLOB_LOGIT = 2, 2.2
_BLOB_KERNEL = np.ones((3, 3), np.uint8)
_SIDE_PER_LINE_HEIGHT = 0.85


@dataclass
class SearchRegion:
    """`box` is integer x0, y0, x1, y1 in the image."""

    box: np.ndarray
    character_side: float
    max_side: float


@dataclass
class _Fragment:
    """A short line or a blob of the map. `is_suspect` triggers a search even with no neighbour.

    `is_solid` is true for a clean line of several characters. A blob has no `angle`.
    """

    box: list[float]
    side: float
    is_suspect: bool
    angle: float | None = None
    has_han: bool = False
    is_spaced: bool = False
    is_solid: bool = False

    @classmethod
    def from_line(cls, line: Line) -> Self | None:
        """Return None for a line that cannot be a piece of a loose Chinese phrase."""
        _, height, angle = measure_line(line)
        side, count = height * _SIDE_PER_LINE_HEIGHT, len(line.chars)
        if side < _MIN_SIDE or (count > 2 and is_vertical(angle)):
            return None
        han_count, latin_count = sum(map(is_han, line.text)), len(_LATIN.findall(line.text))
        is_latin, misread, spaced = latin_count > han_count, is_misread(line), is_spaced(line)
        max_count = (_MAX_LATIN_COUNTS if is_latin else _MAX_CHINESE_COUNTS)[misread]
        if han_count + latin_count + line.text.count(UNREADABLE) > max_count:
            return None
        xs, ys = line.quad[0::2], line.quad[1::2]
        return cls(
            [min(xs), min(ys), max(xs), max(ys)],
            side,
            is_suspect=misread and han_count > 0 and not is_latin and count > 2,
            angle=angle,
            has_han=han_count > 0,
            is_spaced=spaced,
            is_solid=count > 1 and not (misread or spaced),
        )

    @property
    def is_level(self) -> bool:
        return self.angle is not None and is_level(self.angle)


def find_search_regions(
    text_maps: list[TextMaps], lines: list[Line], size: tuple[int, int]
) -> list[SearchRegion]:
    """Return regions of an image whose width and height are `size`, largest characters first."""
    fragments = [fragment for line in lines if (fragment := _Fragment.from_line(line))]
    for maps in text_maps[:1]:
        fragments += _find_uncovered_blobs(maps, lines)
    if all(fragment.is_solid and fragment.is_level for fragment in fragments):
        return []
    boxes = np.array([fragment.box for fragment in fragments], float)
    sides = np.array([fragment.side for fragment in fragments])
    grown = boxes + sides[:, None] * (_MAX_END_GAP / 2) * (-1, -1, 1, 1)
    pairs = np.column_stack(find_overlaps(grown, grown))
    pairs = pairs[[i != j and _is_linked(fragments[i], fragments[j]) for i, j in pairs.tolist()]]
    regions = []
    for group in group_linked_boxes(boxes, *pairs.T):
        if len(group) > 1 or fragments[group[0]].is_suspect:
            # A lone large character must not make its small neighbours too small for MSER.
            side = min(statistics.median(sides[group].tolist()), 1.4 * sides[group].min())
            all_level = all(fragments[index].is_level for index in group)
            margins = side * np.array(_LEVEL_MARGINS if all_level else _CURVED_MARGINS)
            box = (compute_hull(boxes[group]) + np.append(-margins, margins)).clip(0, size * 2)
            if _MIN_REGION_AREA < get_areas(box[None])[0] / side**2 < _MAX_REGION_AREA:
                max_side = _MAX_SIDE_GROWTH * sides[group].max()
                regions.append(SearchRegion(box.astype(int), side, max_side))
    regions.sort(key=lambda region: -region.character_side)
    return regions[: _MIN_REGION_LIMIT + size[0] * size[1] // _PIXELS_PER_EXTRA_REGION]


def _is_linked(first: _Fragment, second: _Fragment) -> bool:
    """Whether two neighbouring fragments may be pieces of one phrase."""
    if not (first.has_han or first.is_suspect):
        return False
    small_side, large_side = sorted((first.side, second.side))
    is_similar = large_side < _MAX_SIMILAR_RATIO * small_side
    if first.is_solid and second.is_solid:
        # Two clean lines are pieces of one phrase only on a curve.
        bend = abs((first.angle or 0) - (second.angle or 0))
        if not is_similar or bend < _MIN_BEND:
            return False
    # Negative where the boxes overlap along that axis.
    gap_x, gap_y = (
        (max(first.box[k], second.box[k]) - min(first.box[k + 2], second.box[k + 2])) / small_side
        for k in (0, 1)
    )
    if gap_x > -_MAX_END_OVERLAP:
        return gap_y < (_MAX_ROW_GAP if is_similar else -_MIN_ROW_OVERLAP)
    # The two rows of a zigzag are spaced, and one starts a character after the other.
    is_staggered = abs(first.box[0] - second.box[0]) > small_side / 2
    is_zigzag = is_similar and is_staggered and (first.is_spaced or second.is_spaced)
    if is_zigzag:
        return gap_y < _MAX_ROW_GAP
    has_ordinary = any(fragment.is_solid and fragment.is_level for fragment in (first, second))
    return gap_y < -_MIN_ROW_OVERLAP and not has_ordinary


def _find_uncovered_blobs(maps: TextMaps, lines: list[Line]) -> list[_Fragment]:
    """Return the connected parts of the map that show large text outside all of `lines`."""
    step = maps.scale * net.STRIDE
    logits, log_heights = maps.cells[..., net.BODY], maps.cells[..., net.LOG_HEIGHT]
    unit_side = net.UNIT_HEIGHT * maps.scale * _SIDE_PER_LINE_HEIGHT
    mask = ((logits > 0) & (log_heights > math.log(_MIN_SIDE / unit_side))).view(np.uint8)
    quads = np.reshape([line.quad for line in lines], (-1, 4, 2)) / step
    for quad in quads.astype(np.int32):
        cv2.fillConvexPoly(mask, quad, (0,))
    # Opening removes the slivers between a line's quad and the edge of its blob.
    cv2.morphologyEx(mask, cv2.MORPH_OPEN, _BLOB_KERNEL, mask)
    blobs = []
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        window = np.s_[y : y + height, x : x + width]
        inside = mask[window].view(bool)
        side = unit_side * math.exp(log_heights[window][inside].mean())
        area = inside.sum() * (step * _SIDE_PER_LINE_HEIGHT / side) ** 2
        logit = logits[window][inside].mean()
        if area >= _MIN_BLOB_AREA and logit >= _MIN_BLOB_LOGIT:
            box = [step * edge for edge in (x, y, x + width, y + height)]
            is_suspect = area >= _MIN_LONE_BLOB_AREA and logit >= _MIN_LONE_BLOB_LOGIT
            blobs.append(_Fragment(box, side, bool(is_suspect)))
    return blobs
