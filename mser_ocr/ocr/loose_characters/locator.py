"""Turns a region's MSER proposals into character cells, with `CharacterNet` as the filter."""

import numpy as np
import torch

from mser_ocr.models import character_net as net
from mser_ocr.ocr.boxes import compute_hull, from_centres, get_sizes
from mser_ocr.ocr.loose_characters.cells import (
    CENTRE,
    NO_CELLS,
    SIDE,
    compute_distances,
    regress_cells,
    select_greedily,
)
from mser_ocr.ocr.loose_characters.chaining import (
    MIN_CHAIN_LENGTH,
    link_cells,
    predict_missing_cells,
)
from mser_ocr.ocr.loose_characters.pyramid import Pyramid

_MAX_PROPOSALS = 64
# For each pass of regression: the lowest score that survives, and the distance between centres,
# in mean sides, below which the lower-scoring of two cells is suppressed.
_PASSES = ((0.12, 0.35), (0.35, 0.7))
# The middle of a patch must span this many grey levels. This also excludes faint watermarks.
_CELL_PIXELS, _MIN_INK_CONTRAST = slice(10, 22), 20


class CellLocator:
    def __init__(self, network: net.CharacterNet) -> None:
        # The network is so small that the processor is the fastest device for it.
        self._network = net.prepare_inference(network)

    def locate_cells(self, pyramid: Pyramid, max_side: float) -> np.ndarray:
        """Return no cells if too few pass the filter to form a chain."""
        proposals = pyramid.propose_cells(max_side)[:_MAX_PROPOSALS]
        return self._filter_cells(pyramid, proposals, MIN_CHAIN_LENGTH)

    def complete_chain(self, pixels: np.ndarray, chain: np.ndarray) -> np.ndarray:
        """Return the chain with the characters next to it that MSER or the region left out."""
        predictions, side = predict_missing_cells(chain), float(np.median(chain[:, SIDE]))
        patches = from_centres(predictions[:, CENTRE], 2.5 * predictions[:, SIDE, None])
        box = compute_hull(patches).clip(0, pixels.shape[1::-1] * 2).astype(int)
        if get_sizes(box[None]).min() < side:
            return chain
        added = self._filter_cells(Pyramid.from_region(pixels, box, side), predictions, 1)
        added = added[~_find_conflicts(added, chain, _PASSES[-1][1]).any(1)]
        return max([chain, *link_cells(np.vstack([chain, added]))], key=len)

    def _filter_cells(self, pyramid: Pyramid, cells: np.ndarray, min_count: int) -> np.ndarray:
        for min_score, min_distance in _PASSES:
            patches = pyramid.sample_patches(cells)
            has_ink = np.ptp(patches[:, _CELL_PIXELS, _CELL_PIXELS], (1, 2)) >= _MIN_INK_CONTRAST
            if has_ink.sum() < min_count:
                return NO_CELLS
            outputs = self._network(torch.from_numpy(patches[has_ink]).float())
            scores = outputs[:, net.SCORE].sigmoid().numpy()
            is_kept = scores >= min_score
            cells, scores = regress_cells(cells[has_ink], outputs.numpy())[is_kept], scores[is_kept]
            cells = cells[select_greedily(_find_conflicts(cells, cells, min_distance), scores)]
        return cells


def _find_conflicts(cells: np.ndarray, others: np.ndarray, min_distance: float) -> np.ndarray:
    mean_sides = (cells[:, SIDE, None] + others[:, SIDE]) / 2
    return compute_distances(cells, others) < min_distance * mean_sides
