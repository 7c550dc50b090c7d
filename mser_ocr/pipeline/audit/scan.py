"""The executor's part of the audit: applies the rules to stored readings."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mser_ocr.compliance.matching.matcher import BATCH_SIZE, Matcher
from mser_ocr.compliance.rule import Rule
from mser_ocr.page import Code, Line
from mser_ocr.pipeline.audit.plan import AuditPlan
from mser_ocr.tables.arrow import from_arrow, to_parquet
from mser_ocr.tables.audit_schemas import AUDIT_SCHEMAS, MATCH_COLUMNS
from mser_ocr.tables.output import Output

_IMAGE_COLUMNS = ["uri", "content_hash", "width", "height"]
_MATCHER_COLUMNS = [name for name in MATCH_COLUMNS if name not in _IMAGE_COLUMNS]
# By fingerprint. A worker process builds its matcher once, not once for each shard.
_matchers: dict[str, Matcher] = {}


@dataclass(frozen=True)
class ShardScanner:
    output: Output
    plan: AuditPlan
    rules: Sequence[Rule]

    def find_matches(self, index: int) -> pa.Table:
        if self.plan.fingerprint not in _matchers:
            _matchers.clear()
            _matchers[self.plan.fingerprint] = Matcher(self.rules)
        matcher = _matchers[self.plan.fingerprint]
        return match_files(self.output, self.plan.run, self.plan.shards[index], matcher)

    def write_matches(self, index: int) -> None:
        uri = self.output.get_part_uri("matches", self.plan.run, index)
        self.output.store.create(uri, to_parquet(self.find_matches(index)))


@contextmanager
def _disable_gc() -> Iterator[None]:
    """A scan allocates many small objects and no cycles. Collection would be most of its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_disable_gc()
def match_files(output: Output, run: int, paths: list[str], matcher: Matcher) -> pa.Table:
    """The `matches` rows of audit `run` for the `images` files at `paths`."""
    rows = [
        {name: image[name] for name in _IMAGE_COLUMNS}
        | {name: getattr(match, name) for name in _MATCHER_COLUMNS}
        | {"reading_run": image["run_id"], "run_id": run}
        for path in paths
        for images, contents in _iter_batches(output, path)
        for image, matches in zip(images, matcher.match_batch(contents), strict=True)
        for match in matches
    ]
    return pa.Table.from_pylist(rows, AUDIT_SCHEMAS["matches"])


def _iter_batches(
    output: Output, path: str
) -> Iterator[tuple[list[dict[str, Any]], list[tuple[list[Line], list[Code]]]]]:
    file = pq.ParquetFile(pa.BufferReader(output.store.get(output.get_uri(path)).data))
    scalar_columns = [*_IMAGE_COLUMNS, "run_id"]
    columns = [*scalar_columns, "lines", "codes"]
    for batch in file.iter_batches(BATCH_SIZE, columns=columns, use_threads=False):
        lines = from_arrow(batch["lines"], list[Line])
        codes = from_arrow(batch["codes"], list[Code])
        yield batch.select(scalar_columns).to_pylist(), list(zip(lines, codes, strict=True))
