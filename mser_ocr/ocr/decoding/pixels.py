"""Conversion of any Pillow mode and EXIF orientation to upright RGB pixels."""

from collections.abc import Iterator

import cv2
import numpy as np
from PIL import ExifTags, Image

# Images are converted in bands of this size, so that no full-size intermediate copy is made.
_BAND_PIXELS = 200_000
_BACKDROP_GREYS = np.array([255, 0, 128, 192, 64])
# For each EXIF orientation: whether to transpose, and then OpenCV's flip code.
_ORIENTATIONS = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}


def get_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation. As in a browser, malformed EXIF data means upright."""
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except MemoryError:
        raise
    except Exception:  # Pillow's EXIF parser raises many types.
        return 1
    return orientation if isinstance(orientation, int) else 1


def apply_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    is_transposed, flip_code = _ORIENTATIONS.get(orientation, (False, None))
    if is_transposed:
        pixels = cv2.transpose(pixels)
    return pixels if flip_code is None else cv2.flip(pixels, flip_code, dst=pixels)


def convert_to_rgb(image: Image.Image) -> np.ndarray:
    """Return a new array, with deep greys stretched to 8 bits and transparency on a backdrop."""
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    if image.mode[0] in "IF":
        # Pillow's own conversion would clip these to white.
        ranges = [(grey.min(), grey.max()) for _, grey in _iter_grey_bands(image)]
        low, high = np.min(ranges), np.max(ranges)
        for rows, grey in _iter_grey_bands(image):
            pixels[rows] = ((grey - low) * (255 / ((high - low) or 1)))[..., None]
    elif image.has_transparency_data:
        backdrop = (_choose_backdrop(image),) * 3
        for rows, band in _iter_bands(image, "RGBA"):
            flattened = Image.new("RGB", band.size, backdrop)
            flattened.paste(band, mask=band)
            pixels[rows] = np.asarray(flattened)
    else:
        for rows, band in _iter_bands(image, "RGB"):
            pixels[rows] = np.asarray(band)
    return pixels


def fill_interlace_gaps(pixels: np.ndarray) -> None:
    """Replace the rows that a truncated interlaced image lacks with rows above, as browsers do."""
    # The last odd row is decoded last, so it still has the initial colour.
    missing_row = pixels[len(pixels) // 2 * 2 - 1].copy()
    for step in (4, 2, 1):
        for row in reversed(range(step, len(pixels), 2 * step)):
            if not np.array_equal(pixels[row], missing_row):
                break
            pixels[row] = pixels[row - step]


def _iter_bands(image: Image.Image, mode: str) -> Iterator[tuple[slice, Image.Image]]:
    row_count = max(1, _BAND_PIXELS // image.width)
    for top in range(0, image.height, row_count):
        band = image.crop((0, top, image.width, min(top + row_count, image.height)))
        yield slice(top, top + row_count), band if band.mode == mode else band.convert(mode)


def _iter_grey_bands(image: Image.Image) -> Iterator[tuple[slice, np.ndarray]]:
    for rows, band in _iter_bands(image, image.mode):
        yield rows, np.nan_to_num(np.asarray(band, np.float32), posinf=0, neginf=0)


def _choose_backdrop(image: Image.Image) -> int:
    """Return the grey that hides the fewest opaque pixels: text can be black, white or both."""
    histogram = np.zeros(256)
    for _, band in _iter_bands(image, "RGBA"):
        histogram += band.convert("L").histogram(band.getchannel("A"))
    hidden_counts = np.exp(-np.abs(np.arange(256) - _BACKDROP_GREYS[:, None]) / 20) @ histogram
    return int(_BACKDROP_GREYS[hidden_counts.argmin()])
