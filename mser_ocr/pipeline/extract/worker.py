"""Reads one shard on an executor and publishes its Parquet file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pyarrow as pa
from pydantic_core import to_jsonable_python

from mser_ocr.page import Page
from mser_ocr.pipeline.extract.changes import describe_limits
from mser_ocr.pipeline.extract.download import Download, DownloadRequest, download_all
from mser_ocr.pipeline.extract.plan import SHARD_SCHEMA, ExtractPlan
from mser_ocr.pipeline.extract.shards import ShardRow
from mser_ocr.pipeline.extract.summary import REPORT_KEY, ShardReport
from mser_ocr.pipeline.extract.task_engine import EngineProvider, TaskEngine
from mser_ocr.stopwatch import Stopwatch
from mser_ocr.storage.base import Blob, FetchError
from mser_ocr.tables.arrow import conform_to_schema, from_parquet, to_arrow_type, to_parquet
from mser_ocr.tables.output import Output
from mser_ocr.tables.schemas import SCHEMAS

_BATCH_IMAGES = 16
_BATCH_BYTES = 16_000_000
_PAGE_SCHEMA = pa.schema(to_arrow_type(Page))


@dataclass(frozen=True)
class ShardReader:
    output: Output
    plan: ExtractPlan
    engines: EngineProvider

    def __call__(self, index: int) -> None:
        output, run = self.output, self.plan.run
        target = output.get_part_uri("images", run, index)
        if output.store.stat(target):
            return
        shard_list = output.store.get(output.get_uri(self.plan.get_shard_path(index))).data
        rows = conform_to_schema(from_parquet(shard_list), SHARD_SCHEMA).to_pylist()
        shard = _Shard(self.plan, self.engines, {row["uri"]: row for row in rows})
        requests = [
            DownloadRequest(row["uri"], row["size"], row["validator"], row["fetch_url"])
            for row in rows
        ]
        downloads = download_all(requests, output.stores, self.engines.settings.ocr.max_bytes)
        if not all(row["content_hash"] for row in rows):
            shard.get_engine()  # it starts while the first images download
        for batch in shard.iter_batches(downloads):
            shard.read_batch(batch)
        if shard.validators:
            validators = pa.Table.from_pylist(shard.validators, SCHEMAS["validators"])
            output.store.create(
                output.get_part_uri("validators", run, index), to_parquet(validators)
            )
        output.store.create(target, to_parquet(shard.build_table()))


@dataclass(frozen=True)
class _Reading:
    """A row of `_Shard.pages`. It is shared by all images with the same bytes."""

    index: int
    is_failed: bool
    is_partial: bool
    depends_on_limits: bool


@dataclass
class _Shard:
    plan: ExtractPlan
    engines: EngineProvider
    planned: dict[str, ShardRow]
    engine: TaskEngine | None = None
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    # Arrow holds pages in far less memory than Python objects do.
    pages: list[pa.Table] = field(default_factory=lambda: [_PAGE_SCHEMA.empty_table()])
    # By content hash, or by uri for a failed download.
    readings: dict[str, _Reading] = field(default_factory=dict)
    rows: list[dict[str, object]] = field(default_factory=list)
    page_indexes: list[int] = field(default_factory=list)
    validators: list[dict[str, object]] = field(default_factory=list)
    work: Counter[str] = field(default_factory=Counter)

    def get_engine(self) -> TaskEngine:
        self.engine = self.engine or self.engines.get_engine()
        return self.engine

    def iter_batches(self, downloads: Iterator[Download]) -> Iterator[list[Download]]:
        batch: list[Download] = []
        while True:
            with self.stopwatch.time_stage("wait_for_download"):
                download = next(downloads, None)
            if download is None:
                break
            if self._record_if_unmodified(download):
                continue
            batch.append(download)
            size = sum(len(d.result.data) for d in batch if isinstance(d.result, Blob))
            if len(batch) == _BATCH_IMAGES or size > _BATCH_BYTES:
                yield batch
                batch = []
        if batch:
            yield batch

    def _record_if_unmodified(self, download: Download) -> bool:
        planned, blob = self.planned[download.uri], download.result
        has_same_bytes = isinstance(blob, Blob) and download.content_hash == planned["content_hash"]
        if isinstance(blob, Blob) and has_same_bytes and blob.etag != planned["validator"]:
            row = {"uri": download.uri, "validator": blob.etag, "run_id": self.plan.run}
            self.validators.append(row)
        is_unmodified = blob is None or has_same_bytes
        self.work["not_modified"] += is_unmodified
        return is_unmodified

    def read_batch(self, batch: list[Download]) -> None:
        unread = {key: d.result for d in batch if (key := _get_key(d)) not in self.readings}
        images = [result.data for result in unread.values() if isinstance(result, Blob)]
        engine_pages = iter(self.get_engine().read_images(images) if images else ())
        self.work["engine_reads"] += len(images)
        pages = [
            Page.from_error(result.code, result.message)
            if isinstance(result, FetchError)
            else next(engine_pages)
            for result in unread.values()
        ]
        for key, page in zip(unread, pages, strict=True):
            is_failed = page.status == "failed"
            depends_on_limits = is_failed or page.partial or page.skipped_frames > 0
            self.readings[key] = _Reading(
                len(self.readings), is_failed, page.partial, depends_on_limits
            )
        self.pages.append(pa.Table.from_pylist(to_jsonable_python(pages), _PAGE_SCHEMA))
        for download in batch:
            self._add_row(download, self.readings[_get_key(download)])

    def _add_row(self, download: Download, reading: _Reading) -> None:
        planned = self.planned[download.uri]
        self.work["failed_again"] += bool(reading.is_failed and planned["is_retry"])
        limits = describe_limits(self.engines.settings.ocr) if reading.depends_on_limits else None
        self.page_indexes.append(reading.index)
        self.rows.append(
            self._describe_version(planned, download, reading)
            | {"uri": download.uri, "content_hash": download.content_hash, "limits": limits}
            | {"model": self.engines.fingerprint, "run_id": self.plan.run}
            | {"read_at": datetime.now(UTC)}
        )

    def _describe_version(
        self, planned: ShardRow, download: Download, reading: _Reading
    ) -> dict[str, object]:
        """The next plan compares `etag` and `size` with the input's, so they are in its terms."""
        etag, size, blob = planned["etag"], planned["size"], download.result
        if not isinstance(blob, Blob):
            return {"etag": etag, "size": size}
        if etag is None or not self.plan.is_manifest:
            validator = blob.etag if etag is None else None
            return {"etag": blob.etag or None, "size": len(blob.data), "validator": validator}
        # A manifest can announce a version before the file is completely copied.
        is_unconfirmed = size not in (None, len(blob.data)) or (
            (reading.is_failed or reading.is_partial) and blob.etag != etag
        )
        return {
            "etag": etag,
            "size": len(blob.data) if size is None else size,
            "validator": blob.etag if is_unconfirmed else None,
        }

    def build_table(self) -> pa.Table:
        pages = pa.concat_tables(self.pages).take(pa.array(self.page_indexes, pa.int64()))
        table = pa.Table.from_pylist(self.rows, SCHEMAS["images"])
        for name in _PAGE_SCHEMA.names:
            table = table.set_column(table.schema.get_field_index(name), name, pages[name])
        if self.engine:
            self.stopwatch.add_seconds(self.engine.stopwatch.pop_seconds())
        report = ShardReport(
            statuses=Counter(table["status"].to_pylist()),
            errors=Counter(error["code"] for error in table["error"].to_pylist() if error),
            work=self.work,
            stage_seconds=self.stopwatch.pop_seconds(),
            devices={self.engine.device: len(table)} if self.engine else {},
            models={self.engines.fingerprint: len(table)} if len(table) else {},
        )
        metadata = table.schema.metadata | {REPORT_KEY: report.model_dump_json()}
        return table.replace_schema_metadata(metadata)


def _get_key(download: Download) -> str:
    return download.content_hash or download.uri
