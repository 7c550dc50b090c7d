"""Varies stroke shapes, since few brush and display faces have open licences."""

import random

import cv2
import numpy as np

from mser_ocr.training.synthesis.typeset import TypesetLine


def vary_lettering(line: TypesetLine, rng: random.Random) -> np.ndarray:
    """Return the line's mask, often with other strokes. Characters keep their columns."""
    mask = _tilt_characters(line, rng) if rng.random() < 0.3 else line.mask
    roll = rng.random()
    if roll < 0.16:
        return _imitate_brush(mask, rng)
    if roll < 0.22:
        return _thicken_stems(mask, rng)
    if roll < 0.24:
        size = mask.shape[::-1]
        return cv2.resize(convert_to_dot_matrix(mask, rng), size, interpolation=cv2.INTER_AREA)
    return mask


def convert_to_dot_matrix(mask: np.ndarray, rng: random.Random) -> np.ndarray:
    """Return a larger mask in which a coarse grid of round or square dots forms the text."""
    row_count, cell_size = rng.randint(12, 24), 6
    size = max(1, round(mask.shape[1] * row_count / mask.shape[0])), row_count
    coverage = cv2.resize(mask, size, interpolation=cv2.INTER_AREA)
    threshold = cv2.mean(coverage, (coverage > 30).view(np.uint8))[0] * rng.uniform(0.7, 1)
    offsets = np.abs(np.arange(cell_size) - (cell_size - 1) / 2)
    distances = rng.choice((np.hypot, np.hypot, np.maximum))(offsets[:, None], offsets)
    dot = 255 * np.clip(rng.uniform(2.3, 3.6) - distances, 0, 1)
    return np.kron(coverage > threshold, dot.astype(np.uint8))


def curve_baseline(mask: np.ndarray, rng: random.Random) -> np.ndarray:
    """Bend the line into an arc or a wave, or taper it as perspective does. Columns are kept."""
    height, width = mask.shape
    position = np.linspace(-1, 1, width, dtype=np.float32)
    amplitude = min(0.55 * height, 0.1 * width) * rng.uniform(-1, 1)
    arc, wave = position**2 - 0.5, np.sin(position * rng.uniform(2, 5) + rng.uniform(0, 6)) / 2
    offsets = amplitude * rng.choice((arc, arc, wave, 0 * arc))
    taper = rng.choice((1 + position, 1 - position, 2 * position**2, 2 - 2 * position**2))
    magnification = 1 + rng.choice((0, rng.uniform(0, 0.3))) * taper
    rows = np.arange(2 * height, dtype=np.float32)[:, None] - height
    columns = np.tile(np.arange(width, dtype=np.float32), (2 * height, 1))
    curved = cv2.remap(
        mask, columns, (rows - offsets) * magnification + height / 2, cv2.INTER_LINEAR
    )
    _, top, _, ink_height = cv2.boundingRect(curved)
    return curved[top : top + ink_height] if ink_height else mask


def _tilt_characters(line: TypesetLine, rng: random.Random) -> np.ndarray:
    """Slope horizontal strokes upwards, as in handwriting, and jitter each character."""
    height, width = line.mask.shape
    centres = (line.boxes[:, 0] + line.boxes[:, 2]) / 2
    columns, rows = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in (width, height)))
    nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, columns[0])
    rise, jitter = rng.uniform(0, 0.25), rng.choice((0, rng.random()))
    noise = np.random.default_rng(rng.getrandbits(32)).standard_normal((3, len(centres))) * jitter
    slope, shift, shrink = noise[:, nearest] * [[0.07], [1.5], [0.12]]
    rows = height / 2 + (rows - height / 2) * (1 + rise / 3 + np.abs(shrink))
    rows += (rise + slope) * (columns[0] - centres[nearest]) + shift
    return cv2.remap(line.mask, columns, rows.astype(np.float32), cv2.INTER_LINEAR)


def _imitate_brush(mask: np.ndarray, rng: random.Random) -> np.ndarray:
    """Vary the stroke width with a random pressure field, and round the corners."""
    height, width = mask.shape
    soft = cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.8, 1.4)).astype(np.float32)
    noise = np.random.default_rng(rng.getrandbits(32))
    knots = noise.standard_normal((5, width // 8 + 2), np.float32) * rng.uniform(0, 0.2)
    pressure = cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC)
    strength = cv2.mean(soft, (mask > 100).view(np.uint8))[0]
    level = strength * rng.uniform(0.45, 0.75) * np.exp(pressure)
    return np.clip((soft - level) * 4 + 128, 0, 255).astype(np.uint8)


def _thicken_stems(mask: np.ndarray, rng: random.Random) -> np.ndarray:
    stems = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((7, 1), np.uint8))
    max_width = 4 if cv2.mean(mask)[0] < 90 else 2
    return cv2.max(mask, cv2.dilate(stems, np.ones((1, rng.randint(2, max_width)), np.uint8)))


def warp_elastically(image: np.ndarray, strength: float, rng: random.Random) -> np.ndarray:
    height, width = image.shape[:2]
    noise = np.random.default_rng(rng.getrandbits(32))
    knots = noise.standard_normal((4, width // 11 + 2, 2), np.float32) * strength
    field = cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC)
    columns = field[..., 0] + np.arange(width, dtype=np.float32)
    rows = field[..., 1] + np.arange(height, dtype=np.float32)[:, None]
    border = cv2.BORDER_CONSTANT if image.ndim == 2 else cv2.BORDER_REPLICATE
    return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=border)


def vary_strokes(mask: np.ndarray, rng: random.Random) -> np.ndarray:
    """Warp the strokes and change their weight, to multiply the few dozen faces."""
    if rng.random() < 0.5:
        mask = warp_elastically(mask, rng.uniform(0.4, 1.3), rng)
    roll = rng.random()
    if roll < 0.08 and cv2.mean(mask)[0] < 65:
        return cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3)))
    if roll < 0.32 and cv2.mean(mask)[0] < 105:
        return cv2.dilate(mask, np.ones(rng.choice(((1, 2), (2, 1), (2, 2), (1, 3))), np.uint8))
    if roll > 0.85 and cv2.mean(mask)[0] > 110:
        return cv2.erode(mask, np.ones(rng.choice(((1, 2), (2, 1), (2, 2))), np.uint8))
    return mask
