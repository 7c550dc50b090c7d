"""Stamps a seal, which is a ring around rotated text, over other text."""

import random

import cv2
import numpy as np

from mser_ocr.ocr.geometry import LineBox
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.colours import blend_ink, sample_colour
from mser_ocr.training.synthesis.typeset import typeset_line


def stamp_seal(
    canvas: np.ndarray, line: LineBox, assets: SynthesisAssets, rng: random.Random
) -> list[LineBox]:
    """Stamp `canvas` in place over `line`, and return the boxes of the seal's own text."""
    offset = rng.uniform(-0.35, 0.35) * line.length, rng.gauss(0, 0.5) * line.height
    x, y = line.to_image(np.array(offset)).tolist()
    radius = line.height * rng.uniform(1.2, 3)
    seal = LineBox(x, y, 2 * radius, 2 * radius, rng.uniform(-0.55, 0.55))
    mask: np.ndarray = np.zeros(canvas.shape[:2], np.uint8)
    thickness = max(1, round(radius * rng.uniform(0.025, 0.07)))
    if rng.random() < 0.8:
        for scale in (1, 0.88)[: rng.choice((1, 1, 2))]:
            centre = round(x), round(y)
            cv2.circle(mask, centre, round(radius * scale), (255,), thickness, cv2.LINE_AA)
    else:
        cv2.polylines(mask, [seal.get_corners().astype(np.int32)], True, (255,), thickness)
    faces, boxes = assets.fonts.sample_faces(rng), []
    for row_offset, length in rng.choice((((0, 1.7),), ((-0.2, 1.7), (0.42, 1.1)))):
        text = assets.corpus.sample_chinese(rng, length=rng.randint(3, 5))
        if row := typeset_line(text, faces, rng, gap=0.02):
            rows, columns = row.mask.shape
            scale = radius * min(length * rng.uniform(0.8, 1) / columns, 0.55 / rows)
            row_x, row_y = seal.to_image(np.array([0, row_offset * radius])).tolist()
            box = LineBox(row_x, row_y, columns * scale, rows * scale, seal.angle)
            matrix = np.column_stack([box.axes.T * scale, box.get_corners()[0]])
            mask = cv2.max(mask, cv2.warpAffine(row.mask, matrix, mask.shape[::-1]))
            boxes.append(box)
    red = rng.uniform(170, 255), rng.uniform(0, 60), rng.uniform(0, 60)
    colour = red if rng.random() < 0.75 else sample_colour(rng)
    blend_ink(canvas, mask, colour, rng.uniform(0.55, 1))
    return boxes
