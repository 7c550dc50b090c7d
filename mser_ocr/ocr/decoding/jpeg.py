"""JPEG decoding straight into an array. libjpeg's warnings tell whether pixel data is missing."""

import io
import re
from contextlib import suppress

import numpy as np
import simplejpeg
from PIL import JpegImagePlugin

from mser_ocr.ocr.decoding.limits import (
    check_available_memory,
    check_pixel_count,
)
from mser_ocr.ocr.decoding.pixels import apply_orientation, get_orientation

SIGNATURE = b"\xff\xd8\xff"
_END_MARKER, _START_OF_SCAN, _HUFFMAN_TABLE = b"\xff\xd9", b"\xff\xda", b"\xff\xc4"
# A preallocated file whose copy was interrupted ends in zeros.
_ZERO_PADDING = bytes(256)
# libjpeg renders missing blocks in this grey.
_MISSING_GREY = 128
_HARMLESS_WARNING = re.compile(r"extraneous bytes|unknown JFIF|Unknown Adobe|Invalid SOS|bad ICC")


def terminate_jpeg(data: bytes) -> bytes:
    """Append an end marker, after which libjpeg renders whatever it has received."""
    return (data.rstrip(b"\0") if data.endswith(_ZERO_PADDING) else data) + _END_MARKER


def decode_jpeg(data: bytes, max_pixels: int) -> tuple[np.ndarray, bool] | None:
    """Return upright RGB pixels and whether they are partial; None if Pillow must decode it."""
    is_terminated = data.rfind(_END_MARKER) > data.rfind(_START_OF_SCAN)
    data = terminate_jpeg(data)
    try:
        height, width, colour_space, _ = simplejpeg.decode_jpeg_header(data, strict=False)
    except ValueError, KeyError:  # A damaged header, or unusual chroma subsampling.
        return None
    check_pixel_count(width * height, max_pixels)
    if colour_space in ("CMYK", "YCCK") or not width * height:
        return None
    pixels = np.empty((height, width, 3), np.uint8)
    try:
        simplejpeg.decode_jpeg(data, buffer=pixels)
        is_partial = False
    except ValueError as error:
        check_available_memory(width * height)
        if not _decode_damaged_jpeg(data, pixels):
            return None
        # libjpeg reports only its first warning, so a harmless one can conceal a lost tail.
        has_grey_tail = bool((pixels[-1, -1] == _MISSING_GREY).all())
        is_partial = has_grey_tail or not _HARMLESS_WARNING.search(str(error))
    orientation, is_progressive = _read_header(data)
    # A progressive file that ends between two scans causes no warning.
    is_partial |= is_progressive and not is_terminated
    return apply_orientation(pixels, orientation), is_partial


def _decode_damaged_jpeg(data: bytes, pixels: np.ndarray) -> bool:
    """Decode as much as possible into `pixels`, and return whether there was anything."""
    pixels.fill(_MISSING_GREY)
    # A progressive file that ends inside a scan's header decodes only without that header.
    for end in (len(data), data.rfind(_START_OF_SCAN), data.rfind(_HUFFMAN_TABLE)):
        with suppress(ValueError):
            simplejpeg.decode_jpeg(data[:end] + _END_MARKER, buffer=pixels, strict=False)
            if not pixels.min() == pixels.max() == _MISSING_GREY:
                return True
    return False


def is_partial_jpeg(data: bytes) -> bool:
    """Whether a JPEG that Pillow decodes lacks pixel data. Pillow ignores libjpeg's warnings."""
    try:
        simplejpeg.decode_jpeg(terminate_jpeg(data), "CMYK", min_height=1, min_width=1)
    except (ValueError, KeyError) as error:
        return "premature end" in str(error).lower() or _END_MARKER not in data
    return False


def _read_header(data: bytes) -> tuple[int, bool]:
    """Return the EXIF orientation and whether the file is progressive."""
    try:
        with JpegImagePlugin.JpegImageFile(io.BytesIO(data)) as image:
            return get_orientation(image), "progressive" in image.info
    except MemoryError:
        raise
    except Exception:  # Malformed metadata, which libjpeg skips.
        return 1, False
