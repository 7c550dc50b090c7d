"""Selection of the frames to read when an animation has too many."""

import zlib
from dataclasses import dataclass

import cv2
import numpy as np

from mser_ocr.ocr.decoding.image_file import Frame

_GRID_SIZE = 64
# Differences in a cell's edge strength up to this are dithering or compression noise.
_NOISE_LEVEL = 2


@dataclass
class _DistinctFrame:
    number: int
    duration_ms: float
    edge_strengths: np.ndarray


class FrameSelector:
    """Collects a small signature and the total display time of each distinct frame."""

    def __init__(self) -> None:
        self._frames: dict[int, _DistinctFrame] = {}

    def __len__(self) -> int:
        return len(self._frames)

    def add_frame(self, frame: Frame) -> bool:
        """Return whether the frame differs from all earlier ones."""
        checksum = zlib.crc32(frame.pixels.data)
        if earlier := self._frames.get(checksum):
            earlier.duration_ms += frame.duration_ms
            return False
        edge_strengths = _compute_edge_strengths(frame.pixels)
        self._frames[checksum] = _DistinctFrame(frame.number, frame.duration_ms, edge_strengths)
        return True

    def select_frames(self, count: int) -> set[int]:
        """Return the numbers of `count` frames, chosen greedily by display time and novelty.

        A frame's novelty is how far each cell's edge strength is from the nearest one that a
        selected frame has in that cell, summed over the cells. New text scores high; a fade, or
        an object that returns to earlier positions, scores low.
        """
        frames = list(self._frames.values())
        durations = np.array([frame.duration_ms for frame in frames], float)
        strengths = np.stack([frame.edge_strengths for frame in frames])
        # A frame that is shown for over twice its share of the time is read however small its
        # change. Frame 0 is the thumbnail that many viewers show.
        is_required = durations > 2 * durations.sum() / count
        is_required[0] = True
        distances = np.full_like(strengths, 255)
        selected: list[int] = []
        for _ in range(min(count, len(frames))):
            scores = durations * (1 + distances.sum(1, float))
            scores[is_required] = np.inf
            scores[selected] = -1
            selected.append(best := int(scores.argmax()))
            difference = np.maximum(strengths, strengths[best]) - np.minimum(
                strengths, strengths[best]
            )
            np.minimum(distances, difference * (difference > _NOISE_LEVEL), out=distances)
        return {frames[index].number for index in selected}


def _compute_edge_strengths(pixels: np.ndarray) -> np.ndarray:
    """Return each grid cell's mean gradient, in the colour channel where it is strongest."""
    edges = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    cells = cv2.resize(edges, (_GRID_SIZE, _GRID_SIZE), interpolation=cv2.INTER_AREA)
    return cells.max(2).ravel()
