"""Training samples for the paper's filters and recognisers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from mser_ocr.ocr.boxes import find_best_overlaps, from_centres, get_centres, get_sizes
from mser_ocr.ocr.quads import contains_points
from mser_ocr.paper.detector import Tile
from mser_ocr.paper.glyphs import cut_glyphs
from mser_ocr.paper.overlaps import compute_offsets
from mser_ocr.training.synthesis.boxed_pages import BoxedPage
from mser_ocr.training.synthesis.fonts import CELL, Fonts

# By intersection over union with the nearest true box.
BACKGROUND, CHARACTER = 0.4, 0.6


@dataclass
class LabelledTile:
    """Each proposal's target is its overlap with a true box, then the offsets to that box."""

    pixels: np.ndarray
    boxes: np.ndarray
    targets: np.ndarray

    @classmethod
    def from_tile(cls, tile: Tile, page: BoxedPage) -> LabelledTile:
        boxes, truth = tile.to_image(tile.boxes), page.chars.boxes
        targets = np.zeros((len(boxes), 5), np.float32)
        nearest, targets[:, 0] = find_best_overlaps(boxes, truth)
        touching = targets[:, 0] > 0
        targets[touching, 1:] = compute_offsets(boxes[touching], truth[nearest[touching]])
        known = ~contains_points(page.unboxed, get_centres(boxes)).any(1)
        return cls(tile.pixels, tile.boxes[known], targets[known])


def sample_balanced(overlaps: np.ndarray, max_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return indices of equally many characters and background boxes, at most `max_count`."""
    kinds = np.flatnonzero(overlaps >= CHARACTER), np.flatnonzero(overlaps < BACKGROUND)
    count = min(max_count // 2, *map(len, kinds))
    return np.concatenate([rng.choice(kind, count, replace=False) for kind in kinds])


@dataclass
class Glyphs:
    pixels: np.ndarray
    codes: np.ndarray

    @classmethod
    def from_boxes(
        cls, pixels: np.ndarray, boxes: np.ndarray, text: Iterable[str], rng: np.random.Generator
    ) -> Glyphs:
        """Crop with jittered boxes, to imitate a detector's errors."""
        sides = get_sizes(boxes)
        shifts, size_changes = rng.normal(0, 0.035, (2, *sides.shape)) * (sides + 4)
        jittered = from_centres(
            get_centres(boxes) + shifts, np.maximum(1, sides + 1.5 * size_changes)
        )
        return cls(cut_glyphs(pixels, jittered), np.array([*map(ord, text)], int))

    @classmethod
    def from_parts(cls, parts: list[Glyphs]) -> Glyphs:
        return cls(
            np.concatenate([part.pixels for part in parts]),
            np.concatenate([part.codes for part in parts]),
        )

    def select_classes(self, codes: np.ndarray) -> Glyphs:
        kept = np.isin(self.codes, codes)
        return Glyphs(self.pixels[kept], self.codes[kept])

    def list_classes(self) -> np.ndarray:
        """Return the distinct code points, most frequent first."""
        codes, counts = np.unique(self.codes, return_counts=True)
        return codes[np.argsort(-counts, kind="stable")]


def iter_font_glyphs(fonts: Fonts, codes: np.ndarray, rng: np.random.Generator) -> Iterator[Glyphs]:
    """Yield the transfer CNN's synthetic set: every character in every face, white on black."""
    for face in (*fonts.latin, *(face for style in fonts.styles for face in style)):
        text = [char for char in map(chr, codes) if char in face.slots]
        slots = [face.slots[char] for char in text]
        if slots:
            boxes = np.array(face.metrics, float)[slots, 1:]
            boxes[:, 1::2] += CELL * np.arange(len(slots))[:, None]
            yield Glyphs.from_boxes(face.glyphs[slots].reshape(-1, CELL), boxes, text, rng)
