"""A grey image pyramid of one region, which gives MSER proposals and the network's patches."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mser_ocr.models.character_net import PATCH_CONTEXT, PATCH_SIDE
from mser_ocr.ocr.boxes import from_corner_and_size, get_centres, get_sizes
from mser_ocr.ocr.loose_characters.cells import (
    CENTRE,
    NO_CELLS,
    SIDE,
    compute_distances,
    select_greedily,
)

# The side, in pixels of level 0, of a character of the expected size.
_BASE_SIDE = 32
_LEVEL_COUNT = 4
# MSER runs where a character's strokes merge: the expected side is 16 and 8 px at these levels.
_MSER_LEVELS = (1, 2)
# MSER's time and its number of nested regions grow with the number of grey levels.
_GREY_LEVEL_COUNT = 12
_MIN_CONTRAST = 40
# Limits on a region's longer side, in pixels of its level.
_MIN_REGION_SIDE, _MAX_REGION_SIDE = 6, 48
_CELL_SIDE_PER_INK_SIDE = 1.1
# Proposals are duplicates below this distance, in sides, and this ratio of their sides.
_DUPLICATE_DISTANCE, _DUPLICATE_RATIO = 0.25, 1.5
_MAX_REGION_COUNT = 400


@dataclass
class Pyramid:
    """Level n has `scale * 2**n` image pixels per pixel. `origin` is its corner in the image."""

    levels: list[np.ndarray]
    origin: np.ndarray
    scale: float

    @classmethod
    def from_region(cls, pixels: np.ndarray, box: np.ndarray, character_side: float) -> Self:
        """`box` is integer x0, y0, x1, y1 in the RGB image, with characters of about that side."""
        x0, y0, x1, y1 = box
        base, scale = pixels[y0:y1, x0:x1], character_side / _BASE_SIDE
        remaining_scale = scale
        while remaining_scale > 2 and min(base.shape[:2]) > 1:
            base, remaining_scale = _downscale_image(base), remaining_scale / 2
        size = [max(1, round(side / scale)) for side in (x1 - x0, y1 - y0)]
        levels = [_to_principal_grey(cv2.resize(base, size))]
        while len(levels) < _LEVEL_COUNT and min(levels[-1].shape) > 1:
            levels.append(_downscale_image(levels[-1]))
        return cls(levels, np.array([x0, y0], float), scale)

    def propose_cells(self, max_side: float = math.inf) -> np.ndarray:
        """Return an upright cell around each distinct MSER region, light or dark."""
        mser = cv2.MSER.create(
            delta=1, min_area=4, max_area=_MAX_REGION_SIDE**2, max_variation=1e9, min_diversity=0
        )
        proposals = [NO_CELLS]
        for index, level in enumerate(self.levels):
            if index not in _MSER_LEVELS or min(level.shape) < 3 or np.ptp(level) < _MIN_CONTRAST:
                continue
            quantised = cv2.normalize(level, level.copy(), 0, _GREY_LEVEL_COUNT, cv2.NORM_MINMAX)
            boxes = from_corner_and_size(mser.detectRegions(quantised)[1])
            sides = get_sizes(boxes).max(1)
            cells = np.column_stack(
                [get_centres(boxes), sides * _CELL_SIDE_PER_INK_SIDE, np.zeros(len(boxes))]
            )
            in_range = (sides >= _MIN_REGION_SIDE) & (sides <= _MAX_REGION_SIDE)
            proposals.append(cells[in_range] * self.scale * 2**index)
        cells = np.vstack(proposals)
        cells[:, CENTRE] += self.origin
        return _deduplicate_cells(cells[cells[:, SIDE] <= max_side])

    def sample_patches(self, cells: np.ndarray) -> np.ndarray:
        """Return each cell with its surroundings, upright, shaped (cell, row, column)."""
        patches = np.empty((len(cells), PATCH_SIDE, PATCH_SIDE), np.uint8)
        half = (PATCH_SIDE - 1) / 2
        left, top = self.origin.tolist()
        for patch, (x, y, side, angle) in zip(patches, cells.tolist(), strict=True):
            step = side * PATCH_CONTEXT / PATCH_SIDE / self.scale
            index = min(max(0, math.floor(math.log2(step) + 0.4)), len(self.levels) - 1)
            scale = self.scale * 2**index
            cos, sin = (step / 2**index * part for part in (math.cos(angle), math.sin(angle)))
            matrix = (
                (cos, -sin, (x - left) / scale - 0.5 - half * (cos - sin)),
                (sin, cos, (y - top) / scale - 0.5 - half * (sin + cos)),
            )
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            cv2.warpAffine(
                self.levels[index],
                np.array(matrix),
                patch.shape,
                patch,
                flags,
                cv2.BORDER_REPLICATE,
            )
        return patches


def _deduplicate_cells(cells: np.ndarray) -> np.ndarray:
    """Of cells with about the same centre and side, keep the largest. Return the largest first."""
    cells = cells[np.argsort(-cells[:, SIDE], kind="stable")[:_MAX_REGION_COUNT]]
    sides = cells[:, SIDE]
    is_close = compute_distances(cells, cells) < _DUPLICATE_DISTANCE * sides[:, None]
    return cells[select_greedily(is_close & (sides * _DUPLICATE_RATIO > sides[:, None]), sides)]


def _downscale_image(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _to_principal_grey(pixels: np.ndarray) -> np.ndarray:
    """Project onto the colour axis with the strongest edges: text can differ in hue alone."""
    sample = pixels[::4, ::2].astype(np.float32)
    differences = np.diff(sample, axis=1).reshape(-1, 3)
    axis = np.linalg.eigh(differences.T @ differences)[1][:, -1]
    weights = axis / np.abs(axis).sum()
    return cv2.transform(pixels, np.append(weights, -255 * weights.clip(max=0).sum())[None])
