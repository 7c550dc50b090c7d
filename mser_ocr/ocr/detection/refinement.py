"""Computes text maps: a pass at half scale, then a pass at full scale where the text is small.

The first pass costs a quarter of a full one. It locates large text, and shows where small text
may be. The second runs only on patches around those positions.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from mser_ocr.models import line_net as net
from mser_ocr.ocr.detection.canvases import (
    LARGE_SIDE,
    MEDIUM_SIDE,
    SMALL_SIDE,
    Canvas,
    CanvasRunner,
    pack_tiles,
    split_tiles,
)
from mser_ocr.ocr.detection.text_maps import BLANK_LOGIT, get_band_plane, get_cell_shape
from mser_ocr.ocr.windows import Window

# Context beyond a tile's results, in network pixels. Patches hold small text, so need less.
_TILE_HALO, _PATCH_HALO = 64, 16
# A tile is blank if no pixel differs from its first by more than this.
_MAX_BLANK_RANGE = 2
# A half-scale cell is refined if its probability of text is above the first of these, unless it
# is above the second and the line is at least `_MIN_FINAL_HEIGHT` full-scale pixels high.
_MIN_HINT_LOGIT, _MIN_FINAL_LOGIT = (math.log(p / (1 - p)) for p in (0.03, 0.7))
_MIN_FINAL_HEIGHT = 40
# Grain and fine textures raise the probability everywhere. In an image with no other sign of
# text, a hint's odds must also be this multiple of the 10th percentile.
_MIN_ODDS_OVER_TEXTURE = 25
# In half-scale cells: the margin around hints whose results are used, and the context beyond it.
_PATCH_MARGIN, _PATCH_CONTEXT = 1, 1


def compute_cells(runner: CanvasRunner, images: list[np.ndarray]) -> list[np.ndarray]:
    """Run the network on the whole of each image, except for blank tiles."""
    cells = [
        np.full((*get_cell_shape(image), net.CHANNELS), BLANK_LOGIT, np.float32) for image in images
    ]
    runner.run_canvases(
        canvas for pair in zip(images, cells, strict=True) for canvas in _tile_image(*pair)
    )
    return cells


def refine_cells(
    runner: CanvasRunner, images: list[np.ndarray], half_cells: list[np.ndarray]
) -> list[np.ndarray]:
    """Return full-scale cells for each image, given the cells of its half-scale copy."""
    results, canvases = [], []
    for image, coarse in zip(images, half_cells, strict=True):
        rows, columns = get_cell_shape(image)
        needs_refinement, is_final = _classify_cells(coarse)
        results.append(cells := _upsample_cells(coarse)[:rows, :columns])
        is_final = is_final.repeat(2, 1).repeat(2, 0)
        tiles = (
            tile
            for patch_rows, patch_columns in _find_patches(needs_refinement, rows, columns)
            for tile in split_tiles(patch_rows, patch_columns, MEDIUM_SIDE, _PATCH_HALO)
        )
        width = (SMALL_SIDE if columns * net.STRIDE <= SMALL_SIDE else MEDIUM_SIDE) // net.STRIDE
        canvases += [
            Canvas(image, cells, height, width, group, is_final)
            for group, height in pack_tiles(tiles, width)
        ]
    runner.run_canvases(canvases)
    return results


def _tile_image(image: np.ndarray, cells: np.ndarray) -> Iterator[Canvas]:
    rows, columns = (Window(0, length, 0, length) for length in cells.shape[:2])
    for tile in split_tiles(rows, columns, LARGE_SIDE, _TILE_HALO):
        if not _is_blank(tile.get_pixels(image)):
            yield Canvas(image, cells, tile.height, tile.width, [tile])


def _is_blank(pixels: np.ndarray) -> bool:
    # A sparse sample rules out most tiles.
    colour = pixels[0, 0].astype(float)
    bounds = colour - _MAX_BLANK_RANGE, colour + _MAX_BLANK_RANGE
    return all(cv2.inRange(part, *bounds).all() for part in (pixels[::16, ::16], pixels))


def _classify_cells(coarse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the half-scale cells that need refinement, and of those in large lines."""
    logits, log_heights = coarse[..., net.BODY], coarse[..., net.LOG_HEIGHT]
    min_log_height = math.log(_MIN_FINAL_HEIGHT / 2 / net.UNIT_HEIGHT)
    is_final = (logits > _MIN_FINAL_LOGIT) & (log_heights > min_log_height)
    # The probability falls off gradually around a large line. That is no hint of a small one.
    is_fringe = _dilate_mask(is_final, 2) & ((log_heights > min_log_height - 0.2) | (logits < -1))
    min_logit = _MIN_HINT_LOGIT
    if logits.max() < 0:
        min_logit = max(min_logit, np.quantile(logits, 0.1) + math.log(_MIN_ODDS_OVER_TEXTURE))
    return (logits > min_logit) & ~is_fringe, is_final


def _dilate_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    kernel = np.ones((2 * radius + 1,) * 2, np.uint8)
    return cv2.dilate(mask.view(np.uint8), kernel).view(bool)


def _find_patches(mask: np.ndarray, row_count: int, column_count: int) -> Iterator[list[Window]]:
    """Yield the rows and columns, in full-scale cells, of rectangles that cover `mask`."""
    covered = _dilate_mask(mask, _PATCH_MARGIN).view(np.uint8)
    rectangles = _find_rectangles(covered)
    # Merging the rectangles that overlap saves running the network twice on their intersection.
    for x, y, width, height in rectangles:
        covered[y : y + height, x : x + width] = 1
    for x, y, width, height in _find_rectangles(covered):
        yield [
            Window(
                max(0, 2 * (first - _PATCH_CONTEXT)),
                min(limit, 2 * (first + length + _PATCH_CONTEXT)),
                2 * first,
                min(limit, 2 * (first + length)),
            )
            for first, length, limit in ((y, height, row_count), (x, width, column_count))
        ]


def _find_rectangles(mask: np.ndarray) -> list[list[int]]:
    return cv2.connectedComponentsWithStats(mask, connectivity=4)[2][1:, :4].tolist()


def _upsample_cells(coarse: np.ndarray) -> np.ndarray:
    coarse[..., net.LOG_HEIGHT] += math.log(2)
    cells = cv2.resize(coarse, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    # Each quarter of a half-scale cell is a whole full-scale cell.
    band_logits = get_band_plane(coarse)
    for channel in range(net.BAND.start, net.BAND.stop):
        cells[..., channel] = band_logits
    return cells
