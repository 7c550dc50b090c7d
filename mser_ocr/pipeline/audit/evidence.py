"""Evidence: a stored crop around each hit, taken only from the bytes that were read."""

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa
from PIL import Image

from mser_ocr.ocr.decode import DecodeError, decode_frame
from mser_ocr.settings import OcrSettings
from mser_ocr.storage.base import FetchError, MissingBucketError, compute_hash
from mser_ocr.storage.stores import Stores
from mser_ocr.storage.urls import redact_urls
from mser_ocr.tables.audit_schemas import AUDIT_SCHEMAS
from mser_ocr.tables.output import Output

CROPS_PER_PART = 400
_MIN_MARGIN, _MAX_MARGIN = 80, 240
_MAX_CROP_SIDE = 1600
_CONCURRENT_DOWNLOADS = 4

# Each crop that a hit on show needs and no audit before `run` has, with up to five of its URLs.
MISSING_CROPS = """
    WITH missing AS (
        SELECT DISTINCT content_hash, frame, box, uri FROM audited_hits h
        ANTI JOIN (SELECT * FROM stored_evidence WHERE path IS NOT NULL AND run_id < {run}) e
            ON e.content_hash = h.content_hash AND e.frame = h.frame AND e.box = h.box
        WHERE h.state IN ('new', 'returned') AND NOT h.unreadable
    )
    SELECT content_hash, frame, box, array_sort(collect_list(url)) AS urls FROM (
        SELECT content_hash, frame, box, coalesce(u.fetch_url, m.uri) AS url,
            row_number() OVER (PARTITION BY content_hash, frame, box ORDER BY m.uri) AS priority
        FROM missing m LEFT JOIN fetch_urls u ON u.uri = m.uri
    ) WHERE priority <= 5 GROUP BY content_hash, frame, box"""


def fetch_verified_bytes(
    stores: Stores, urls: Sequence[str], content_hash: str, max_bytes: int
) -> bytes:
    """From the first of `urls` whose SHA-256 is `content_hash`. Otherwise raises FetchError."""
    for url in urls:
        try:
            data = stores.get_store(url).get(url, max_bytes).data
            if compute_hash(data) == content_hash:
                return data
            failure = FetchError("image_changed", f"{redact_urls(url)} changed after it was read")
        except FetchError as error:
            failure = error
        except MissingBucketError as error:
            failure = FetchError("not_found", str(error))
    raise failure


def encode_jpeg(image: Image.Image, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", **options)
    return file.getvalue()


@dataclass(frozen=True)
class CropWriter:
    output: Output
    run: int
    settings: OcrSettings

    def store_crops(self, requests: pa.Table) -> pa.Table:
        """Stores the crop for each row of MISSING_CROPS, and returns the `evidence` rows."""
        ordered = requests.sort_by([("content_hash", "ascending"), ("frame", "ascending")])
        key = itemgetter("content_hash", "frame")
        frames = [list(crops) for _, crops in groupby(ordered.to_pylist(), key)]
        rows = []
        with ThreadPoolExecutor(_CONCURRENT_DOWNLOADS) as pool:
            downloads = pool.map(self._download_image, frames, buffersize=_CONCURRENT_DOWNLOADS)
            for crops, download in zip(frames, downloads, strict=True):
                outcomes = self._store_frame_crops(crops, download)
                common = {"taken_at": datetime.now(UTC), "run_id": self.run}
                rows += [c | outcome | common for c, outcome in zip(crops, outcomes, strict=True)]
        return pa.Table.from_pylist(rows, AUDIT_SCHEMAS["evidence"])

    def _download_image(self, crops: list[dict[str, Any]]) -> bytes | FetchError:
        urls, content_hash = crops[0]["urls"], crops[0]["content_hash"]
        try:
            return fetch_verified_bytes(
                self.output.stores, urls, content_hash, self.settings.max_bytes
            )
        except FetchError as error:
            return error

    def _store_frame_crops(
        self, crops: list[dict[str, Any]], download: bytes | FetchError
    ) -> list[dict[str, Any]]:
        if isinstance(download, FetchError):
            return [{"missing": download.code}] * len(crops)
        try:
            frame = Image.fromarray(decode_frame(download, crops[0]["frame"], self.settings))
        except DecodeError:
            return [{"missing": "not_decoded"}] * len(crops)
        return [self._store_crop(frame, c["content_hash"], c["frame"], c["box"]) for c in crops]

    def _store_crop(
        self, frame: Image.Image, content_hash: str, frame_index: int, box: list[int]
    ) -> dict[str, Any]:
        x0, y0, x1, y1 = box
        margin = min(max(2 * min(x1 - x0, y1 - y0), _MIN_MARGIN), _MAX_MARGIN)
        region = (
            min(max(x0 - 2 * margin, 0), frame.width - 1),
            min(max(y0 - margin, 0), frame.height - 1),
            min(max(x1 + 2 * margin, 1), frame.width),
            min(max(y1 + margin, 1), frame.height),
        )
        crop = frame.crop(region)
        crop.thumbnail((_MAX_CROP_SIDE, _MAX_CROP_SIDE))
        data = encode_jpeg(crop, quality=88)
        path = f"crops/{content_hash[:2]}/{content_hash}-{frame_index}-{x0}-{y0}-{x1}-{y1}.jpg"
        if not self.output.store.create(uri := self.output.get_uri(path), data):
            data = self.output.store.get(uri).data  # the crop of an earlier attempt
        return {"path": path, "region": region, "crop_hash": compute_hash(data)}
