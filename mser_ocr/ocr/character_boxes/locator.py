"""Computes tight character boxes from the MSER regions in each slot, then regresses them."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

from mser_ocr.models import checkpoint
from mser_ocr.ocr.boxes import NO_BOXES, expand_ranges, round_to_pixels
from mser_ocr.ocr.character_boxes.placement import Placement
from mser_ocr.ocr.character_boxes.regions import NO_REGIONS, Regions, build_ink_strip, find_regions
from mser_ocr.ocr.character_boxes.regression import BoxNet, compute_features
from mser_ocr.ocr.character_boxes.slots import Slots
from mser_ocr.ocr.recognition.recogniser import RecognisedLine

_OVERHANG = 2
# MSER's time grows faster than a strip's length.
_STRIP_COLUMNS = 16_384


@dataclass
class BoxEstimates:
    """The regression network's input, with a row for each character of a strip of lines."""

    placement: Placement
    regions: Regions
    lines: np.ndarray
    boxes: np.ndarray
    features: np.ndarray

    @classmethod
    def from_lines(cls, lines: list[RecognisedLine], mser: bool) -> BoxEstimates:
        placement = Placement([line.result.crop for line in lines])
        slots, strip = Slots.from_lines(lines, placement), build_ink_strip(lines, placement)
        kept, regions = find_regions(strip, lines, placement) if mser else (NO_BOXES, NO_REGIONS)
        return cls(
            placement,
            regions,
            slots.lines,
            *compute_features(strip, slots, _merge_regions(slots, kept)),
        )


def _merge_regions(slots: Slots, regions: np.ndarray) -> np.ndarray:
    """Return the hull of the regions in each character's slot, or infinities if it has none."""
    first = slots.right.searchsorted(regions[:, 0], "right")
    region, char = expand_ranges(
        first, np.maximum(0, slots.left.searchsorted(regions[:, 2]) - first)
    )
    (x0, y0, x1, y1), left, right = regions[region].T, slots.left[char], slots.right[char]
    cut_x0, cut_x1 = np.maximum(x0, left), np.minimum(x1, right)
    overlap = cut_x1 - cut_x0
    within = (overlap > 0.5 * (x1 - x0)) & (x0 >= left - _OVERHANG) & (x1 <= right + _OVERHANG)
    # Characters that touch share a region, which is cut at their borders.
    member = within | (overlap > 0.5 * (right - left))
    edges = np.where(within, x0, cut_x0), y0, -np.where(within, x1, cut_x1), -y1
    extremes = np.full((4, len(slots.left)), np.inf)
    for extreme, edge in zip(extremes, edges, strict=True):
        np.minimum.at(extreme, char[member], edge[member])
    return extremes.T * (1, 1, -1, -1)


class CharacterBoxLocator:
    def __init__(self, weights: Path, mser: bool) -> None:
        # The network is so small that the processor is the fastest device for it.
        self._network = checkpoint.load_network(BoxNet(), weights).requires_grad_(False)
        self._mser = mser

    def locate_boxes(self, lines: list[RecognisedLine]) -> tuple[list[np.ndarray], Regions]:
        """Return each line's boxes in image coordinates. Every line must have a character."""
        if not lines:
            return [], NO_REGIONS
        strips = np.cumsum([line.result.crop.width for line in lines]) // _STRIP_COLUMNS
        firsts = np.unique(strips, return_index=True)[1].tolist()
        boxes, regions = [], {}
        for first, last in pairwise([*firsts, len(lines)]):
            strip_boxes, regions[first] = self._locate_in_strip(lines[first:last])
            boxes += strip_boxes
        return boxes, Regions.from_strips(regions)

    def _locate_in_strip(self, lines: list[RecognisedLine]) -> tuple[list[np.ndarray], Regions]:
        estimates = BoxEstimates.from_lines(lines, self._mser)
        offsets = self._network(
            torch.from_numpy(estimates.features), torch.from_numpy(estimates.lines)
        )
        boxes = round_to_pixels(estimates.placement.to_image(estimates.boxes + offsets.numpy()))
        ends = np.bincount(estimates.lines).cumsum().tolist()
        return [boxes[start:end] for start, end in pairwise([0, *ends])], estimates.regions
