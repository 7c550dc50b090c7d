"""An image file's frames, decoded as far as a browser would show them."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import cast

import numpy as np
import pi_heif
from PIL import Image, ImageFile, UnidentifiedImageError

from mser_ocr.ocr.decoding import jpeg
from mser_ocr.ocr.decoding.containers import get_webp_pixel_count, repair_container
from mser_ocr.ocr.decoding.limits import (
    DecodeError,
    check_available_memory,
    check_pixel_count,
    is_out_of_memory,
)
from mser_ocr.ocr.decoding.pixels import (
    apply_orientation,
    convert_to_rgb,
    fill_interlace_gaps,
    get_orientation,
)
from mser_ocr.settings import OcrSettings

_PILLOW_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")
# The further images in these are previews and depth maps, not frames.
_SINGLE_FRAME_FORMATS = ("JPEG", "MPO", "HEIF")
# These decoders write rows into the image as they go, so a failed decode leaves pixels to read.
_INCREMENTAL_FORMATS = ("PNG", "GIF", "BMP")
# Pillow holds several copies of these while decoding, so they get half of `max_pixels`. A JPEG
# reaches Pillow only if it is CMYK or has unusual subsampling.
_MULTI_COPY_FORMATS = ("WEBP", "AVIF", "TIFF", "JPEG", "MPO")
# Only the first frame is read if a frame has more than `max_pixels` divided by this.
_ANIMATION_COPY_FACTOR = 4
# An animation is scanned up to this multiple of `max_pixels`, with a minimum cost per frame.
_SCAN_FACTOR, _MIN_FRAME_PIXELS = 10, 100_000
# Pillow takes a GIF that ends inside a frame's control block for a shorter animation.
_TRUNCATED_GIF_CONTROL_BLOCK = re.compile(rb"\0!(\xf9.{0,6})?\Z", re.DOTALL)
# Browsers show a frame of 10 ms or less for 100 ms.
_MIN_DURATION_MS, _DEFAULT_DURATION_MS = 10, 100


@dataclass
class Frame:
    """`number` is the index in the file, and `pixels` is upright RGB."""

    number: int
    pixels: np.ndarray
    duration_ms: float = _DEFAULT_DURATION_MS


class ImageFileReader:
    """Iterating over the frames sets `partial`, and `unscanned_frames` if a limit ends it."""

    def __init__(self, data: bytes, settings: OcrSettings) -> None:
        self._data, self._settings = data, settings
        self._has_interlace_gaps = False
        self.partial = False
        self.unscanned_frames = 0

    def iter_frames(self) -> Iterator[Frame]:
        """Yield at least one frame or raise."""
        if self._data.startswith(jpeg.SIGNATURE) and (
            decoded := jpeg.decode_jpeg(self._data, self._settings.max_pixels)
        ):
            pixels, self.partial = decoded
            yield Frame(0, pixels)
            return
        image = self._load_first_frame()
        if image.format in _SINGLE_FRAME_FORMATS or not _is_animated(image):
            pixels, orientation = self._convert_frame(image), get_orientation(image)
            del image  # Frees Pillow's copy before the rotation makes another.
            pixels = apply_orientation(pixels, orientation)
            yield Frame(0, pixels)
            return
        scanned_pixels = 0
        for number in count():
            pixels = apply_orientation(self._convert_frame(image), get_orientation(image))
            duration = image.info.get("duration") or 0
            yield Frame(
                number, pixels, duration if duration > _MIN_DURATION_MS else _DEFAULT_DURATION_MS
            )
            scanned_pixels += max(image.width * image.height, _MIN_FRAME_PIXELS)
            max_scanned_pixels = _SCAN_FACTOR * self._settings.max_pixels
            if scanned_pixels > max_scanned_pixels or self._is_too_large_to_animate(image):
                self.unscanned_frames = _count_later_frames(image)
                return
            if not self._load_next_frame(image):
                return

    def _convert_frame(self, image: Image.Image) -> np.ndarray:
        pixels = convert_to_rgb(image)
        if self._has_interlace_gaps:
            fill_interlace_gaps(pixels)
        return pixels

    def _is_too_large_to_animate(self, image: Image.Image) -> bool:
        return image.width * image.height * _ANIMATION_COPY_FACTOR > self._settings.max_pixels

    def _load_first_frame(self) -> ImageFile.ImageFile:
        """Try the file as it is, then repaired, then as far as it decodes."""
        self._has_interlace_gaps = False
        if image := self._load_intact_frame():
            return image
        if repaired := repair_container(self._data, self._settings.max_bytes):
            self._data, is_padded = repaired
            self.partial |= is_padded
        image = self._open_image()
        if image.tile and image.format in _INCREMENTAL_FORMATS:
            # Pillow discards a truncated image only if it allocated the image itself.
            image.im = Image.new(image.mode, image.size).im
        self._load_partially(image)
        return image

    def _load_intact_frame(self) -> ImageFile.ImageFile | None:
        # libwebp allocates the image while it parses the header.
        pixel_count = get_webp_pixel_count(self._data)
        try:
            check_pixel_count(pixel_count, self._settings.max_pixels, "WEBP")
            image = self._open_image()
            pixel_count = image.width * image.height
            image.load()
        except DecodeError, Image.DecompressionBombError:
            raise
        except Exception as error:  # Pillow raises many types on damaged data.
            if is_out_of_memory(error):
                raise
            check_available_memory(pixel_count)
            return None
        return image

    def _open_image(self) -> ImageFile.ImageFile:
        data = self._data
        is_jpeg = data.startswith(jpeg.SIGNATURE)
        file = io.BytesIO(jpeg.terminate_jpeg(data) if is_jpeg else data)
        try:
            image = Image.open(file, formats=_PILLOW_FORMATS)
        except UnidentifiedImageError:
            if not pi_heif.is_supported(data):
                raise
            image = pi_heif.HeifImageFile(io.BytesIO(data))
        is_apng = image.format == "PNG" and _is_animated(image)
        halved_for = image.format if is_apng or image.format in _MULTI_COPY_FORMATS else None
        check_pixel_count(image.width * image.height, self._settings.max_pixels, halved_for)
        self.partial |= is_jpeg and jpeg.is_partial_jpeg(data)
        return image

    def _load_partially(self, image: ImageFile.ImageFile) -> None:
        try:
            image.load()
        except Exception as error:
            if (
                is_out_of_memory(error)
                or not image.tile
                or image.format not in _INCREMENTAL_FORMATS
            ):
                raise
            self._has_interlace_gaps = _is_interlaced(image)
            self.partial, image.tile = True, []
            with suppress(OSError, SyntaxError, ValueError, EOFError):
                image.load_end()  # Composites the frame onto the previous one.

    def _load_next_frame(self, image: ImageFile.ImageFile) -> bool:
        """Return False after the last frame that decodes."""
        is_past_header = False
        try:
            image.seek(image.tell() + 1)
            is_past_header = True
            if self._is_too_large_to_animate(image):
                self.unscanned_frames = 1 + _count_later_frames(image)
                return False
            self._load_partially(image)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            is_clean_end = isinstance(error, EOFError) and not (
                is_past_header
                or _count_later_frames(image)
                or _TRUNCATED_GIF_CONTROL_BLOCK.search(self._data[-9:])
            )
            if not is_clean_end:
                check_available_memory(image.width * image.height)
                self.partial = True
            return False
        return True


def _is_animated(image: Image.Image) -> bool:
    # For a GIF, Pillow's test parses the second frame, which may be damaged.
    return image.format == "GIF" or getattr(image, "is_animated", False)


def _is_interlaced(image: ImageFile.ImageFile) -> bool:
    if image.format == "GIF":
        _, is_interlaced, _ = cast(tuple, image.tile[0].args)
        return is_interlaced
    return "interlace" in image.info


def _count_later_frames(image: Image.Image) -> int:
    try:
        return max(0, getattr(image, "n_frames", 1) - image.tell() - 1)
    except Exception:  # A damaged later frame.
        return 1
