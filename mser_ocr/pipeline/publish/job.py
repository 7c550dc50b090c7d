"""Publishes the latest audit as one partition of each warehouse table, then compacts if due."""

import tempfile
import time
import uuid
from datetime import date
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from mser_ocr.errors import InputError
from mser_ocr.pipeline.publish.compaction import compact_tables, is_compaction_due
from mser_ocr.pipeline.publish.merging import iter_row_groups
from mser_ocr.pipeline.publish.warehouse_tables import DIRECTORY, WAREHOUSE_TABLES, WarehouseTable
from mser_ocr.pipeline.runs import RunSummary
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.pipeline.sql.engines import open_session
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.pipeline.sql.writing import list_part_uris
from mser_ocr.scope import get_policy_date
from mser_ocr.settings import Settings
from mser_ocr.tables.arrow import from_parquet
from mser_ocr.tables.audit_catalog import build_audit_catalog
from mser_ocr.tables.audit_sources import get_latest_audit
from mser_ocr.tables.output import Output, format_part_name
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.run_table import get_publication_path

STAGING_DIRECTORY = "staging"
_ROWS_PER_STAGED_PART = 100_000


class PublishSummary(RunSummary):
    """`run` is the audit that was published."""

    dt: date
    # By table.
    rows: dict[str, int]
    seconds: float
    # The directory of the compaction, if one was due.
    compaction: str | None = None


def run_publish(
    output: Output, settings: Settings, cluster: Cluster, day: date | None = None
) -> PublishSummary:
    """Replaces the partitions of `day`, by default today's."""
    started, audit, day = time.monotonic(), get_latest_audit(output), day or get_policy_date()
    if not audit.run:
        raise InputError(f"no run of `mser-ocr audit` has finished in {output.root}")
    audit_summary = RunRegistry(output, "audit").read_summary(audit.run)
    hit_count = sum(sum(counts.values()) for counts in audit_summary["hits"].values())
    estimated_rows = {"hits": 2 * hit_count, "listing_text": audit_summary["images"]}
    staging = f"{STAGING_DIRECTORY}/run={audit.run}/{uuid.uuid4().hex[:12]}"
    with open_session(output, settings, cluster) as session:
        catalog = build_audit_catalog(output, session.dialect, audit, audit.extract_run)
        session.register_catalog(catalog, image_columns=("text", "text_norm"))
        rows = {
            table.name: _publish_table(session, table, estimated_rows[table.name], staging, day)
            for table in WAREHOUSE_TABLES
        }
        output.delete_directory(staging)
        for run in output.list_runs(STAGING_DIRECTORY):
            if run < audit.run:  # including what an interrupted publication left
                output.delete_directory(f"{STAGING_DIRECTORY}/run={run}")
        compaction = compact_tables(session).directory if is_compaction_due(output) else None
    seconds = round(time.monotonic() - started, 1)
    summary = PublishSummary(
        run=audit.run, dt=day, rows=rows, seconds=seconds, compaction=compaction
    )
    output.create_json(get_publication_path(audit.run), summary.model_dump(mode="json"))
    return summary


def _publish_table(
    session: SqlSession, table: WarehouseTable, estimated_rows: int, staging: str, day: date
) -> int:
    """Object stores replace only single objects atomically, so a partition is one file."""
    output = session.output
    directory = output.get_uri(f"{staging}/{table.name}")
    part_uris = list_part_uris(directory, estimated_rows, _ROWS_PER_STAGED_PART)
    key = "listing_key || uri"
    row_count = session.write_parts(table.query, key, part_uris, table.schema, table.flatten_rows)
    uri = output.get_uri(f"{DIRECTORY}/{table.name}/dt={day}/{format_part_name(0)}")
    session.run_tasks([uri], partial(_replace_partition, output, table.schema, part_uris))
    return row_count


def _replace_partition(output: Output, schema: pa.Schema, part_uris: list[str], uri: str) -> None:
    parts = (from_parquet(output.store.get(part_uri).data) for part_uri in part_uris)
    with tempfile.TemporaryFile() as file:
        # Hive's own Parquet reader understands only INT96 timestamps.
        with pq.ParquetWriter(
            file, schema, compression="snappy", use_deprecated_int96_timestamps=True
        ) as writer:
            for row_group in iter_row_groups(parts):
                writer.write_table(row_group)
        file.seek(0)
        output.store.replace(uri, file)


def format_publish_summary(summary: PublishSummary) -> str:
    counts = ", ".join(f"{count:,} rows of {table}" for table, count in summary.rows.items())
    compacted = f" Compacted into {summary.compaction}." if summary.compaction else ""
    return f"Published dt={summary.dt}: {counts}.{compacted}"
