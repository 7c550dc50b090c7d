"""Pages with a box for each character. They replace the paper's data, which is unavailable."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from mser_ocr.engine import Engine
from mser_ocr.evaluation.box_files import format_box_rows
from mser_ocr.evaluation.box_scores import BoxedText
from mser_ocr.ocr.boxes import NO_BOXES
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.quads import contains_centres
from mser_ocr.training.alphabet import FULL_WIDTH, build_default_alphabet, to_classes
from mser_ocr.training.synthesis.assets import Photo, SynthesisAssets, load_photos
from mser_ocr.training.synthesis.corpus import Corpus, read_text_files
from mser_ocr.training.synthesis.degrade import degrade_image
from mser_ocr.training.synthesis.fonts import Fonts
from mser_ocr.training.synthesis.page_samples import draw_line
from mser_ocr.training.synthesis.typeset import typeset_line

_WIDTH, _BAND_HEIGHT, _BAND_COUNT = 750, 250, 3
_HEIGHTS = (16, 56)
_MARGIN = 12
_POOL_SIZE = 200_000


@dataclass
class BoxedPage:
    pixels: np.ndarray
    chars: BoxedText
    # Quads of text whose characters have no boxes.
    unboxed: list[np.ndarray] = field(default_factory=list)

    def save_files(self, stem: Path, quality: int) -> None:
        Image.fromarray(self.pixels).save(stem.with_suffix(".jpg"), quality=quality)
        rows = format_box_rows(self.chars, len(self.pixels))
        stem.with_suffix(".box").write_text("".join(f"{row}\n" for row in rows), "utf-8")


def load_page_assets(
    fonts: Path, text: Path | None, labelled: Path | None, model: Path
) -> SynthesisAssets:
    photos = load_photos(labelled) if labelled else []
    corpus = _build_long_tailed_corpus(read_text_files(text) if text else [], photos)
    return SynthesisAssets(
        Fonts(fonts, build_default_alphabet() + FULL_WIDTH, model / "glyph-cache"), corpus, photos
    )


def _build_long_tailed_corpus(sources: list[list[str]], photos: list[Photo]) -> Corpus:
    """Random characters follow the text's frequencies, or Zipf's law if there is no text."""
    alphabet, rng = build_default_alphabet(), random.Random(0)
    text = "".join(line for source in sources for line in source)
    zipf = [1 / rank for rank in range(1, len(alphabet) + 1)]
    pool = rng.choices(alphabet, zipf, k=_POOL_SIZE // 20) + rng.choices(text or " ", k=_POOL_SIZE)
    return Corpus("".join(pool), sources, [text for photo in photos for _, text in photo.lines])


def render_page(assets: SynthesisAssets, rng: random.Random) -> BoxedPage:
    """Render level lines in all paint styles, on bands of different backgrounds."""
    pixels = np.vstack(
        [assets.sample_background(_WIDTH, _BAND_HEIGHT, rng) for _ in range(_BAND_COUNT)]
    )
    texts: list[str] = []
    boxes = [NO_BOXES]
    for top, height in _iter_rows(rng):
        left = rng.randint(_MARGIN, _WIDTH // 4)
        while line := typeset_line(
            assets.corpus.sample_line(rng), assets.fonts.sample_faces(rng), rng
        ):
            length = round(height * line.mask.shape[1] / line.mask.shape[0])
            if left + length > _WIDTH - _MARGIN:
                break
            ink = LineBox(left + length / 2, top + height / 2, length, height, 0)
            draw_line(pixels, line, ink, rng)
            scale = np.divide((length, height), line.mask.shape[::-1])
            inked = line.boxes[[char != " " for char in line.text]]
            boxes.append((inked * np.tile(scale, 2) + (left, top) * 2).round())
            texts += line.text.replace(" ", "")
            left += length + round(height * rng.uniform(3.5, 6))
    return BoxedPage(pixels, BoxedText(texts, np.vstack(boxes)))


def render_degraded_page(assets: SynthesisAssets, rng: random.Random) -> BoxedPage:
    page = render_page(assets, rng)
    page.pixels = degrade_image(page.pixels, rng.choice((1, 1, 1, rng.uniform(0.7, 1))), rng)
    return page


def _iter_rows(rng: random.Random) -> Iterator[tuple[int, int]]:
    for band in range(_BAND_COUNT):
        top = _MARGIN
        while True:
            height = round(math.exp(rng.uniform(*map(math.log, _HEIGHTS))))
            if top + height > _BAND_HEIGHT - _MARGIN:
                break
            yield band * _BAND_HEIGHT + top, height
            top += round(height * rng.uniform(1.35, 2))


def label_real_page(photo: Photo, engine: Engine) -> BoxedPage:
    """MTWI labels only lines. Use the engine's boxes where its text mostly matches a label."""
    quads = [box.get_corners() for box, _ in photo.lines]
    labels = [to_classes(text).replace(" ", "") for _, text in photo.lines]
    lines = engine.read(photo.pixels).lines
    texts: list[str] = []
    boxes, boxed = [], set()
    for line_index, label_index in np.argwhere(
        contains_centres(quads, [line.quad for line in lines])
    ).tolist():
        chars, label = lines[line_index].chars, labels[label_index]
        agreeing = sum(char.text == expected for char, expected in zip(chars, label, strict=False))
        if len(chars) == len(label) and agreeing > len(label) / 2 and label_index not in boxed:
            texts += label
            boxes += [char.box for char in chars]
            boxed.add(label_index)
    unboxed = [quad for index, quad in enumerate(quads) if index not in boxed]
    unboxed += [box.get_corners() for box in photo.illegible]
    return BoxedPage(photo.pixels, BoxedText(texts, np.array(boxes, float).reshape(-1, 4)), unboxed)
