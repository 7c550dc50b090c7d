"""Training images for the detector: crops of real photos with text added, and rendered pages."""

import math
import random
from dataclasses import dataclass, field

import cv2
import numpy as np

from mser_ocr.ocr.geometry import LineBox, normalise_direction
from mser_ocr.ocr.recognition import crops
from mser_ocr.training.synthesis.assets import Photo, SynthesisAssets
from mser_ocr.training.synthesis.colours import sample_colour
from mser_ocr.training.synthesis.corpus import Corpus
from mser_ocr.training.synthesis.degrade import degrade_image, recolour_image
from mser_ocr.training.synthesis.lettering import convert_to_dot_matrix, vary_strokes
from mser_ocr.training.synthesis.paint import paint_text
from mser_ocr.training.synthesis.seals import stamp_seal
from mser_ocr.training.synthesis.typeset import TypesetLine, typeset_line

# The boxes of labelled lines extend about this far beyond the ink, in heights.
_LABEL_MARGIN = 0.07


@dataclass
class PageSample:
    pixels: np.ndarray
    lines: list[LineBox] = field(default_factory=list)
    illegible: list[LineBox] = field(default_factory=list)


def render_page_sample(assets: SynthesisAssets, size: int, rng: random.Random) -> PageSample:
    if assets.photos and rng.random() < 0.62:
        page = _crop_photo(rng.choice(assets.photos), size, rng)
        block_count = rng.choice((0, 0, 1, 2, 3))
    else:
        page, block_count = PageSample(assets.sample_background(size, size, rng)), rng.randint(1, 6)
    for _ in range(block_count):
        _add_block(page, assets, rng)
    if rng.random() < 0.5:
        page.pixels = degrade_image(page.pixels, rng.choice((1, 1, rng.uniform(0.65, 1))), rng)
    return page


def _crop_photo(photo: Photo, size: int, rng: random.Random) -> PageSample:
    # The detector also runs on the image at half scale.
    is_half_scale = rng.random() < 0.4
    span = size * math.exp(rng.gauss(0.65, 0.15) if is_half_scale else rng.gauss(0, 0.28))
    x, y = (side * rng.uniform(0.15, 0.85) for side in photo.pixels.shape[1::-1])
    if photo.lines and rng.random() < 0.65:
        target = rng.choice(photo.lines)[0]
        x, y = (centre + span * rng.uniform(-0.35, 0.35) for centre in (target.x, target.y))
    x, y = (
        min(max(centre, span * 0.4), max(side / 2, side - span * 0.4))
        for centre, side in zip((x, y), photo.pixels.shape[1::-1], strict=True)
    )
    angle = rng.choices((0, rng.gauss(0, 0.15), rng.uniform(0, 6.3), np.pi / 2), (66, 18, 12, 4))[0]
    window = LineBox(x, y, span, span, angle)

    def transform_box(box: LineBox) -> LineBox:
        x, y = window.from_image(np.array([box.x, box.y]))
        rotated = LineBox(x, y, box.length, box.height, normalise_direction(box.angle - angle))
        return rotated.scale_and_shift(size / span, size / 2, size / 2)

    pixels = recolour_image(crops.sample_box(photo.pixels, window, size, size), rng)
    lines = [transform_box(box) for box, _ in photo.lines]
    return PageSample(pixels, lines, [*map(transform_box, photo.illegible)])


def _add_block(page: PageSample, assets: SynthesisAssets, rng: random.Random) -> None:
    """Add a few stacked lines in one style."""
    size, occupied = len(page.pixels), page.lines + page.illegible
    height = min(170, 6 + math.exp(rng.gauss(2.6, 0.95)))
    vertical = rng.random() < 0.13
    angle = np.pi / 2 if vertical else rng.choices((0, rng.uniform(-0.9, 0.9)), (75, 25))[0]
    block = LineBox(rng.uniform(0, size), rng.uniform(0, size), 0, 0, angle)
    faces, style_seed = assets.fonts.sample_faces(rng), rng.random()
    stretch = math.exp(rng.gauss(0, 0.15))
    pitch, flush_left = height * rng.uniform(1.16, 1.8), rng.random() < 0.5
    gap = rng.uniform(0.5, 3) if rng.random() < 0.1 and 16 < height < 70 else None
    row_count = 1 if gap else rng.choice((1, 1, 1, 2, 3, 6 if height < 20 else 2))
    kinds = ("normal", "tight", "stretched", "dot matrix", "sealed")
    kind = "normal" if vertical or gap else rng.choices(kinds, (73, 10, 5, 5, 7))[0]
    if kind == "tight":
        pitch, row_count, flush_left = height * rng.uniform(0.97, 1.15), rng.randint(2, 5), True
    elif kind == "stretched":
        stretch = rng.uniform(1.5, 3.2)
    elif kind == "sealed":
        row_count = 1
    for row in range(row_count):
        text = _sample_text(assets.corpus, vertical or gap is not None, rng)
        if kind != "normal" and rng.random() < 0.8:
            text = assets.corpus.sample_chinese(rng, length=rng.randint(4, 9))
        elif height > 50 and not vertical and rng.random() < 0.25:
            text = assets.corpus.sample_chinese(rng)[0]
        row_gap = 0 if kind == "tight" else gap
        line = typeset_line(text[:5] if gap else text, faces, rng, int(vertical), row_gap)
        if line is None:
            continue
        length = height * stretch * line.mask.shape[1] / line.mask.shape[0]
        x, y = block.to_image(np.array([length / 2 - size / 4 if flush_left else 0, row * pitch]))
        ink = LineBox(x, y, length, height, angle)
        if any(ink.compute_intersection(other) for other in occupied):
            continue
        has_dots = kind == "dot matrix" and height > 14
        line.mask = (convert_to_dot_matrix if has_dots else vary_strokes)(line.mask, rng)
        is_plain = has_dots or height < 12 or kind in ("tight", "sealed")
        draw_line(page.pixels, line, ink, random.Random(style_seed), plain=is_plain)
        page.lines.append(ink.add_margin(_LABEL_MARGIN, _LABEL_MARGIN))
        if kind == "sealed" and 12 < height < 90:
            # Seal text that crosses the line counts as background, so the line stays separate.
            seal_boxes = stamp_seal(page.pixels, ink, assets, rng)
            page.lines += [
                box.add_margin(_LABEL_MARGIN, _LABEL_MARGIN)
                for box in seal_boxes
                if box.compute_intersection(ink) < 0.1 * box.area
            ]


def _sample_text(corpus: Corpus, only_chinese: bool, rng: random.Random) -> str:
    if rng.random() < 0.22:
        return corpus.sample_sparse(rng)
    return corpus.sample_chinese(rng) if only_chinese else corpus.sample_line(rng)


def draw_line(
    canvas: np.ndarray, line: TypesetLine, ink: LineBox, rng: random.Random, *, plain: bool = False
) -> None:
    """Paint `line` so that its ink fills the box. Unless `plain`, it gets a style or a ribbon."""
    surround = ink.add_margin(0.3, 0.07).get_corners()
    padding = 3 if plain else 3 + 0.15 * ink.height
    left, top = np.maximum(0, surround.min(0) - padding).astype(int)
    right, bottom = np.minimum(canvas.shape[1::-1], surround.max(0) + padding + 1).astype(int)
    if right - left < 2 or bottom - top < 2:
        return
    size = max(1, round(ink.length)), max(1, round(ink.height))
    interpolation = cv2.INTER_AREA if ink.height < len(line.mask) else cv2.INTER_CUBIC
    mask = cv2.resize(line.mask, size, interpolation=interpolation)
    matrix = np.column_stack([ink.axes.T, (ink.get_corners()[0] - (left, top)).round()])
    patch = canvas[top:bottom, left:right].copy()
    if rng.random() < 0.2 and not plain:
        ribbon = (surround - (left, top)).round().astype(np.int32)
        cv2.fillConvexPoly(patch, ribbon, sample_colour(rng), cv2.LINE_AA)
    mask = cv2.warpAffine(mask, matrix, patch.shape[1::-1])
    paint_text(patch, mask, ink.height, rng, plain=plain)
    canvas[top:bottom, left:right] = patch
