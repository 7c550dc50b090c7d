"""Bytes to upright RGB frames. The format is detected from the bytes, never from a name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from mser_ocr.errors import get_file_error_code
from mser_ocr.ocr.decoding.animation import FrameSelector
from mser_ocr.ocr.decoding.image_file import Frame as Frame
from mser_ocr.ocr.decoding.image_file import ImageFileReader
from mser_ocr.ocr.decoding.limits import DecodeError as DecodeError
from mser_ocr.ocr.decoding.limits import allow_pixel_count, check_pixel_count, is_out_of_memory
from mser_ocr.ocr.decoding.pixels import convert_to_rgb
from mser_ocr.page import OUT_OF_MEMORY
from mser_ocr.settings import OcrSettings

_FORMAT_NAMES = "JPEG, PNG, GIF, WebP, AVIF, HEIC, BMP or TIFF"


@dataclass
class DecodedImage:
    """The frames to read. `partial` and `skipped_frames` are as in `Page`."""

    frames: list[Frame]
    partial: bool = False
    skipped_frames: int = 0


def read_file(path: Path, settings: OcrSettings) -> bytes:
    """Read at most `max_bytes` + 1 bytes, which is enough to refuse a larger file."""
    try:
        with path.open("rb") as file:
            return file.read(min(path.stat().st_size, settings.max_bytes) + 1)
    except MemoryError:
        raise DecodeError(OUT_OF_MEMORY, f"not enough memory to read {path}") from None
    except OSError as error:
        raise DecodeError(get_file_error_code(error), str(error)) from error


def decode_frames(data: bytes, settings: OcrSettings) -> DecodedImage:
    """Decode the distinct frames, or a selection within `max_frames` and `max_pixels`."""
    with _open_reader(data, settings) as reader:
        frames = reader.iter_frames()
        kept, selector = [next(frames)], FrameSelector()
        max_count = settings.max_frames
        for frame in frames:
            if not selector:
                selector.add_frame(kept[0])
            # The pages of a TIFF can differ in size.
            pixel_count = max(item.pixels.size // 3 for item in [*kept[:1], frame])
            max_count = min(max_count, settings.max_pixels // 2 // pixel_count)
            if selector.add_frame(frame):
                kept.append(frame)
            if len(selector) > max_count:
                kept.clear()
        if not kept:
            numbers = selector.select_frames(max_count)
            for frame in reader.iter_frames():
                if frame.number in numbers:
                    kept.append(frame)
                if len(kept) == len(numbers):
                    break
        skipped_frames = max(0, len(selector) - len(kept)) + reader.unscanned_frames
        return DecodedImage(kept, reader.partial, skipped_frames)


def decode_frame(data: bytes, index: int, settings: OcrSettings) -> np.ndarray:
    """Return the RGB pixels of frame `index`, whether or not `decode_frames` selects it."""
    with _open_reader(data, settings) as reader:
        for frame in reader.iter_frames():
            if frame.number == index:
                return frame.pixels
    raise DecodeError("corrupt", f"the image has no frame {index}")


def decode_array(pixels: np.ndarray, settings: OcrSettings) -> DecodedImage:
    """Convert a uint8 array of grey, RGB or RGBA pixels."""
    if not pixels.size:
        raise DecodeError("empty", f"the array has no pixels: shape={pixels.shape}")
    check_pixel_count(pixels.shape[0] * pixels.shape[1], settings.max_pixels)
    return DecodedImage([Frame(0, convert_to_rgb(Image.fromarray(pixels)))])


@contextmanager
def _open_reader(data: bytes, settings: OcrSettings) -> Iterator[ImageFileReader]:
    """Yield a reader, and convert every exception of the decoders to a `DecodeError`."""
    if not data:
        raise DecodeError("empty", "the file has no bytes")
    if len(data) > settings.max_bytes:
        raise DecodeError("too_many_bytes", f"over the limit of {settings.max_bytes:,} bytes")
    try:
        with allow_pixel_count(settings.max_pixels):
            yield ImageFileReader(data, settings)
    except DecodeError:
        raise
    except Image.DecompressionBombError:
        message = f"over the limit of {settings.max_pixels:,} pixels"
        raise DecodeError("too_many_pixels", message) from None
    except UnidentifiedImageError:
        message = f"no valid {_FORMAT_NAMES} header; the file starts with {data[:16]!r}"
        raise DecodeError("not_an_image", message) from None
    except Exception as error:  # The decoders raise many types on damaged data.
        if is_out_of_memory(error):
            raise DecodeError(OUT_OF_MEMORY, "not enough memory to decode the image") from error
        raise DecodeError("corrupt", f"the image is damaged or truncated: {error}") from error
