"""Samples lines from an image and converts them to the reader's input."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mser_ocr.models.reader_net import HEIGHT, STRIDE
from mser_ocr.ocr.geometry import LineBox

# The margin that the reader expects around a line's box, in line heights: along, across.
MARGIN = (0.25, 0.04)
# Empty columns between the lines of a strip.
GAP = 8
# The crops of an image with more pixels than this are not kept in memory.
_MAX_CACHED_PIXELS = 12_000_000


def sample_box(image: np.ndarray, box: LineBox, width: int, height: int) -> np.ndarray:
    """Return the box's pixels, upright, at `width` by `height`."""
    # Bilinear sampling skips thin strokes when it shrinks, so sample finely and then average.
    oversampling = min(4, max(1, round(box.height / height + 0.1)))
    along, across = box.length / (width * oversampling), box.height / (height * oversampling)
    cos, sin = math.cos(box.angle), math.sin(box.angle)
    # OpenCV cannot warp from an image over 32,767 px long, so it gets only the part it needs.
    rows = _clip_range(box.y, abs(sin) * box.length + abs(cos) * box.height, image.shape[0])
    columns = _clip_range(box.x, abs(cos) * box.length + abs(sin) * box.height, image.shape[1])
    back, up = (box.length - along) / 2, (box.height - across) / 2
    x = box.x - cos * back + sin * up - columns.start - 0.5
    y = box.y - sin * back - cos * up - rows.start - 0.5
    patch = cv2.warpAffine(
        image[rows, columns],
        np.array([[cos * along, -sin * across, x], [sin * along, cos * across, y]]),
        (width * oversampling, height * oversampling),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return (
        patch
        if oversampling == 1
        else cv2.resize(patch, (width, height), interpolation=cv2.INTER_AREA)
    )


def _clip_range(centre: float, extent: float, limit: int) -> slice:
    start = min(max(0, int(centre - extent / 2 - 2)), limit - 1)
    return slice(start, max(start + 1, int(centre + extent / 2 + 3)))


def round_to_frames(width: float) -> int:
    return max(2, round(width / STRIDE)) * STRIDE


@dataclass
class Crop:
    """Pixels from `pieces` of an image, side by side and equally wide.

    A level line is one piece. A vertical line has one for each character.
    """

    pieces: list[LineBox]
    pixels: np.ndarray

    @classmethod
    def from_image(cls, image: np.ndarray, pieces: list[LineBox]) -> Crop:
        crop = _UncachedCrop(image, pieces)
        return (
            crop
            if image.shape[0] * image.shape[1] > _MAX_CACHED_PIXELS
            else cls(pieces, crop.pixels)
        )

    @property
    def width(self) -> int:
        return self.pixels.shape[1]


class _UncachedCrop(Crop):
    """Samples its pixels at each use. Small print takes several times its image's memory."""

    def __init__(self, image: np.ndarray, pieces: list[LineBox]) -> None:
        self._image, self.pieces = image, pieces
        self._piece_width = round_to_frames(HEIGHT * pieces[0].length / pieces[0].height)

    @property
    def pixels(self) -> np.ndarray:  # type: ignore[override]
        samples = [sample_box(self._image, box, self._piece_width, HEIGHT) for box in self.pieces]
        return samples[0] if len(samples) == 1 else np.concatenate(samples, 1)

    @property
    def width(self) -> int:
        return self._piece_width * len(self.pieces)


def _measure_contrast(crop: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """Return YCrCb pixels, the affine map that standardises them, and their deviations.

    The map makes each channel light on dark.
    """
    colours = cv2.cvtColor(crop, cv2.COLOR_RGB2YCrCb)
    means, deviations = (values.ravel().tolist() for values in cv2.meanStdDev(colours))
    border_means = cv2.mean(colours[:: HEIGHT - 1])
    transform = np.zeros((3, 4))
    for channel, mean in enumerate(means):
        gain = math.copysign(1 / (math.hypot(*deviations) + 2), mean - border_means[channel])
        transform[channel, channel], transform[channel, -1] = gain, -gain * mean
    return colours, transform, deviations


def standardise_crop(crop: np.ndarray) -> np.ndarray:
    """Return the reader's float input: luma and two chroma channels, and a channel of ones."""
    colours, transform, _ = _measure_contrast(crop)
    return cv2.cvtColor(cv2.transform(colours.astype(np.float32), transform), cv2.COLOR_RGB2RGBA)


def quantize_crop(crop: np.ndarray, scale: float, zero_point: int) -> np.ndarray:
    """Return `zero_point + standardise_crop(crop) / scale` as uint8."""
    colours, transform, _ = _measure_contrast(crop)
    transform /= scale
    transform[:, -1] += zero_point
    quantized = cv2.cvtColor(_transform_pixels(colours, transform), cv2.COLOR_RGB2RGBA)
    quantized[..., -1] = round(zero_point + 1 / scale)
    return quantized


def extract_ink(crop: np.ndarray, mean: float, deviation: float) -> np.ndarray:
    """Return light-on-dark grey with about this mean and deviation, mixing channels by contrast."""
    colours, transform, deviations = _measure_contrast(crop)
    transform[:] = np.dot(deviations, transform) * (deviation / (math.hypot(*deviations) + 1e-6))
    transform[:, -1] += mean
    return cv2.extractChannel(_transform_pixels(colours, transform), 0)


def _transform_pixels(pixels: np.ndarray, transform: np.ndarray) -> np.ndarray:
    # For uint8, OpenCV vectorises only a 3×4 matrix that is not diagonal: over ten times faster.
    transform[0, 1] += 1e-5
    return cv2.transform(pixels, transform)
