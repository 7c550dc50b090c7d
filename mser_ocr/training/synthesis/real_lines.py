"""Augmented training crops of labelled lines."""

import math
import random
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mser_ocr.models.reader_net import HEIGHT
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.recognition import crops
from mser_ocr.text import is_han
from mser_ocr.training.synthesis.degrade import degrade_image, recolour_image
from mser_ocr.training.synthesis.lettering import warp_elastically
from mser_ocr.training.synthesis.line_samples import LineSample


@dataclass
class RealLine:
    image: np.ndarray
    box: LineBox
    text: str
    # Each character's centre along the line, in pixels from the centre of `box`.
    offsets: np.ndarray


def augment_real_line(line: RealLine, rng: random.Random) -> LineSample:
    box = line.box
    first, last, start, end = _sample_span(line, rng)
    x, y = box.to_image(np.array([(start + end) / 2, rng.gauss(0, 0.05) * box.height])).tolist()
    frame = LineBox(
        x,
        y,
        end - start,
        box.height * (1 + 2 * max(-0.06, rng.gauss(crops.MARGIN[1], 0.055))),
        box.angle + rng.gauss(0, 0.05) * box.height / max(end - start, box.height),
    )
    aspect = math.exp(rng.gauss(0, 0.14))
    width = crops.round_to_frames(HEIGHT * aspect * frame.length / frame.height)
    crop = crops.sample_box(line.image, frame, width, HEIGHT)
    if rng.random() < 0.3:
        slant = rng.uniform(-0.25, 0.25)
        shear = np.array([[1, slant, -slant * HEIGHT / 2], [0, 1, 0]])
        crop = cv2.warpAffine(crop, shear, (width, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < 0.5:
        crop = warp_elastically(crop, rng.uniform(0.3, 1), rng)
    crop = recolour_image(crop, rng)
    if rng.random() < 0.25:
        elsewhere = replace(frame, x=x + rng.gauss(0, 150), y=y + rng.gauss(0, 150))
        clutter = crops.sample_box(line.image, elsewhere.rotate_quarters(1), width, HEIGHT)
        weight = rng.uniform(0.15, 0.5)
        crop = cv2.addWeighted(crop, 1 - weight, clutter, weight, 0)
    if box.height > 18 and rng.random() < 0.6:
        crop = degrade_image(crop, rng.uniform(0.35, 1.2), rng)
    text, centres = line.text[first:last], (line.offsets[first:last] - start) * width / frame.length
    if rng.random() < 0.03:
        return LineSample(cv2.rotate(crop, cv2.ROTATE_180), text[::-1], width - centres[::-1], 2)
    return LineSample(crop, text, centres, has_space_labels=False)


def _sample_span(line: RealLine, rng: random.Random) -> tuple[int, int, float, float]:
    """Return a range of characters and its extent along the line.

    Random substrings keep a reader from memorising whole lines.
    """
    text, box = line.text, line.box
    start, end = (
        side * (box.length / 2 + box.height * (crops.MARGIN[0] + rng.uniform(-0.17, 0.2)))
        for side in (-1, 1)
    )
    boundaries = {0: start, len(text): end}
    if rng.random() < 0.5:
        for index in range(1, len(text)):
            if is_han(text[index - 1]) and is_han(text[index]):
                boundaries[index] = float(line.offsets[index - 1] + line.offsets[index]) / 2
    first, last = sorted(rng.sample(list(boundaries), 2))
    return first, last, boundaries[first], max(boundaries[last], boundaries[first] + 1)
