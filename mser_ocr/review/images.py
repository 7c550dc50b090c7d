"""Images for the page, workbooks and notices. A seller's own bytes are never served."""

import base64
import io
from dataclasses import asdict
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageDraw, ImageOps

from mser_ocr.ocr.decode import DecodeError, decode_frame, decode_frames
from mser_ocr.pipeline.audit.evidence import encode_jpeg, fetch_verified_bytes
from mser_ocr.review.append_log import Record
from mser_ocr.review.service import Snapshot
from mser_ocr.settings import OcrSettings
from mser_ocr.storage.base import FetchError
from mser_ocr.tables.output import Output

if TYPE_CHECKING:
    from mser_ocr import Engine

_MAX_JPEG_SIZE = (65_000, 65_000)
_BOX_WIDTH, _BOX_GAP = 2, 2
_MAX_UPSCALE = 4


def _encode_for_display(image: Image.Image) -> bytes:
    image.thumbnail(_MAX_JPEG_SIZE)
    # Chroma subsampling would blur small coloured print.
    return encode_jpeg(image, quality=90, subsampling=0)


def fetch_frame(snapshot: Snapshot, hit: Record, frame_index: int, settings: OcrSettings) -> bytes:
    """One frame of the audited bytes as a JPEG. FetchError if the URI no longer holds them."""
    signed = snapshot.database.query_rows("FROM signed_url WHERE uri = $uri", uri=hit["source_uri"])
    url = signed[0]["fetch_url"] if signed else hit["source_uri"]
    data = fetch_verified_bytes(
        snapshot.image_stores, [url], hit["content_hash"], settings.max_bytes
    )
    try:
        return _encode_for_display(Image.fromarray(decode_frame(data, frame_index, settings)))
    except DecodeError as error:
        raise FetchError("not_decoded", f"{hit['uri']}: {error}") from error


def fetch_crop(output: Output, occurrence: Record) -> bytes | None:
    """None if no evidence crop was taken, or if it has been deleted."""
    if not occurrence["evidence"]:
        return None
    try:
        return output.store.get(output.get_uri(occurrence["evidence"])).data
    except FetchError as error:
        if error.code == "not_found":
            return None
        raise


def draw_evidence(output: Output, occurrence: Record, max_size: tuple[int, int]) -> bytes | None:
    """The match and its surroundings, scaled to `max_size`, with a box just outside the match."""
    if (crop := fetch_crop(output, occurrence)) is None:
        return None
    image = Image.open(io.BytesIO(crop))
    region_left, region_top, region_right, _ = occurrence["evidence_region"]
    crop_scale = image.width / (region_right - region_left)
    left, top, right, bottom = (
        (edge - origin) * crop_scale
        for edge, origin in zip(occurrence["box"], (region_left, region_top) * 2, strict=True)
    )
    # The stored margin dwarfs small print, so keep only a few characters of it.
    margin = max(min(right - left, bottom - top), max_size[1] / _MAX_UPSCALE / 4)
    x0, y0 = max(int(left - 4 * margin), 0), max(int(top - 1.5 * margin), 0)
    x1, y1 = min(right + 4 * margin, image.width), min(bottom + 1.5 * margin, image.height)
    view = image.crop((x0, y0, max(int(x1), x0 + 1), max(int(y1), y0 + 1)))
    scale = min(max_size[0] / view.width, max_size[1] / view.height)
    view = view.resize((max(round(view.width * scale), 1), max(round(view.height * scale), 1)))
    # The border leaves room for the box of a match at the image's edge.
    padding = _BOX_WIDTH + _BOX_GAP + 1
    view = ImageOps.expand(view, padding, "white")
    corners = (
        (left - x0) * scale + 1,
        (top - y0) * scale + 1,
        (right - x0) * scale + 2 * padding - 2,
        (bottom - y0) * scale + 2 * padding - 2,
    )
    draw = ImageDraw.Draw(view)
    draw.rectangle(corners, outline="white", width=_BOX_WIDTH + 1)
    draw.rectangle(corners, outline="#ff2d55", width=_BOX_WIDTH)
    return _encode_for_display(view)


class UploadReader:
    """Reads the images opened in the Picture tab. Torch is imported on first use."""

    def __init__(self, settings: OcrSettings) -> None:
        self._settings = settings
        self._lock = Lock()

    @cached_property
    def _engine(self) -> Engine:
        from mser_ocr import Engine

        return Engine(self._settings)

    def read_upload(self, data: bytes) -> dict[str, Any]:
        """The page record, plus each frame as a Base64 JPEG. Raises DecodeError."""
        with self._lock:
            frames = {
                frame.number: base64.b64encode(
                    _encode_for_display(Image.fromarray(frame.pixels))
                ).decode()
                for frame in decode_frames(data, self._settings).frames
            }
            return asdict(self._engine.read(data)) | {"frames": frames}
