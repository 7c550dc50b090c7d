"""Rendered images of loose characters, with the cell of each."""

import math
import random
import string
from dataclasses import dataclass

import cv2
import numpy as np

from mser_ocr.ocr.loose_characters.cells import ANGLE, CENTRE, SIDE, compute_distances
from mser_ocr.text import is_han
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.degrade import degrade_image
from mser_ocr.training.synthesis.fonts import BASELINE, BEARING, EM, Face
from mser_ocr.training.synthesis.layouts import LAYOUTS, fit_canvas, sample_row
from mser_ocr.training.synthesis.paint import paint_text

# The height of the em square's centre above the baseline, in em.
EM_CENTRE_HEIGHT = 0.38
# Characters with few strokes resemble rules and frames, so they are oversampled.
_SPARSE_CHARACTERS = "一一一一一一一一一二二三十口品川小儿1111357"
_SPARSE_SHARE = 0.13


@dataclass
class Glyph:
    """A character's mask, with its font size and the centre of its em square in pixels."""

    mask: np.ndarray
    font_size: float
    centre: tuple[float, float]


def draw_glyphs(shape: tuple[int, ...], glyphs: list[Glyph], cells: np.ndarray) -> np.ndarray:
    """Return a mask of `shape` with each glyph scaled and rotated into its cell."""
    mask = np.zeros(shape[:2], np.uint8)
    for glyph, (x, y, side, angle) in zip(glyphs, cells.tolist(), strict=True):
        left, top = max(0, int(x - side)), max(0, int(y - side))
        target = mask[top : max(0, int(y + side)), left : max(0, int(x + side))]
        if target.size:
            centre = glyph.centre[0] - 0.5, glyph.centre[1] - 0.5
            matrix = cv2.getRotationMatrix2D(centre, -math.degrees(angle), side / glyph.font_size)
            matrix[:, 2] += np.subtract((x - left, y - top), glyph.centre)
            np.maximum(target, cv2.warpAffine(glyph.mask, matrix, target.shape[::-1]), out=target)
    return mask


def draw_frames(mask: np.ndarray, cells: np.ndarray, rng: random.Random) -> np.ndarray:
    """Put a circle or a square around each cell: an outline, or filled with the glyph cut out."""
    frames = np.zeros_like(mask)
    side, pitch = cells[0, SIDE], cells[1, 0] - cells[0, 0]
    radius = round(rng.uniform(0.69 * side, max(0.7 * side, pitch / 2)))
    thickness = rng.choice((cv2.FILLED, max(1, round(side * rng.uniform(0.02, 0.08)))))
    is_round = rng.random() < 0.75
    for x, y in cells[:, CENTRE].astype(int).tolist():
        if is_round:
            cv2.circle(frames, (x, y), radius, (255,), thickness, cv2.LINE_AA)
        else:
            half = round(0.9 * radius)
            cv2.rectangle(frames, (x - half, y - half), (x + half, y + half), (255,), thickness)
    return cv2.absdiff(frames, mask)


def render_loose_page(
    assets: SynthesisAssets, font_size: float, rng: random.Random
) -> tuple[np.ndarray, np.ndarray]:
    """Return RGB pixels and the cells of their Chinese characters and lone digits."""
    layout = rng.choice(list(LAYOUTS))
    cells = LAYOUTS[layout](rng.randint(3, 7), rng)
    if layout == "row":
        cells = _stack_rows(cells, rng)
    cells, (width, height) = fit_canvas(cells, font_size, font_size * rng.uniform(0.4, 1.2))
    pixels = assets.sample_background(width, height, rng)
    for _ in range(rng.choice((0, 0, 1, 2))):
        _draw_distractor(pixels, cells, font_size, assets, rng)
    faces = assets.fonts.sample_faces(rng)
    glyphs = [_get_glyph(char, faces) for char in _sample_text(assets, faces, len(cells), rng)]
    mask = draw_glyphs(pixels.shape, glyphs, cells)
    if layout == "framed":
        mask = draw_frames(mask, cells, rng)
    paint_text(pixels, mask, font_size, rng)
    return degrade_image(pixels, 1, rng), cells


def _stack_rows(row: np.ndarray, rng: random.Random) -> np.ndarray:
    """A paragraph of one to three rows, sometimes slanted."""
    spacing, angle = rng.uniform(1.05, 1.6), rng.choice((0, 0, rng.uniform(-0.7, 0.7)))
    offsets = [(rng.uniform(0, 1), index * spacing, 0, 0) for index in range(rng.randint(1, 3))]
    cells = np.vstack([row + offset for offset in offsets])
    cos, sin = math.cos(angle), math.sin(angle)
    cells[:, CENTRE], cells[:, ANGLE] = cells[:, CENTRE] @ [[cos, sin], [-sin, cos]], angle
    return cells


def _sample_text(assets: SynthesisAssets, faces: list[Face], count: int, rng: random.Random) -> str:
    text = ""
    while len(text) < count:
        for char in filter(is_han, assets.corpus.sample_chinese(rng)):
            choice = rng.choice(_SPARSE_CHARACTERS) if rng.random() < _SPARSE_SHARE else char
            text += choice * any(choice in face.slots for face in faces)
    return text[:count]


def _get_glyph(char: str, faces: list[Face]) -> Glyph:
    face = next(face for face in faces if char in face.slots)
    index = face.slots[char]
    centre = BEARING + face.metrics[index][0] / 2, BASELINE - EM_CENTRE_HEIGHT * EM
    return Glyph(face.glyphs[index], EM, centre)


def _draw_distractor(
    pixels: np.ndarray,
    cells: np.ndarray,
    font_size: float,
    assets: SynthesisAssets,
    rng: random.Random,
) -> None:
    """Draw negatives clear of `cells`: a row of Latin letters, or a row of polygons."""
    row = sample_row(rng.randint(2, 9), rng) * (0.6, 1, 1, 1)
    row[:, :ANGLE] *= font_size * rng.uniform(0.5, 1.3)
    row[:, CENTRE] += rng.uniform(-0.2, 0.7) * pixels.shape[1], rng.random() * pixels.shape[0]
    clearances = 0.6 * (row[:, SIDE, None] + cells[:, SIDE])
    row = row[(compute_distances(row, cells) > clearances).all(1)]
    if rng.random() < 0.7:
        letters = rng.choice((string.ascii_uppercase, string.ascii_lowercase))
        faces = assets.fonts.sample_faces(rng)
        glyphs = [_get_glyph(char, faces) for char in rng.choices(letters, k=len(row))]
        mask = draw_glyphs(pixels.shape, glyphs, row)
    else:
        mask = np.zeros(pixels.shape[:2], np.uint8)
        for x, y, side, _ in row[::2].tolist():
            offsets = [rng.uniform(-side, side) / 2 for _ in range(2 * rng.randint(3, 8))]
            corners = np.add(np.reshape(offsets, (-1, 2)), (x, y))
            cv2.fillPoly(mask, [corners.astype(np.int32)], (255,), cv2.LINE_AA)
    paint_text(pixels, mask, font_size, rng)
