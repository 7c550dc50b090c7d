"""Finds the lines of text in a batch of images."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from mser_ocr.models.device import Device
from mser_ocr.models.line_net import LineNet
from mser_ocr.ocr.detection.bands import MIN_HEIGHT, fit_line_boxes
from mser_ocr.ocr.detection.canvases import CanvasRunner
from mser_ocr.ocr.detection.chains import chain_boxes
from mser_ocr.ocr.detection.refinement import compute_cells, refine_cells
from mser_ocr.ocr.detection.text_maps import TextMaps
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.quads import to_upright_boxes

# Only the shorter side is limited, so a tall page is never downscaled.
_MAX_SHORT_SIDE = 2048
# A line higher than this, in network pixels, is also sought in a copy downscaled by this factor.
_LARGE_HEIGHT, _PYRAMID_FACTOR = 80, 4


@dataclass
class Detection:
    box: LineBox
    maps: TextMaps


@dataclass
class DetectionResult:
    """The detections in one image.

    `text_maps` has the line network's output at each scale, finest first; each covers the whole
    image. `proposals` has the boxes that a proposal-based detector scored, for drawing.
    """

    detections: list[Detection]
    text_maps: list[TextMaps] = field(default_factory=list)
    proposals: np.ndarray | None = None


@dataclass
class _Level:
    """A downscaled copy of an image. `scale` is image pixels per pixel of the copy."""

    pixels: np.ndarray
    scale: float
    result: DetectionResult

    def downscale(self, factor: float) -> _Level:
        """Average 2×2 blocks repeatedly, which skips no pixel and is faster than INTER_AREA."""
        pixels, remaining = self.pixels, factor
        while remaining > 1:
            step = min(2, remaining)
            if step == 2 and (pixels.shape[0] % 2 or pixels.shape[1] % 2):
                below, beside = pixels.shape[0] % 2, pixels.shape[1] % 2
                pixels = cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REPLICATE)
            pixels, remaining = cv2.resize(pixels, None, fx=1 / step, fy=1 / step), remaining / step
        return _Level(pixels, self.scale * factor, self.result)

    @property
    def short_side(self) -> int:
        return min(self.pixels.shape[:2])

    def add_detections(self, cells: np.ndarray, min_height: float = 0) -> list[LineBox]:
        """Add the lines in `cells` that no finer level has, and return all of their boxes."""
        maps = TextMaps(cells, self.scale)
        boxes = chain_boxes([box for box in fit_line_boxes(maps) if box.height >= min_height])
        known = [detection.box for detection in self.result.detections]
        self.result.text_maps.append(maps)
        self.result.detections += [
            Detection(box, maps)
            for box in boxes
            if not any(_is_duplicate(box, other) or self._is_stroke(box, other) for other in known)
        ]
        return boxes

    def _is_stroke(self, box: LineBox, finer: LineBox) -> bool:
        """Whether `box` is only the small line `finer`, which looks like 一 when downscaled."""
        if finer.height > box.height / 5 or finer.length < box.length / 2:
            return False
        if box.compute_intersection(finer) < 0.7 * finer.area:
            return False
        [score] = self.result.text_maps[0].compute_text_scores(to_upright_boxes(box.get_corners()))
        return score < 2 * finer.area / box.area


class Detector:
    def __init__(self, network: LineNet, device: Device) -> None:
        self._runner = CanvasRunner(network, device)

    def detect_text(self, images: list[np.ndarray]) -> list[DetectionResult]:
        originals = [_Level(pixels, 1, DetectionResult([])) for pixels in images]
        bases = [
            level.downscale(max(1, level.short_side / _MAX_SHORT_SIDE))
            for level in originals
            if level.short_side >= MIN_HEIGHT
        ]
        levels = [level.downscale(2) for level in bases]
        cells = compute_cells(self._runner, [level.pixels for level in levels])
        # Rebinding both names frees the half-scale arrays, which matters for a large image.
        levels = _descend_pyramid(levels)
        cells = refine_cells(self._runner, [level.pixels for level in bases], cells)
        for level, level_cells in zip(bases, cells, strict=True):
            level.add_detections(level_cells)
        self._detect_large_text(levels)
        return [level.result for level in originals]

    def _detect_large_text(self, levels: list[_Level]) -> None:
        """Descend each image's pyramid while its lines suggest that there are larger ones."""
        while levels:
            cells = compute_cells(self._runner, [level.pixels for level in levels])
            unfinished = []
            for level, level_cells in zip(levels, cells, strict=True):
                large_height = _LARGE_HEIGHT * level.scale
                boxes = level.add_detections(level_cells, large_height / _PYRAMID_FACTOR)
                if any(box.height > large_height / 2 for box in boxes):
                    unfinished.append(level)
            levels = _descend_pyramid(unfinished)


def _descend_pyramid(levels: list[_Level]) -> list[_Level]:
    return [
        level.downscale(_PYRAMID_FACTOR) for level in levels if level.short_side > _LARGE_HEIGHT
    ]


def _is_duplicate(box: LineBox, other: LineBox) -> bool:
    min_intersection = 0.7 * max(box.area, other.area)
    return other.area > min_intersection and box.compute_intersection(other) > min_intersection
