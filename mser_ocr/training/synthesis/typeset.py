"""Typesets a line of text as a mask, with each character's box."""

import random
from dataclasses import dataclass

import cv2
import numpy as np

from mser_ocr.text import is_han
from mser_ocr.training.alphabet import to_classes
from mser_ocr.training.synthesis.fonts import BASELINE, BEARING, CELL, EM, Face


@dataclass
class TypesetLine:
    """`mask` is cropped to the ink. `boxes` holds x0, y0, x1, y1 for each character, spaces too."""

    mask: np.ndarray
    text: str
    boxes: np.ndarray


def _sample_spacing(rng: random.Random) -> int:
    max_spacing = rng.choices((0.06, 0.3, 1.3), (0.74, 0.19, 0.07))[0]
    return round(EM * rng.uniform(-0.07, max_spacing))


def _sample_scales(text: str, rng: random.Random) -> list[float]:
    """Return a size for each character: equal, irregular, or with an emphasised part."""
    roll, reduced = rng.random(), rng.uniform(0.55, 0.85)
    if roll < 0.08:
        return [rng.uniform(0.7, 1.15) if rng.random() < 0.4 else 1 for _ in text]
    if roll < 0.12:
        start = rng.randint(0, len(text))
        emphasised = range(start, start + rng.randint(1, 4))
        return [1 if index in emphasised else reduced for index in range(len(text))]
    if roll < 0.3 and any(map(str.isdigit, text)):
        return [1.15 if char.isdigit() else reduced for char in text]
    return [1] * len(text)


def typeset_line(
    text: str, faces: list[Face], rng: random.Random, turns: int = 0, gap: float | None = None
) -> TypesetLine | None:
    """Rotate glyphs by `turns` quarters anticlockwise and space them `gap` ems apart, if given.

    Return None if no face covers any of `text`.
    """
    spacing = _sample_spacing(rng) if gap is None else round(EM * gap)
    if not any(map(is_han, text)):
        spacing = round(spacing * 0.4)
    scales = _sample_scales(text, rng)
    # Smaller glyphs share the centre line or the baseline.
    drop = 0 if turns else rng.choice((0, 0.4 * EM))
    mask = np.zeros((CELL, (len(text) + 1) * (CELL + EM + max(EM, spacing))), np.uint8)
    chars: list[str] = []
    boxes: list[tuple[float, ...]] = []
    pen = EM
    for char, scale in zip(text, scales, strict=True):
        face = next((face for face in faces if char in face.slots), None)
        if face is None:
            if char.isspace() and chars and chars[-1] != " ":
                space = round(EM * rng.uniform(0.25, 0.8 if is_han(chars[-1]) else 0.45))
                chars.append(" ")
                boxes.append((pen + BEARING, BASELINE - 1, pen + BEARING + space, BASELINE))
                pen += space + abs(spacing)
            continue
        glyph = face.glyphs[face.slots[char]]
        advance, left, top, right, bottom = face.metrics[face.slots[char]]
        if turns or scale != 1:
            glyph = _transform_glyph(glyph, advance, turns, scale, drop)
            left, top, width, height = cv2.boundingRect(glyph)
            right, bottom = left + width, top + height
            advance = round(scale * (EM if turns % 2 else advance))
        cell = mask[:, pen : pen + CELL]
        np.maximum(cell, glyph, out=cell)
        chars.append(char)
        boxes.append((pen + left, top, pen + right, bottom))
        pen += max(6, advance + (spacing if is_han(char) else round(spacing * 0.6)))
    if chars and chars[-1] == " ":
        del chars[-1], boxes[-1]
    x, y, width, height = cv2.boundingRect(mask[:, : pen + CELL])
    if height < EM * 0.4:
        return None
    cropped_boxes = np.array(boxes, float) - (x, y, x, y)
    return TypesetLine(
        mask[y : y + height, x : x + width], to_classes("".join(chars)), cropped_boxes
    )


def _transform_glyph(
    glyph: np.ndarray, advance: int, turns: int, scale: float, drop: float
) -> np.ndarray:
    centre = BEARING + advance / 2, BASELINE - 0.38 * EM
    matrix = cv2.getRotationMatrix2D(centre, 90 * turns, scale)
    matrix[0, 2] += (scale * (EM if turns % 2 else advance) - advance) / 2
    matrix[1, 2] += (1 - scale) * drop
    return cv2.warpAffine(glyph, matrix, (CELL, CELL))
