"""Batches and losses of the detector."""

import math
import random

import numpy as np
from torch.nn.functional import (
    avg_pool2d,
    binary_cross_entropy_with_logits,
    max_pool2d,
    pixel_shuffle,
)

from mser_ocr.models import line_net as net
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.training.loop import Losses
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.page_samples import PageSample, render_page_sample
from mser_ocr.training.workers import Batch

_PAGE_SIZE = 320
_CELL_SIZE = net.STRIDE // 2
_CELL_COUNT = _PAGE_SIZE // _CELL_SIZE
_MIN_LEGIBLE_HEIGHT = 6
# Illegible text in this range of heights may be legible at twice the scale, so BODY must mark it.
_SMALL_TEXT_HEIGHTS = (2.5, 16)
_MOSAIC_PROBABILITY = 0.15
# The channels of a target.
_BAND, _BAND_WEIGHT, _BODY, _BODY_WEIGHT, _SHAPE_WEIGHT, _LOG_HEIGHT, _COS, _SIN = range(8)


def render_detector_batch(
    assets: SynthesisAssets, page_count: int, rng: random.Random
) -> tuple[np.ndarray, ...]:
    """Return RGB pages and their targets."""
    pages = [render_page_sample(assets, _PAGE_SIZE, rng) for _ in range(page_count)]
    pixels = np.stack([page.pixels for page in pages])
    targets = np.stack([_draw_targets(page) for page in pages])
    # At inference, unrelated patches are packed side by side, so some pairs swap a part.
    for index in range(0, page_count - 1, 2):
        if rng.random() < _MOSAIC_PROBABILITY:
            rows, columns = (rng.randint(_CELL_COUNT // 4, _CELL_COUNT) for _ in range(2))
            for pair in (
                targets[index : index + 2, :, :rows, :columns],
                pixels[index : index + 2, : rows * _CELL_SIZE, : columns * _CELL_SIZE],
            ):
                pair[:] = pair[::-1]
    return pixels, targets


def compute_detector_losses(detector: net.LineNet, batch: Batch) -> Losses:
    pixels, fine = batch
    maps = detector(pixels.permute(0, 3, 1, 2)).float()
    band, weight = fine[:, _BAND], fine[:, _BAND_WEIGHT]
    logits = pixel_shuffle(maps[:, net.BAND], 2)[:, 0]
    predicted = logits.sigmoid()
    dice = (2 * (predicted * band * weight).sum() + 1) / (((predicted + band) * weight).sum() + 1)
    coarse = fine[:, :, ::2, ::2]
    on_band = max_pool2d(band.maximum(weight == 0), 2)
    shape_weight = coarse[:, _SHAPE_WEIGHT] * on_band
    shape_weight = shape_weight / (shape_weight.sum() + 1)
    height_error = (maps[:, net.LOG_HEIGHT] - coarse[:, _LOG_HEIGHT]).abs()
    angle_error = (maps[:, net.DOUBLE_ANGLE] - coarse[:, _COS:]).abs().sum(1)
    body = avg_pool2d(fine[:, _BODY], 2)
    return {
        "band": 5 * binary_cross_entropy_with_logits(logits, band, weight),
        "dice": 1 - dice,
        "body": binary_cross_entropy_with_logits(maps[:, net.BODY], body, coarse[:, _BODY_WEIGHT]),
        "height": 1.5 * (height_error * shape_weight).sum(),
        "angle": 0.3 * (angle_error * shape_weight).sum(),
    }


def _draw_targets(page: PageSample) -> np.ndarray:
    targets = np.zeros((_SIN + 1, _CELL_COUNT, _CELL_COUNT), np.float32)
    targets[[_BAND_WEIGHT, _BODY_WEIGHT]] = 1
    for box in page.illegible + [box for box in page.lines if box.height < _MIN_LEGIBLE_HEIGHT]:
        if cells := _select_cells(box, targets):
            window, along, across = cells
            around = (along < box.length / 2 + 2) & (across < box.height / 2 + 2)
            window[_BAND_WEIGHT][around] = window[_BODY_WEIGHT][around] = 0
            if _SMALL_TEXT_HEIGHTS[0] <= box.height <= _SMALL_TEXT_HEIGHTS[1]:
                inside = (along < box.length / 2) & (across < max(1, box.height / 2))
                window[_BODY:, inside] = _get_line_targets(box, 2, 0.15)
    for box in sorted(page.lines, key=lambda box: -box.height):
        if box.height >= _MIN_LEGIBLE_HEIGHT and (cells := _select_cells(box, targets)):
            window, along, across = cells
            half_length = max(box.length / 2 - net.BAND_INSET * box.height, box.length / 4)
            depth = np.minimum(half_length - along, net.BAND_SHARE * box.height / 2 - across)
            np.maximum(window[_BAND], np.clip(depth / _CELL_SIZE + 0.5, 0, 1), out=window[_BAND])
            # Small text has fewer cells for the same number of words.
            weight = min(3, max(0.6, 1.5 * net.UNIT_HEIGHT / box.height))
            inside = (along < box.length / 2) & (across < box.height / 2)
            window[_BAND_WEIGHT][inside] = weight
            window[_BODY:, inside] = _get_line_targets(box, weight, weight)
    return targets


def _get_line_targets(box: LineBox, body_weight: float, shape_weight: float) -> np.ndarray:
    """Return the channels from _BODY on, as a column."""
    shape = math.log(box.height / net.UNIT_HEIGHT), math.cos(2 * box.angle), math.sin(2 * box.angle)
    return np.array([1, body_weight, shape_weight, *shape])[:, None]


def _select_cells(box: LineBox, targets: np.ndarray) -> tuple[np.ndarray, ...] | None:
    """Return the targets around `box`, and each cell's distance from its centre on both axes."""
    if max(abs(box.x - _PAGE_SIZE / 2), abs(box.y - _PAGE_SIZE / 2)) > (
        (_PAGE_SIZE + box.length + box.height) / 2
    ):
        return None
    corners = box.get_corners() / _CELL_SIZE
    left, top = np.maximum(0, corners.min(0) - 1).astype(int)
    right, bottom = np.minimum(_CELL_COUNT, corners.max(0) + 2).astype(int)
    if left >= right or top >= bottom:
        return None
    x = (np.arange(left, right, dtype=np.float32) + 0.5) * _CELL_SIZE - float(box.x)
    y = (np.arange(top, bottom, dtype=np.float32)[:, None] + 0.5) * _CELL_SIZE - float(box.y)
    cos, sin = math.cos(box.angle), math.sin(box.angle)
    return targets[:, top:bottom, left:right], abs(x * cos + y * sin), abs(y * cos - x * sin)
