"""The engine's step for loose characters: select regions, locate cells, chain, read and merge."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import numpy as np

from mser_ocr.models import checkpoint
from mser_ocr.models.bigrams import Bigrams
from mser_ocr.models.character_net import CharacterNet
from mser_ocr.ocr.boxes import compute_intersections
from mser_ocr.ocr.detection.text_maps import TextMaps
from mser_ocr.ocr.loose_characters.chaining import compute_direction, is_regular, link_cells
from mser_ocr.ocr.loose_characters.fragments import is_vertical
from mser_ocr.ocr.loose_characters.locator import CellLocator
from mser_ocr.ocr.loose_characters.merging import (
    build_line,
    replace_fragments,
    split_at_clean_lines,
)
from mser_ocr.ocr.loose_characters.pyramid import Pyramid
from mser_ocr.ocr.loose_characters.reading import ChainReader
from mser_ocr.ocr.loose_characters.trigger import SearchRegion, find_search_regions
from mser_ocr.ocr.loose_characters.validation import select_text_cells
from mser_ocr.ocr.quads import to_upright_boxes
from mser_ocr.ocr.recognition.strips import StripReader
from mser_ocr.page import Line

# How far a completed chain can extend beyond its region, in the region's largest cell sides.
_CONTEXT_SIZE = 3


class LooseCharacterFinder:
    def __init__(self, weights: Path, reader: StripReader, bigrams: Bigrams) -> None:
        self._locator = CellLocator(checkpoint.load_network(CharacterNet(), weights))
        self._reader, self._bigrams = ChainReader(reader, bigrams), bigrams

    def merge_lines(
        self, pixels: np.ndarray, text_maps: list[TextMaps], lines: list[Line], frame_index: int
    ) -> list[Line]:
        """Return `lines` with a line for each accepted chain in place of the chain's fragments."""
        regions = find_search_regions(text_maps, lines, (pixels.shape[1], pixels.shape[0]))
        if not regions:
            return lines
        merged, boxes = list(lines), to_upright_boxes([line.quad for line in lines])
        for region in regions:
            # Only nearby lines are compared with a chain, since a long page has thousands.
            context = region.box + _CONTEXT_SIZE * region.max_side * np.array([[-1, -1, 1, 1]])
            is_nearby = compute_intersections(boxes, context) > 0
            nearby = list(compress(merged, is_nearby))
            for chain in self._find_chains(pixels, region, nearby):
                if line_and_cells := self._read_line(pixels, chain, text_maps[0], frame_index):
                    nearby = replace_fragments(nearby, *line_and_cells, self._bigrams)
            merged = [*compress(merged, ~is_nearby), *nearby]
            boxes = np.vstack([boxes[~is_nearby], to_upright_boxes([line.quad for line in nearby])])
        return merged

    def _find_chains(
        self, pixels: np.ndarray, region: SearchRegion, lines: list[Line]
    ) -> Iterator[np.ndarray]:
        pyramid = Pyramid.from_region(pixels, region.box, region.character_side)
        for chain in link_cells(self._locator.locate_cells(pyramid, region.max_side)):
            for part in _select_irregular_parts(chain, lines):
                completed = self._locator.complete_chain(pixels, part)
                yield from _select_irregular_parts(completed, lines)

    def _read_line(
        self, pixels: np.ndarray, chain: np.ndarray, maps: TextMaps, frame_index: int
    ) -> tuple[Line, np.ndarray] | None:
        """Return the chain's line with its cells, or None if the chain is not text."""
        result = self._reader.read_chain(pixels, chain)
        is_text = select_text_cells(result, self._bigrams)
        if not is_text.any():
            return None
        cells, size = chain[is_text], (pixels.shape[1], pixels.shape[0])
        return build_line(cells, result.select_characters(is_text), maps, frame_index, size), cells


def _select_irregular_parts(chain: np.ndarray, lines: list[Line]) -> list[np.ndarray]:
    if is_regular(chain) or is_vertical(compute_direction(chain)):
        return []
    parts = split_at_clean_lines(chain, lines)
    return [part for part in parts if not is_regular(part)]
