"""Fits a line box to each connected component of the network's centre band."""

import math

import cv2
import numpy as np

from mser_ocr.models import line_net as net
from mser_ocr.ocr.detection.text_maps import TextMaps, get_band_plane
from mser_ocr.ocr.geometry import LineBox, normalise_direction

MIN_HEIGHT = 6
_BAND_STEP = net.STRIDE / 2
_MIN_PROBABILITY = 0.35
_MIN_PEAK_PROBABILITY = 0.5
# A band thicker than this many line heights is two lines that touch.
_MAX_THICKNESS = 0.8
# Components are fitted in chunks of about this many points, which bounds the memory.
_CHUNK_POINTS = 200_000


def fit_line_boxes(maps: TextMaps) -> list[LineBox]:
    min_logit = math.log(_MIN_PROBABILITY / (1 - _MIN_PROBABILITY))
    mask = get_band_plane(maps.cells > min_logit)
    y, x = np.divmod(np.flatnonzero(mask).astype(np.uint32), mask.shape[1])
    if not len(x):
        return []
    label = _label_points(mask, x, y)
    chunks = np.bincount(label).cumsum() // _CHUNK_POINTS
    boxes = []
    for chunk in np.unique(chunks):
        points = np.flatnonzero((chunks == chunk)[label])
        column, row = x[points].astype(int), y[points].astype(int)
        logits = maps.cells[row // 2, column // 2, net.BAND.start + row % 2 * 2 + column % 2]
        probability = 1 / (1 + np.exp(-logits))
        boxes += _fit_components(
            maps.cells, column, row, probability, label[points], may_split=True
        )
    return [box.scale_and_shift(maps.scale) for box in boxes]


def _label_points(mask: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each point's component. Rows without points are collapsed, to save time and memory."""
    has_points = mask.any(1)
    is_kept = has_points | np.roll(has_points, 1)
    labels = cv2.connectedComponents(mask[is_kept].view(np.uint8), connectivity=4)[1]
    return labels[is_kept.cumsum()[y] - 1, x] - 1


def _fit_components(
    cells: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    probability: np.ndarray,
    label: np.ndarray,
    may_split: bool,
) -> list[LineBox]:
    """Fit one box to each label's band points, vectorised over the labels."""
    order = label.argsort(kind="stable")
    x, y, probability, label = x[order], y[order], probability[order], label[order] - label.min()
    starts = np.flatnonzero(np.diff(label, prepend=-1))
    mass = np.add.reduceat(probability, starts)

    def compute_mean(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values * probability, starts) / mass

    predicted = cells[y // 2, x // 2]
    height = net.UNIT_HEIGHT * np.exp(compute_mean(predicted[:, net.LOG_HEIGHT]))
    mean_x, mean_y = compute_mean(x), compute_mean(y)
    dx, dy = (x - mean_x[label]) * _BAND_STEP, (y - mean_y[label]) * _BAND_STEP
    # A long band's direction comes from its second moments, a short one's from the network.
    prior_cos, prior_sin = (
        compute_mean(part) * height**2 / 16 for part in predicted[:, net.DOUBLE_ANGLE].T
    )
    angle = (
        np.arctan2(
            compute_mean(2 * dx * dy) + prior_sin, compute_mean(dx * dx - dy * dy) + prior_cos
        )
        / 2
    )
    cos, sin = np.cos(angle), np.sin(angle)
    along, across = dx * cos[label] + dy * sin[label], dy * cos[label] - dx * sin[label]
    first, last = np.minimum.reduceat(along, starts), np.maximum.reduceat(along, starts)
    centre_x = (mean_x + 0.5) * _BAND_STEP + cos * (first + last) / 2
    centre_y = (mean_y + 0.5) * _BAND_STEP + sin * (first + last) / 2
    length = last - first + _BAND_STEP + 2 * net.BAND_INSET * height
    is_too_thick = np.sqrt(12 * compute_mean(across**2)) > _MAX_THICKNESS * height
    is_accepted = (
        (np.maximum.reduceat(probability, starts) > _MIN_PEAK_PROBABILITY)
        & (height >= MIN_HEIGHT)
        & (mass * _BAND_STEP**2 > 0.04 * height**2)
    )
    fitted = np.column_stack(
        [centre_x, centre_y, length, height, [*map(normalise_direction, angle)]]
    ).tolist()
    boxes = []
    for index in np.flatnonzero(is_accepted):
        parts = []
        if may_split and is_too_thick[index]:
            points = slice(starts[index], np.searchsorted(label, index, "right"))
            parts = _split_component(cells, x[points], y[points], probability[points])
        boxes += parts if len(parts) > 1 else [LineBox(*fitted[index])]
    return boxes


def _split_component(
    cells: np.ndarray, x: np.ndarray, y: np.ndarray, probability: np.ndarray
) -> list[LineBox]:
    """Refit a component without its least probable points, which separates touching lines."""
    is_kept = probability >= np.quantile(probability, 0.35)
    x, y, probability = x[is_kept], y[is_kept], probability[is_kept]
    column, row = x - x.min(), y - y.min()
    mask = np.zeros((row.max() + 1, column.max() + 1), bool)
    mask[row, column] = True
    return _fit_components(
        cells, x, y, probability, _label_points(mask, column, row), may_split=False
    )
