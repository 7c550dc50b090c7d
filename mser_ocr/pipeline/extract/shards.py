"""Splitting the planned images into shard lists, on executors."""

from collections.abc import Iterable, Iterator
from itertools import batched, groupby
from math import ceil
from typing import Any

import pyarrow as pa

from mser_ocr.pipeline.extract.plan import SHARD_SCHEMA, ExtractPlan
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.tables.arrow import to_parquet

type ShardRow = dict[str, Any]
MIN_SHARD_SIZE, MAX_SHARD_SIZE = 8, 1000
_SHARDS_PER_SLOT = 8
# The engine is idle during each shard's first download, which is slow over HTTP.
_MIN_URL_SHARD_SIZE = 64
_BUCKET_ROWS = 50_000
# Multiplying by it scatters sizes, so that each shard has both small and large images.
_HASH_MULTIPLIER = 2_654_435_761


def choose_shard_size(image_count: int, slot_count: int, *, has_urls: bool) -> int:
    """Several shards for each task slot, so that the slots finish together."""
    url_size = min(_MIN_URL_SHARD_SIZE, ceil(image_count / slot_count)) if has_urls else 0
    even_size = image_count // (_SHARDS_PER_SLOT * slot_count)
    return min(MAX_SHARD_SIZE, max(MIN_SHARD_SIZE, url_size, even_size))


def write_shard_lists(
    session: SqlSession, plan: ExtractPlan, view: str, image_count: int, shard_size: int
) -> list[int]:
    """Return the shard count of each bucket. Images of one size, as copies are, share a bucket."""
    output = session.output

    def write_bucket(bucket: int, rows: pa.Table) -> int:
        images = rows.select(SHARD_SCHEMA.names).to_pylist()
        images.sort(key=lambda row: (_hash_size(row), row["etag"] or "", row["uri"]))
        shards = list(split_into_shards(images, shard_size))
        for index, shard in enumerate(shards):
            uri = output.get_uri(plan.get_bucket_shard_path(bucket, index))
            output.store.create(uri, to_parquet(pa.Table.from_pylist(shard, SHARD_SCHEMA)))
        return len(shards)

    query = f"""
        SELECT v.*, CASE WHEN common_size IS NULL THEN CAST(size AS STRING) END AS size_key
        FROM {view} v LEFT JOIN (
            SELECT size AS common_size FROM {view} GROUP BY size HAVING count(*) > {_BUCKET_ROWS}
        ) ON common_size = size"""
    bucket_count = ceil(image_count / max(_BUCKET_ROWS, shard_size))
    return session.map_partitions(query, "coalesce(size_key, uri)", bucket_count, write_bucket)


def _hash_size(row: ShardRow) -> int:
    return int((row["size"] or 0) * _HASH_MULTIPLIER % 2**32)


def _get_duplicate_key(row: ShardRow) -> object:
    """Objects with one ETag and size are probably copies. Only their content hashes prove it."""
    is_comparable = row["etag"] and row["size"] and "://" in row["uri"]
    return (row["etag"], row["size"]) if is_comparable else row["uri"]


def split_into_shards(rows: Iterable[ShardRow], shard_size: int) -> Iterator[list[ShardRow]]:
    """Shards of `shard_size` rows, or more to keep adjacent probable copies together."""
    shard: list[ShardRow] = []
    for _, duplicates in groupby(rows, _get_duplicate_key):
        for group in batched(duplicates, MAX_SHARD_SIZE, strict=False):
            shard += group
            if len(shard) >= shard_size:
                yield shard
                shard = []
    if shard:
        yield shard
