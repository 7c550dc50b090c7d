"""MSER proposals, scored by the line network. MSER runs on a strip of many lines."""

from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from mser_ocr.models.reader_net import HEIGHT
from mser_ocr.ocr.boxes import NO_BOXES, from_corner_and_size
from mser_ocr.ocr.character_boxes.placement import Placement
from mser_ocr.ocr.recognition.crops import extract_ink
from mser_ocr.ocr.recognition.recogniser import RecognisedLine

# The strip's grey for a line's mean, and for each standard deviation above it.
_MEAN_GREY, _GREY_STEP = 112, 32
# MSER sees only these levels, in standard deviations. That saves time and keeps halos out.
_LEVELS = np.arange(0.35, 1.8, 0.35)
_QUANTISATION_TABLE = np.digitize(np.arange(256), _MEAN_GREY + _GREY_STEP * _LEVELS).astype(
    np.uint8
)
_MIN_TEXT_SCORE = 0.4


@dataclass
class Regions:
    """MSER boxes in image coordinates, sorted by line index, with a mask of the kept ones."""

    boxes: np.ndarray
    kept: np.ndarray
    lines: np.ndarray

    @classmethod
    def from_strips(cls, parts: dict[int, Regions]) -> Regions:
        """Concatenate the regions of several strips, keyed by the index of their first line."""
        rows = [(part.boxes, part.kept, part.lines + first) for first, part in parts.items()]
        return cls(*map(np.concatenate, zip(*rows, strict=True)))

    def select_lines(self, first: int, last: int) -> Regions:
        selection = slice(*self.lines.searchsorted((first, last)))
        return Regions(self.boxes[selection], self.kept[selection], self.lines[selection])


NO_REGIONS = Regions(NO_BOXES, np.zeros(0, bool), np.zeros(0, int))


def build_ink_strip(lines: list[RecognisedLine], placement: Placement) -> np.ndarray:
    """Return the lines in grey, light on dark, so that MSER needs only one polarity."""
    strip = np.full((HEIGHT, placement.length), _MEAN_GREY - _GREY_STEP // 2, np.uint8)
    for line, start in zip(lines, placement.starts.tolist(), strict=True):
        crop = line.result.crop
        strip[:, start : start + crop.width] = extract_ink(crop.pixels, _MEAN_GREY, _GREY_STEP)
    return strip


def find_regions(
    strip: np.ndarray, lines: list[RecognisedLine], placement: Placement
) -> tuple[np.ndarray, Regions]:
    """Return the kept regions' boxes in the strip, and all regions in image coordinates."""
    boxes = _propose_boxes(strip)
    regions = Regions(
        placement.to_image(boxes), _is_inside_line(boxes), placement.find_line_indices(boxes[:, 0])
    )
    last = 0
    for _, group in groupby(lines, lambda line: id(line.detection.maps)):
        first, last = last, last + len(list(group))
        selection = regions.select_lines(first, last)
        selection.kept &= (
            lines[first].detection.maps.compute_text_scores(selection.boxes) > _MIN_TEXT_SCORE
        )
    return boxes[regions.kept], regions


def _propose_boxes(strip: np.ndarray) -> np.ndarray:
    """Return the strip's MSER boxes from left to right."""
    # At half size it takes a third of the time, and regression restores the edges.
    half = cv2.resize(strip, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    mser = cv2.MSER.create(
        delta=1, min_area=1, max_area=2 * HEIGHT**2, max_variation=1e9, min_diversity=0
    )
    mser.setPass2Only(True)
    # OpenCV ignores the outermost pixels.
    framed = cv2.copyMakeBorder(cv2.LUT(half, _QUANTISATION_TABLE), 1, 1, 0, 0, cv2.BORDER_CONSTANT)
    boxes = 2 * (from_corner_and_size(mser.detectRegions(framed)[1]) - (0, 1, 0, 1))
    return boxes[boxes[:, 0].argsort()]


def _is_inside_line(boxes: np.ndarray) -> np.ndarray:
    """Exclude a frame or background that spans the crop, and the edge of an adjacent line."""
    top, bottom = boxes[:, 1], boxes[:, 3]
    at_top, at_bottom = top <= 0, bottom >= HEIGHT
    sliver = (at_top | at_bottom) & (bottom - top < HEIGHT / 6)
    return ~(at_top & at_bottom) & ~sliver
