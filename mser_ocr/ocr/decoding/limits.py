"""Decoding errors, the pixel limit, and the detection of failed allocations."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import numpy as np
from PIL import Image

from mser_ocr.page import OUT_OF_MEMORY

# torch, OpenCV and the C decoders report failed allocations with their own exception types.
_ALLOCATION_FAILURE = re.compile(
    r"out of memory|insufficient memory|allocate memory|bad_alloc", re.IGNORECASE
)
# An upper bound on any decoder's memory use.
_MAX_BYTES_PER_PIXEL = 20
_PILLOW_LIMIT_LOCK = Lock()


class DecodeError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def check_pixel_count(pixel_count: int, max_pixels: int, halved_for: str | None = None) -> None:
    """`halved_for` names the format if it is one that gets half of `max_pixels`."""
    limit = max_pixels // 2 if halved_for else max_pixels
    if pixel_count > limit:
        note = f" (half of max_pixels for this {halved_for} file)" if halved_for else ""
        raise DecodeError(
            "too_many_pixels", f"{pixel_count:,} pixels; the limit is {limit:,}{note}"
        )


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_ALLOCATION_FAILURE.search(str(error)))


def check_available_memory(pixel_count: int) -> None:
    """Raise `out_of_memory` unless an image of `pixel_count` pixels could be decoded now.

    Some decoders report a failed allocation as damaged data, so call this before trusting them.
    """
    try:
        np.empty(pixel_count * _MAX_BYTES_PER_PIXEL, np.uint8)
    except MemoryError:
        message = f"not enough memory to decode {pixel_count:,} pixels"
        raise DecodeError(OUT_OF_MEMORY, message) from None


@contextmanager
def allow_pixel_count(max_pixels: int) -> Iterator[None]:
    """Raise Pillow's process-wide limit inside the block, only if it would overrule `max_pixels`.

    Pillow refuses images above twice `MAX_IMAGE_PIXELS`, which is above the default `max_pixels`.
    """
    with _PILLOW_LIMIT_LOCK:
        previous = Image.MAX_IMAGE_PIXELS
        if previous is not None and max_pixels > 2 * previous:
            Image.MAX_IMAGE_PIXELS = max_pixels
            try:
                yield
            finally:
                Image.MAX_IMAGE_PIXELS = previous
            return
    yield
