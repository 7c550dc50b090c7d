"""Draws the result of each step: proposals, kept regions, lines and text."""

import cv2
import numpy as np
from PIL import Image, ImageDraw

from mser_ocr.engine import Steps
from mser_ocr.ocr import typeface

RED, AMBER, GREEN, BLUE = (230, 30, 30), (255, 160, 0), (0, 170, 60), (20, 90, 240)


def draw_boxes(pixels: np.ndarray, boxes: np.ndarray, colour: tuple[int, ...]) -> np.ndarray:
    canvas = pixels.copy()
    for x0, y0, x1, y1 in boxes.round().astype(int).tolist():
        cv2.rectangle(canvas, (x0, y0), (x1 - 1, y1 - 1), colour)
    return canvas


def draw_steps(steps: Steps) -> dict[str, Image.Image]:
    pixels = steps.frame.pixels
    chars = [char for line in steps.lines for char in line.chars]
    quads = [np.array(line.quad, np.int32).reshape(4, 2) for line in steps.lines]
    faded = draw_boxes(pixels // 8 + 224, np.array([char.box for char in chars]), GREEN)
    pictures = {
        "1-proposals": draw_boxes(pixels, steps.proposed, RED),
        "2-kept": draw_boxes(pixels, steps.kept, GREEN),
        "3-lines": cv2.polylines(pixels.copy(), quads, True, BLUE, 2),
        "4-text": faded,
    }
    images = {name: Image.fromarray(picture) for name, picture in pictures.items()}
    draw = ImageDraw.Draw(images["4-text"])
    for line, quad in zip(steps.lines, quads, strict=True):
        font = typeface.load_font(max(8, round(0.8 * float(np.linalg.norm(quad[3] - quad[0])))))
        for char in line.chars:
            x0, y0, x1, y1 = char.box
            colour = RED if char.alternatives else (0, 0, 0)
            draw.text(((x0 + x1) / 2, (y0 + y1) / 2), char.text, colour, font, anchor="mm")
    return images
