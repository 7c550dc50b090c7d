"""An extract run's plan. It is stored before any image is read."""

from datetime import datetime

import pyarrow as pa
from pydantic import BaseModel, Field

from mser_ocr.pipeline.runs import RunPlan, get_current_time
from mser_ocr.tables.arrow import make_string_fields

# A row with a `content_hash` is a revalidation: the image is read only if its bytes have changed.
# Format 1 has only uri, etag and size.
SHARD_SCHEMA = pa.schema(
    [
        *make_string_fields("uri", "etag", "validator", "content_hash", "fetch_url"),
        ("size", pa.int64()),
        # True if the previous attempt to read this version of the image failed.
        ("is_retry", pa.bool_()),
    ]
)


class InputRecord(BaseModel):
    """One input, which can have another path each night."""

    # Its `memberships.input_id` values. New rows get the first; the others come from merges.
    ids: list[int]
    name: str | None = None
    # The latest paths, most recent last.
    paths: list[str] = []
    run_count: int = 0
    last_run: int = 0


class ExtractPlan(RunPlan, serialize_by_alias=True):
    input: str
    # Holds the shard lists, and the rows that are published once the shards are read.
    directory: str = Field(alias="folder")
    planned_at: datetime = Field(default_factory=get_current_time)
    is_manifest: bool = False
    shards: int = 0
    # The shard count of each hash bucket. Empty in format 1, which has one bucket.
    bucket_shards: list[int] = Field(default_factory=list)
    # The number of staged parts of each table.
    staged: dict[str, int] = Field(default_factory=dict)
    counts: dict[str, int] = Field(default_factory=dict)
    # Every input of this OUTPUT, as of this run. None in format 1.
    inputs: list[InputRecord] | None = None

    def get_staged_path(self, table: str, index: int) -> str:
        return f"{self.directory}/{table}-{index:05}"

    def get_bucket_shard_path(self, bucket: int, index: int) -> str:
        return self.get_staged_path("shard", index) + (f"-{bucket}" if bucket else "")

    def get_shard_path(self, index: int) -> str:
        for bucket, shard_count in enumerate(self.bucket_shards or [self.shards]):
            if index < shard_count:
                return self.get_bucket_shard_path(bucket, index)
            index -= shard_count
        raise IndexError(f"run {self.run} has only {self.shards} shards")
