"""Generates a synthetic OUTPUT, extracted and audited, for the other benchmarks.

    python benchmarks/made_tables.py DIRECTORY 10000000

The files are laid out as the jobs would write them, with 1,000 images in each. An image has two
short lines, an eighth of a real one's text. One image in twenty has two claims, and one in a
thousand has verdicts. A listing has five images.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa

from mser_ocr.compliance.loaders.packs import load_rules
from mser_ocr.compliance.matching.matcher import Matcher
from mser_ocr.compliance.matching.transcript import lay_out_lines
from mser_ocr.page import Page
from mser_ocr.pipeline.audit.plan import AuditPlan
from mser_ocr.pipeline.audit.rule_tables import build_rule_table
from mser_ocr.pipeline.audit.summary import AuditSummary
from mser_ocr.tables.arrow import conform_to_schema, to_parquet
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.schemas import SCHEMAS

SHARD_SIZE = 1000
_CLAIMS = ("全网最低价", "顶级面料", "销量第一", "国家级品质", "专利技术", "消炎止痛", "加微信领券")

_IMAGES = """CREATE MACRO generate_images(first, last, run) AS TABLE SELECT n, run AS run_id,
    '/images/' || md5(n::TEXT) || '.jpg' AS uri, sha256(n || '-' || run) AS content_hash,
    md5(n || '-' || run) AS etag, 50000 + n % 200000 AS size, 'm' AS model, now() AS read_at,
    (600000000000 + n // {listing_size})::TEXT AS listing_id, listing_id AS listing_key,
    false AS is_ended, 'seller-' || n // 500 AS seller_id, '商品' || listing_id AS title,
    '类目' || n // {listing_size} % {category_count} AS category
    FROM range(first, last) t(n)"""
_HITS = """CREATE TABLE hit AS
    SELECT m.*, i.* RENAME (category AS product_category), 1 AS reading_run, 800 AS width,
        800 AS height
    FROM generate_images(0, $count, 1) i JOIN page_matches m ON m.page = n % 1000 ORDER BY n"""
# By audit table: its query, and the rows in each file.
_AUDIT_TABLES = {
    "matches": ("FROM hit", 10_000),
    "listing_hits": (
        """SELECT *, 'new' AS state, 1 AS since_audit, now() AS since, now() AS first_seen,
            false AS unreadable FROM hit""",
        200_000,
    ),
    "evidence": (
        """SELECT *, [0, 0, 400, 200] AS region, sha256(uri || term) AS crop_hash,
            printf('crops/00/%s-%d.jpg', content_hash, box[2]) AS path FROM hit""",
        400,
    ),
    "packed_verdicts": (
        """SELECT *, row_number() OVER () AS sequence, 'dismissed' AS verdict, '' AS note,
            'reviewer-1' AS reviewer, now() AS decided_at FROM hit WHERE n % 1000 = 0""",
        10**9,
    ),
}


def _build_page(index: int) -> Page:
    texts = ["新款纯棉毛巾", f"满{index}元包邮"]
    if index % 20 == 0:
        texts = [_CLAIMS[(index + line) % len(_CLAIMS)] for line in range(2)]
    return Page.from_lines(800, 800, lay_out_lines(texts), [])


_PAGES = [_build_page(index) for index in range(SHARD_SIZE)]


def _write_part(output: Output, table: str, run: int, index: int, rows: pa.Table) -> None:
    data = to_parquet(conform_to_schema(rows, SCHEMAS[table.removeprefix("packed_")]))
    output.store.create(output.get_part_uri(table, run, index), data)


def _open_connection(listing_size: int = 5, category_count: int = 100) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    macro = _IMAGES.format(listing_size=listing_size, category_count=category_count)
    connection.execute(f"SET enable_progress_bar = false; {macro}")
    return connection


def add_night(output: Output, first: int, last: int, **shape: int) -> None:
    """Adds an extract run that reads images `first` to `last` - 1, whether new or changed."""
    registry, connection = RunRegistry(output, "extract"), _open_connection(**shape)
    run, now = registry.get_latest_run() + 1, datetime.now(UTC).isoformat()
    pages = pa.Table.from_pylist([*map(asdict, _PAGES)], SCHEMAS["images"])
    pages = pages.select(Page.__dataclass_fields__)
    registry.create_plan(run, {"planned_at": now})
    for index, start in enumerate(range(first, last, 200 * SHARD_SIZE)):
        end = min(last, start + 200 * SHARD_SIZE)
        rows = connection.sql(f"FROM generate_images({start}, {end}, {run})").to_arrow_table()
        _write_part(output, "listings", run, index, rows)
        for offset in range(0, len(rows), SHARD_SIZE):
            shard = rows.slice(offset, SHARD_SIZE)
            for name in pages.schema.names:
                shard = shard.append_column(name, pages[name][: len(shard)])
            _write_part(output, "images", run, (start - first + offset) // SHARD_SIZE, shard)
    registry.finish_run(
        run, {"run": run, "planned_at": now, "finished_at": now, "ok": last - first}
    )


def _add_audit(output: Output, image_count: int) -> None:
    rules, connection = load_rules(), _open_connection()
    matcher, registry = Matcher(rules), RunRegistry(output, "audit")
    plan = AuditPlan(
        run=1,
        started_at=datetime.now(UTC),
        fingerprint=matcher.fingerprint,
        extract_run=1,
        full_scan=1,
        shards=[],
    )
    matches = [
        asdict(match) | {"page": index}
        for index, page in enumerate(_PAGES)
        for match in matcher.match(page.lines)
    ]
    schema = pa.schema(
        [f for f in SCHEMAS["matches"] if f.name in matches[0]] + [("page", "int32")]
    )
    connection.register("page_matches", pa.Table.from_pylist(matches, schema))
    connection.execute(_HITS, {"count": image_count})
    for table, (query, part_rows) in _AUDIT_TABLES.items():
        rows = connection.sql(query).to_arrow_table()
        for index, start in enumerate(range(0, len(rows), part_rows)):
            _write_part(output, table, 1, index, rows.slice(start, part_rows))
    _write_part(output, "rules", 1, 0, build_rule_table(rules, 1))
    summary = AuditSummary(run=1, extract_run=1, night_start=1, full_scan_run=1, images=image_count)
    registry.create_plan(1, plan.model_dump(mode="json"))
    registry.finish_run(1, summary.model_dump(mode="json"))


@contextmanager
def create_scratch_copy(directory: str) -> Iterator[Output]:
    """Hard links suffice, because no file of an OUTPUT is modified in place."""
    with tempfile.TemporaryDirectory(dir=Path(directory).parent) as scratch:
        yield Output.open(shutil.copytree(directory, f"{scratch}/out", copy_function=os.link))


if __name__ == "__main__":
    generated, count = Output.open(sys.argv[1], create=True), int(sys.argv[2])
    add_night(generated, 0, count)
    _add_audit(generated, count)
