"""Rendered training crops for the readers, framed as variably as the detector frames lines."""

import math
import random
from dataclasses import dataclass, field

import cv2
import numpy as np

from mser_ocr.models.reader_net import HEIGHT
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.recognition.crops import round_to_frames
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.colours import sample_colour
from mser_ocr.training.synthesis.degrade import degrade_image
from mser_ocr.training.synthesis.lettering import curve_baseline, vary_lettering, vary_strokes
from mser_ocr.training.synthesis.paint import paint_text
from mser_ocr.training.synthesis.seals import stamp_seal
from mser_ocr.training.synthesis.typeset import TypesetLine, typeset_line


@dataclass
class LineSample:
    pixels: np.ndarray
    text: str = ""
    # The column of each character's centre.
    centres: np.ndarray = field(default_factory=lambda: np.zeros(0))
    turns: int = 0
    # The labels of real lines mostly omit spaces.
    has_space_labels: bool = True


def render_line(assets: SynthesisAssets, rng: random.Random) -> LineSample:
    turns = rng.choices(range(4), (93, 3.5, 2.7, 0.8))[0]
    line = _typeset_sample(assets, turns, rng)
    is_small_print = rng.random() < 0.14
    ink = line.mask
    if not is_small_print:
        ink = vary_strokes(vary_lettering(line, rng), rng)
        ink = curve_baseline(ink, rng) if rng.random() < 0.08 else ink
    matrix, width = _sample_framing(ink.shape, rng)
    text_height = len(ink) * matrix[1, 1]
    mask = cv2.warpAffine(ink, matrix, (width, HEIGHT))
    for side in (-1, 1):
        if rng.random() < 0.2:  # part of the line above or below
            neighbour = matrix.copy()
            neighbour[:, 2] += rng.uniform(-30, 30), side * text_height * rng.uniform(0.98, 1.3)
            mask = cv2.max(mask, cv2.warpAffine(ink, neighbour, (width, HEIGHT)))
    pixels = assets.sample_background(width, HEIGHT, rng)
    if is_small_print:
        paint_text(pixels, mask, text_height, rng, plain=True)
    else:
        _paint_segments(pixels, mask, text_height, assets, rng)
    if rng.random() < 0.05:
        start, end = ((x, rng.randrange(HEIGHT)) for x in (0, width))
        cv2.line(pixels, start, end, sample_colour(rng), 1, cv2.LINE_AA)
    if rng.random() < 0.07:
        along, across = (rng.uniform(0.6, 1.5) for _ in range(2))
        pixels = cv2.GaussianBlur(pixels, (0, 0), along, sigmaY=across)
    scale = rng.uniform(0.48, 0.95) if rng.random() < 0.28 else 1
    pixels = degrade_image(pixels, rng.uniform(0.29, 0.58) if is_small_print else scale, rng)
    columns = (line.boxes[:, 0] + line.boxes[:, 2]) / 2
    centres = matrix[0, 0] * columns + matrix[0, 1] * len(ink) / 2 + matrix[0, 2]
    return LineSample(pixels, line.text, centres, turns)


def render_empty_line(assets: SynthesisAssets, rng: random.Random) -> LineSample:
    return LineSample(assets.sample_background(round_to_frames(rng.uniform(32, 128)), HEIGHT, rng))


def _typeset_sample(assets: SynthesisAssets, turns: int, rng: random.Random) -> TypesetLine:
    corpus = assets.corpus
    while True:
        text, gap = corpus.sample_chinese(rng)[:7] if turns % 2 else corpus.sample_line(rng), None
        if rng.random() < (0.2 if turns % 2 else 0.03):
            text, gap = corpus.sample_sparse(rng), rng.choice((None, None, rng.uniform(0.3, 3)))
        faces = assets.fonts.sample_faces(rng)
        if line := typeset_line(text[::-1] if turns == 2 else text, faces, rng, turns, gap):
            return line


def _sample_framing(shape: tuple[int, ...], rng: random.Random) -> tuple[np.ndarray, int]:
    """Return the affine transform from an ink mask of `shape` to its crop, and the crop's width."""
    ink_height, ink_width = shape
    above, below = (min(0.4, max(-0.05, rng.gauss(0.11, 0.085))) for _ in range(2))
    scale = HEIGHT / (ink_height * (1 + above + below))
    stretch = math.exp(rng.gauss(0, rng.choice((0.1, 0.1, 0.22))))
    if ink_width < 10 * ink_height and rng.random() < 0.04:
        stretch = rng.uniform(1.3, 2.8)
    x_scale = scale * stretch
    before, after = (HEIGHT * rng.uniform(0.05, 0.5) for _ in range(2))
    width = round_to_frames(before + ink_width * x_scale + after)
    slant = rng.uniform(-0.38, 0.2) if rng.random() < 0.2 else 0
    tilt = rng.gauss(0, rng.choice((0.5, 2.5))) / max(width, 40)
    matrix = np.array([[x_scale, slant * scale, 0], [tilt * x_scale, scale, 0]])
    centre = before + ink_width * x_scale / 2, (above + 0.5) * ink_height * scale
    matrix[:, 2] = centre - matrix[:, :2] @ (ink_width / 2, ink_height / 2)
    return matrix, width


def _paint_segments(
    pixels: np.ndarray, mask: np.ndarray, size: float, assets: SynthesisAssets, rng: random.Random
) -> None:
    """Paint the line, which may change style or background midway or lie under a seal."""
    roll, width = rng.random(), mask.shape[1]
    split = round(width * rng.uniform(0.2, 0.8))
    if roll < 0.06:
        pixels[:, split:] = assets.sample_background(width, HEIGHT, rng)[:, split:]
    if 0.03 < roll < 0.11:
        for segment in (slice(split), slice(split, None)):
            painted = pixels[:, segment].copy()
            paint_text(painted, mask[:, segment].copy(), size, rng)
            pixels[:, segment] = painted
    elif roll > 0.96 and width > 3 * HEIGHT:
        paint_text(pixels, mask, size, rng, plain=True)
        stamp_seal(pixels, LineBox(width / 2, HEIGHT / 2, width, size, 0), assets, rng)
    else:
        paint_text(pixels, mask, size, rng)
