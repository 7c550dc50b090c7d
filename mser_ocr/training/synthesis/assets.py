"""The inputs of sample synthesis: fonts, text and optional labelled photos."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mser_ocr.errors import InputError
from mser_ocr.evaluation.labels import Label, load_labelled_images
from mser_ocr.ocr.decode import DecodeError, decode_frame
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.recognition.crops import sample_box
from mser_ocr.settings import OcrSettings
from mser_ocr.training.synthesis.colours import blend_ink, fill_flat, fill_gradient, sample_colour
from mser_ocr.training.synthesis.corpus import Corpus
from mser_ocr.training.synthesis.fonts import Fonts

# A background lower than this is for one line.
_MAX_LINE_HEIGHT = 64


@dataclass
class Photo:
    pixels: np.ndarray
    lines: list[tuple[LineBox, str]]
    illegible: list[LineBox]
    # At half size, with the text inpainted.
    blank: np.ndarray

    def has_text_in(self, window: LineBox) -> bool:
        boxes = (*self.illegible, *(box for box, _ in self.lines))
        return any(window.compute_intersection(box) for box in boxes)


def _to_line_box(label: Label) -> LineBox:
    box = LineBox.from_quad(label.quad)
    # A lone character, or a narrow pair, is taller than wide without being a vertical line.
    upright = len(label.text) == 1 or (label.text.isascii() and box.length < 1.6 * box.height)
    return box.rotate_quarters(-1) if upright and box.angle > np.pi / 4 else box


def _erase_text(pixels: np.ndarray, labels: list[Label]) -> np.ndarray:
    half = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    holes = np.zeros(half.shape[:2], np.uint8)
    for label in labels:
        cv2.fillPoly(holes, [(label.quad / 2).round().astype(np.int32)], (255,))
    holes = cv2.dilate(holes, np.ones((5, 5), np.uint8))
    coarse = cv2.resize(half, (48, 48), interpolation=cv2.INTER_AREA)
    blend_ink(half, holes, cv2.resize(cv2.medianBlur(coarse, 9), holes.shape[::-1]))
    return half


def _load_photo(path: Path, labels: list[Label]) -> Photo:
    try:
        pixels = decode_frame(path.read_bytes(), 0, OcrSettings())
    except DecodeError as error:
        raise InputError(f"{path}: {error}") from error
    lines = [(_to_line_box(label), label.text) for label in labels if label.legible]
    illegible = [_to_line_box(label) for label in labels if not label.legible]
    lines = [(box, text) for box, text in lines if box.height >= 2]
    return Photo(pixels, lines, illegible, _erase_text(pixels, labels))


def load_photos(directory: Path) -> list[Photo]:
    with ThreadPoolExecutor() as executor:
        return list(executor.map(lambda item: _load_photo(*item), load_labelled_images(directory)))


@dataclass
class SynthesisAssets:
    fonts: Fonts
    corpus: Corpus
    photos: list[Photo]

    def sample_background(self, width: int, height: int, rng: random.Random) -> np.ndarray:
        roll = rng.random()
        if roll < 0.62 and self.photos:
            return _crop_background(rng.choice(self.photos), width, height, rng)
        start, end, shape = sample_colour(rng), sample_colour(rng), (height, width)
        if roll < 0.86:
            return fill_flat(start, shape)
        pattern = fill_gradient(start, end, shape, rng)
        for _ in range(rng.choice((0, 0, 3, 12))):
            a, b = ((rng.randrange(width), rng.randrange(height)) for _ in range(2))
            cv2.line(pattern, a, b, sample_colour(rng), rng.randint(1, 6), cv2.LINE_AA)
        return cv2.addWeighted(pattern, 0.45, fill_flat(start, shape), 0.55, 0)


def _crop_background(photo: Photo, width: int, height: int, rng: random.Random) -> np.ndarray:
    zoom, is_line = rng.uniform(0.25, 1.3), height < _MAX_LINE_HEIGHT
    x, y = (side * rng.uniform(0.2, 0.8) for side in photo.blank.shape[1::-1])
    window = LineBox(x, y, width * zoom, height * zoom, rng.choice((0, rng.uniform(0, 6.3))))
    if is_line and zoom < 0.7 and not photo.has_text_in(full_size := window.scale_and_shift(2)):
        return sample_box(photo.pixels, full_size, width, height)
    return sample_box(photo.blank, window, width, height)
