"""Compaction: rewrites the current rows as few files, from which later queries start."""

import uuid
from collections.abc import Callable
from functools import partial

from mser_ocr.errors import InputError
from mser_ocr.pipeline.publish.merging import FileMerger, compact_images, plan_mergers
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.pipeline.sql.engines import open_session
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.pipeline.sql.writing import write_table
from mser_ocr.settings import Settings
from mser_ocr.tables.audit_catalog import build_audit_catalog
from mser_ocr.tables.audit_sources import AUDIT_COMPACTIONS, Audit, get_latest_audit
from mser_ocr.tables.catalog import build_extract_catalog
from mser_ocr.tables.history import ARCHIVED_TABLES, ARCHIVES
from mser_ocr.tables.inventory import Inventory
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.schemas import SCHEMAS
from mser_ocr.tables.sources import EXTRACT_COMPACTIONS, Compaction, Compactions

_MAX_UNCOMPACTED_RUNS, _MAX_UNCOMPACTED_FILES = 7, 2000
# A table is partitioned by the first of these columns that it has.
_PARTITION_KEYS = ("listing_key", "member", "content_hash", "uri")


def is_compaction_due(output: Output) -> bool:
    latest = EXTRACT_COMPACTIONS.find_latest(output)
    base_run = latest.run if latest else 0
    run_count = RunRegistry(output, "extract").get_latest_finished_run() - base_run
    file_count = len(output.list_table_files("images", base_run))
    return run_count >= _MAX_UNCOMPACTED_RUNS or file_count >= _MAX_UNCOMPACTED_FILES


def compact_output(output: Output, settings: Settings | None = None) -> Compaction:
    """`compact_tables` as an application of its own."""
    with Cluster() as cluster, open_session(output, settings or Settings(), cluster) as session:
        return compact_tables(session)


def compact_tables(session: SqlSession) -> Compaction:
    """Returns the compaction of images and listings. An interruption changes no view."""
    output = session.output
    run, audit = RunRegistry(output, "extract").get_latest_finished_run(), get_latest_audit(output)
    if not run:
        raise InputError(f"{output.root} has no finished run to compact")
    output.prepare_for_writing()
    _publish_compaction(output, ARCHIVES, run, partial(_write_archive, session, run))
    _publish_compaction(
        output, EXTRACT_COMPACTIONS, run, partial(_compact_extract_tables, session, run)
    )
    # A format 1 audit is compacted after the next audit has migrated it.
    if not audit.is_format_1:
        write_files = partial(_compact_audit_tables, session, audit)
        _publish_compaction(output, AUDIT_COMPACTIONS, audit.run, write_files)
    # An unfinished audit's plan can name the files of any compaction.
    if not RunRegistry(output, "audit").has_unfinished_run():
        _delete_obsolete(output, EXTRACT_COMPACTIONS, audit.extract_run or run)
        _delete_obsolete(output, AUDIT_COMPACTIONS, audit.run)
    compaction = EXTRACT_COMPACTIONS.find_latest(output)
    assert compaction is not None
    return compaction


def _publish_compaction(
    output: Output, compactions: Compactions, run: int, write_files: Callable[[str], None]
) -> None:
    """Calls `write_files` with a new directory and commits it, unless `run` is compacted."""

    def is_compacted() -> bool:
        latest = compactions.find_latest(output)
        return run <= (latest.run if latest else 0)

    if is_compacted():
        return
    directory = f"{compactions.directory}/run={run}/{uuid.uuid4().hex[:12]}"
    write_files(directory)
    # Once another driver has published a later one, retention may delete some of these files.
    if is_compacted():
        output.delete_directory(directory)
    else:
        compactions.publish_marker(output, run, directory)


def _delete_obsolete(output: Output, compactions: Compactions, audited_run: int) -> None:
    """Keeps the latest, the one before it for running queries, and the next audit's base."""
    latest = compactions.find_latest(output)
    previous = latest and compactions.find_latest(output, latest.run - 1)
    audit_base = compactions.find_latest(output, audited_run)
    for run in output.list_runs(compactions.directory):
        if previous and run < previous.run and not (audit_base and run == audit_base.run):
            output.store.delete(output.get_uri(compactions.get_marker_path(run)))
            output.delete_directory(f"{compactions.directory}/run={run}")


def _write_archive(session: SqlSession, run: int, directory: str) -> None:
    output, latest = session.output, ARCHIVES.find_latest(session.output)
    mergers = []
    for table, source in ARCHIVED_TABLES.items():
        files = Inventory(output).list_files(source, latest.run if latest else 0, run)
        mergers += plan_mergers(output, table, files, directory)
    session.run_tasks(mergers, FileMerger.merge_files)


def _compact_extract_tables(session: SqlSession, run: int, directory: str) -> None:
    catalog = build_extract_catalog(session.output, session.dialect, run)
    session.register_catalog(catalog)
    compact_images(session, catalog.list_files("images"), directory)
    for table, query in EXTRACT_COMPACTIONS.queries.items():
        if table != "images":
            _write_compacted_table(session, table, query, directory)


def _compact_audit_tables(session: SqlSession, audit: Audit, directory: str) -> None:
    session.register_catalog(
        build_audit_catalog(session.output, session.dialect, audit, audit.extract_run)
    )
    for table, query in AUDIT_COMPACTIONS.queries.items():
        formatted = query.format(full_scan_run=audit.full_scan_run)
        _write_compacted_table(session, table, formatted, directory)


def _write_compacted_table(session: SqlSession, table: str, query: str, directory: str) -> None:
    key = next(name for name in _PARTITION_KEYS if name in SCHEMAS[table].names)
    write_table(session, query, key, f"{directory}/{table}", SCHEMAS[table])
