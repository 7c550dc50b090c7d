"""Draw images of kinds and sizes that the engine was not tuned to, a directory for each kind."""

import random

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mser_ocr.ocr.typeface import FONT
from mser_ocr.training.alphabet import build_default_alphabet
from mser_ocr.training.synthesis.corpus import Corpus


def _draw_background(width, height, noise):
    """Smooth shapes with grain, which costs a JPEG decoder about what a photo does."""
    shapes = Image.fromarray(noise.integers(110, 256, (height // 200 + 2, 8, 3), np.uint8))
    smooth = np.asarray(shapes.resize((width, height), Image.Resampling.BICUBIC))
    return Image.fromarray(smooth - noise.integers(0, 12, (height, width, 1), np.uint8))


def _draw_lines(image, size, pitch, fill, rng):
    corpus, font = Corpus(build_default_alphabet(), [], []), ImageFont.truetype(FONT, size)
    for y in range(size // 2, image.height - 2 * size + 1, pitch):
        text = "，".join(corpus.sample_chinese(rng) for _ in range(40))
        ImageDraw.Draw(image).text((size // 2, y), text[: int(fill * image.width / size)], 0, font)
    return image


def draw_kinds(directory):
    """Yield each kind's name and files."""
    rng, noise = random.Random(0), np.random.default_rng(0)

    def draw_photo(width, height, size, pitch):
        return _draw_lines(_draw_background(width, height, noise), size, pitch, 0.6, rng)

    def draw_small_print(height):
        return _draw_lines(Image.new("RGB", (790, height), "white"), 13, 19, 0.95, rng)

    kinds = {
        "Thumbnail, 100×100": (20, lambda: draw_photo(100, 100, 16, 48)),
        "Page, 790×3,000": (2, lambda: draw_photo(790, 3000, 28, 150)),
        "Page, 790×30,000": (1, lambda: draw_photo(790, 30000, 28, 150)),
        "Photo, 2.4 megapixels": (2, lambda: draw_photo(1900, 1265, 50, 200)),
        "Photo, 24 megapixels": (2, lambda: draw_photo(6000, 4000, 160, 630)),
        "Small print, 790×800": (2, lambda: draw_small_print(800)),
        "Small print, 790×8,000": (1, lambda: draw_small_print(8000)),
        "Noise, 800×800": (4, lambda: Image.fromarray(noise.integers(0, 256, (800, 800, 3), "B"))),
    }
    for name, (count, draw) in kinds.items():
        (directory / name).mkdir(parents=True)
        paths = [directory / name / f"{number}.jpg" for number in range(count)]
        for path in paths:
            draw().save(path, quality=90)
        yield name, paths
