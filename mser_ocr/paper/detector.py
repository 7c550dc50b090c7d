"""The paper's detector: proposals, a filter, box regression and non-maximum suppression."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from mser_ocr.ocr.boxes import NO_BOXES, compute_hull, get_centres, get_sizes
from mser_ocr.ocr.detection.detector import Detection, DetectionResult
from mser_ocr.ocr.detection.text_maps import TextMaps
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.windows import split_windows
from mser_ocr.paper.filters import Filter
from mser_ocr.paper.networks import IS_CHARACTER, OFFSETS
from mser_ocr.paper.overlaps import apply_offsets, suppress_overlaps
from mser_ocr.paper.proposals import MAX_AREA, propose_boxes
from mser_ocr.paper.rows import link_characters

_TILE, _HALO = 1280, 64
# The area filter stops at characters of 63 px, so larger ones are sought in a smaller copy.
_DOWNSCALE_FACTOR = 3
_MIN_LARGE_SIDE = 0.9 * MAX_AREA**0.5
# The default recogniser expects this margin between a line's box and its ink, in line heights.
_INK_MARGIN = 0.07


class Proposals(TextMaps):
    """Replaces the line network's maps for a detector that scores proposals instead."""

    def __init__(self, boxes: np.ndarray) -> None:
        self.boxes, self.scale = boxes, 1

    def compute_text_scores(self, boxes: np.ndarray) -> np.ndarray:
        return np.ones(len(boxes))


@dataclass
class CharacterRow(Detection):
    """A detection with its characters' boxes, from left to right."""

    chars: np.ndarray

    @classmethod
    def from_boxes(cls, chars: np.ndarray, proposals: Proposals) -> CharacterRow:
        x0, y0, x1, y1 = compute_hull(chars).tolist()
        ink = LineBox((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, 0)
        return cls(ink.add_margin(_INK_MARGIN, _INK_MARGIN), proposals, chars)


@dataclass
class Tile:
    """A part of the image, downscaled by `scale`, with the proposals whose centres it owns."""

    pixels: np.ndarray
    boxes: np.ndarray
    origin: np.ndarray
    scale: int

    def to_image(self, boxes: np.ndarray) -> np.ndarray:
        return (boxes + np.tile(self.origin, 2)) * self.scale


def propose_tiles(pixels: np.ndarray) -> Iterator[Tile]:
    """Yield proposals tile by tile, so that time and memory are linear in the image's area."""
    for scale in (1, _DOWNSCALE_FACTOR) if min(pixels.shape[:2]) > _MIN_LARGE_SIDE else (1,):
        level = cv2.resize(pixels, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)
        for top, bottom, y0, y1 in split_windows(level.shape[0], _TILE, _HALO):
            for left, right, x0, x1 in split_windows(level.shape[1], _TILE, _HALO):
                part, origin = level[top:bottom, left:right], np.array([left, top])
                boxes = propose_boxes(part)
                centres = get_centres(boxes) + origin
                is_owned = ((centres >= (x0, y0)) & (centres < (x1, y1))).all(1)
                if scale > 1:
                    is_owned &= get_sizes(boxes).max(1) * scale > _MIN_LARGE_SIDE
                if is_owned.any():
                    yield Tile(part, boxes[is_owned], origin, scale)


class PaperDetector:
    def __init__(self, character_filter: Filter) -> None:
        self._filter = character_filter

    def detect_text(self, images: list[np.ndarray]) -> list[DetectionResult]:
        detections = (self._detect_rows(propose_tiles(pixels)) for pixels in images)
        return [DetectionResult([*rows], proposals=boxes) for rows, boxes in detections]

    def select_rows(self, tiles: Iterable[Tile]) -> list[CharacterRow]:
        """Return the rows of characters among one image's proposals."""
        return self._detect_rows(tiles)[0]

    def _detect_rows(self, tiles: Iterable[Tile]) -> tuple[list[CharacterRow], np.ndarray]:
        proposed, accepted, scores = [NO_BOXES], [NO_BOXES], [np.zeros(0)]
        for tile in tiles:
            outputs = self._filter.score_boxes(tile.pixels, tile.boxes)
            kept = outputs[:, IS_CHARACTER] > 0
            proposed.append(tile.to_image(tile.boxes))
            accepted.append(tile.to_image(apply_offsets(tile.boxes[kept], outputs[kept, OFFSETS])))
            scores.append(outputs[kept, IS_CHARACTER])
        boxes, proposals = np.vstack(accepted), Proposals(np.vstack(proposed))
        chars = boxes[suppress_overlaps(boxes, np.concatenate(scores))]
        return [
            CharacterRow.from_boxes(chars[row], proposals) for row in link_characters(chars)
        ], proposals.boxes
