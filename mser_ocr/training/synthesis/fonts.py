"""Fonts as atlases of pre-rendered glyphs, so that typesetting a line only copies pixels."""

import hashlib
import random
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from fontTools.ttLib import TTCollection, TTFont
from PIL import Image, ImageDraw, ImageFont

from mser_ocr.errors import InputError
from mser_ocr.text import is_han
from mser_ocr.training.workers import map_in_workers

EM = 40
CELL = 56
BASELINE = 42
BEARING = 6
_SUFFIXES = {".ttf", ".ttc", ".otf", ".woff", ".woff2"}


@dataclass(frozen=True)
class Face:
    glyphs: np.ndarray
    slots: dict[str, int]
    # For each glyph: its advance, then its ink's left, top, right and bottom in the cell.
    metrics: list[list[int]]


class Fonts:
    """The faces under a directory. Each subdirectory is a style; styles are sampled equally.

    Within a style, a directory is one face sliced by Unicode range. A name such as `song@12.ttf`
    draws that face's 12 px bitmaps.
    """

    def __init__(
        self, directory: Path, characters: str, cache: Path, worker_count: int = 0
    ) -> None:
        styles = defaultdict(list)
        self.latin: list[Face] = []
        paths = [
            path
            for path in sorted([*directory.glob("[!.]*"), *directory.glob("[!.]*/*")])
            if path.suffix.lower() in _SUFFIXES or (path.is_dir() and path.parent != directory)
        ]
        build = partial(_build_atlas, characters=characters, cache=cache)
        for path, atlas in zip(paths, map_in_workers(build, paths, worker_count), strict=True):
            face = _load_face(*atlas)
            if any(map(is_han, face.slots)):
                styles[path.parent].append(face)
            elif "A" in face.slots:
                self.latin.append(face)
        if not styles:
            raise InputError(
                f"no Chinese font under {directory}; scripts/fetch_fonts.sh fetches some"
            )
        self.styles = list(styles.values())
        self.fallback = max((f for faces in self.styles for f in faces), key=lambda f: len(f.slots))

    def sample_faces(self, rng: random.Random) -> list[Face]:
        """Return the faces of one line, in lookup order."""
        chinese = [rng.choice(rng.choice(self.styles)) for _ in range(2)]
        latin = [rng.choice(self.latin)] if self.latin and rng.random() < 0.55 else []
        return [*latin, *chinese, self.fallback]


def _build_atlas(path: Path, characters: str, cache: Path) -> tuple[Path, Path]:
    """Return the paths of the face's cached glyphs and metrics, rendering them if necessary."""
    identity = f"{path.parent.name}/{path.name}{path.stat().st_size}{characters}"
    key = hashlib.sha256(identity.encode()).hexdigest()[:20]
    glyph_file, metric_file = cache / f"{key}.npy", cache / f"{key}-metrics.npy"
    if not metric_file.exists():
        drawn = _draw_face(path, characters)
        cache.mkdir(parents=True, exist_ok=True)
        np.save(glyph_file, np.array([cell for cell, _ in drawn.values()], np.uint8))
        np.save(metric_file, np.array([(ord(c), *sizes) for c, (_, sizes) in drawn.items()], int))
    return glyph_file, metric_file


def _load_face(glyph_file: Path, metric_file: Path) -> Face:
    table = np.load(metric_file).tolist()
    slots = {chr(row[0]): slot for slot, row in enumerate(table)}
    return Face(np.asarray(np.load(glyph_file, mmap_mode="r")), slots, [row[1:] for row in table])


def _draw_face(path: Path, characters: str) -> dict[str, tuple[np.ndarray, tuple[int, ...]]]:
    size = int(path.stem.rpartition("@")[2]) if "@" in path.stem else EM
    scale = size / EM
    files = (
        [f for f in sorted(path.iterdir()) if f.suffix in _SUFFIXES] if path.is_dir() else [path]
    )
    drawn: dict[str, tuple[np.ndarray, tuple[int, ...]]] = {}
    for file in files:
        index = _find_simplified_index(file)
        covered = TTFont(file, fontNumber=index, lazy=True).getBestCmap()
        font = ImageFont.truetype(file, size, index, layout_engine=ImageFont.Layout.BASIC)
        for char in (c for c in characters if ord(c) in covered):
            cell = Image.new("L", (round(CELL * scale),) * 2)
            origin = round(BEARING * scale), round(BASELINE * scale)
            ImageDraw.Draw(cell).text(origin, char, 255, font, anchor="ls")
            cell = cell.resize((CELL, CELL), Image.Resampling.BILINEAR)
            if ink := cell.getbbox():
                drawn[char] = np.asarray(cell), (round(font.getlength(char) / scale), *ink)
    return drawn


def _find_simplified_index(file: Path) -> int:
    if file.suffix.lower() != ".ttc":
        return 0
    names = [font["name"].getBestFamilyName() for font in TTCollection(file, lazy=True)]
    return next((index for index, name in enumerate(names) if " SC" in name), 0)
