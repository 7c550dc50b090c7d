"""Retention: deletes old files that no view, audit or verdict needs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

import pyarrow as pa
from pydantic import BaseModel

from mser_ocr.errors import SafetyStop
from mser_ocr.pipeline.publish.warehouse_tables import DIRECTORY, WAREHOUSE_TABLES
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.scope import get_policy_date
from mser_ocr.tables.audit_schemas import AUDIT_SCHEMAS
from mser_ocr.tables.audit_sources import AUDIT_COMPACTIONS, get_latest_audit
from mser_ocr.tables.catalog import Catalog
from mser_ocr.tables.extract_schemas import EXTRACT_SCHEMAS
from mser_ocr.tables.history import ARCHIVES
from mser_ocr.tables.inventory import Inventory
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.sources import EXTRACT_COMPACTIONS, Compaction, Compactions

# Of a run's directory, only these small records are kept.
_RUN_RECORDS = ("/plan.json", "/summary.json", "/publication.json")
_CROP_FILES = pa.schema({"path": pa.string(), "size": pa.int64()})


class RetentionSummary(BaseModel):
    is_dry_run: bool
    # By directory under OUTPUT.
    files: dict[str, int]
    bytes: dict[str, int]


def prune_output(session: SqlSession, keep_days: int, *, is_dry_run: bool) -> RetentionSummary:
    output, audits = session.output, RunRegistry(session.output, "audit")
    if audits.has_unfinished_run():
        raise SafetyStop("an audit is unfinished and may need any file; let it finish or rerun it")
    cutoff, audit = datetime.now(UTC) - timedelta(keep_days), get_latest_audit(output)
    archive = ARCHIVES.find_latest(output)
    extract_limit = min(archive.run if archive else 0, audit.extract_run or 2**31)
    extract_horizon = _find_horizon(output, "extract", EXTRACT_COMPACTIONS, extract_limit, cutoff)
    audit_horizon = _find_horizon(output, "audit", AUDIT_COMPACTIONS, audit.run, cutoff)
    # The latest audit's rules are in no compaction.
    audit_horizon = 0 if audit.is_format_1 else min(audit_horizon, audit.run - 1)
    directories = [
        *_iter_run_directories(output, [*EXTRACT_SCHEMAS, "runs/extract"], extract_horizon),
        *_iter_run_directories(output, [*AUDIT_SCHEMAS, "runs/audit"], audit_horizon),
        *_iter_expired_partitions(output, cutoff),
        *_iter_unpublished_compactions(output),
    ]
    deleter = _Deleter(output, is_dry_run, audits.get_latest_run())
    # Crops go last: while an `evidence` row exists, its crop does too.
    deletions = session.run_tasks(directories, deleter.delete_directory)
    deletions += _prune_crops(session, deleter, audit.run, audit_horizon)
    files: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for directory, file_count, size in deletions:
        if file_count:
            files[directory] += file_count
            sizes[directory] += size
    return RetentionSummary(is_dry_run=is_dry_run, files=files, bytes=sizes)


def _list_compactions(output: Output, compactions: Compactions) -> list[Compaction]:
    latest = (compactions.find_latest(output, r) for r in output.list_runs(compactions.directory))
    return list({compaction.run: compaction for compaction in latest if compaction}.values())


def _find_horizon(
    output: Output, job: str, compactions: Compactions, limit: int, cutoff: datetime
) -> int:
    """The last run that finished before `cutoff` and is in every compaction, if `limit` is too."""
    oldest = min((c.run for c in _list_compactions(output, compactions)), default=0)
    for run in range(oldest if oldest <= limit else 0, 0, -1):
        finished_at = RunRegistry(output, job).read_summary(run).get("finished_at")
        if finished_at and datetime.fromisoformat(finished_at) <= cutoff:
            return run
    return 0


def _iter_run_directories(output: Output, tables: list[str], horizon: int) -> Iterator[str]:
    for table in tables:
        yield from (f"{table}/run={run}" for run in output.list_runs(table) if run <= horizon)


def _iter_expired_partitions(output: Output, cutoff: datetime) -> Iterator[str]:
    """The latest partition is kept, whatever its age."""
    for table in WAREHOUSE_TABLES:
        directory = f"{DIRECTORY}/{table.name}"
        files = output.list_parquet_files(directory)
        names = sorted({file.uri.split("/")[-2] for file in files if "/dt=" in file.uri})
        first_kept = f"dt={get_policy_date(cutoff)}"
        yield from (f"{directory}/{name}" for name in names[:-1] if name < first_kept)


def _iter_unpublished_compactions(output: Output) -> Iterator[str]:
    """What interrupted compactions left, up to the latest published one."""
    for compactions in (EXTRACT_COMPACTIONS, AUDIT_COMPACTIONS, ARCHIVES):
        published = _list_compactions(output, compactions)
        kept = {compaction.directory for compaction in published}
        for run in output.list_runs(compactions.directory):
            if published and run <= published[-1].run:
                parent = f"{compactions.directory}/run={run}"
                names = output.store.list_directories(output.get_uri(parent))
                yield from {f"{parent}/{name}" for name in names} - kept


def _prune_crops(
    session: SqlSession, deleter: _Deleter, audit_run: int, horizon: int
) -> list[tuple[str, int, int]]:
    """A crop stays while any kept file of `evidence` names it."""
    output = session.output
    compactions = _list_compactions(output, AUDIT_COMPACTIONS)
    # An earlier prune may have deleted compacted runs. Any other missing file is an error.
    compacted_run = compactions[-1].run if compactions else 0
    evidence = output.list_table_files("evidence", horizon, compacted_run)
    evidence += Inventory(output).list_files("evidence", compacted_run, audit_run)
    for compaction in compactions:
        evidence += compaction.list_files(output, "evidence")
    if not (prefixes := output.store.list_directories(output.get_uri("crops"))):
        return []
    session.register_catalog(Catalog({"evidence": evidence}, {}))
    session.register_tasks("crop_files", prefixes, partial(_list_crops, output), _CROP_FILES)
    query = "SELECT * FROM crop_files c ANTI JOIN stored_evidence e ON e.path = c.path"
    return session.map_partitions(query, "path", len(prefixes), deleter.delete_crops)


def _list_crops(output: Output, prefix: str) -> Iterator[pa.Table]:
    files = output.store.walk(output.get_uri(f"crops/{prefix}"))
    rows = [{"path": f.uri.removeprefix(output.get_uri("")), "size": f.size} for f in files]
    yield pa.Table.from_pylist(rows, _CROP_FILES)


@dataclass(frozen=True)
class _Deleter:
    """Each method returns a top-level directory, and the files and bytes deleted in it."""

    output: Output
    is_dry_run: bool
    latest_audit_run: int

    def delete_directory(self, directory: str) -> tuple[str, int, int]:
        files = self.output.store.walk(self.output.get_uri(directory))
        sizes = {file.uri: file.size or 0 for file in files if not file.uri.endswith(_RUN_RECORDS)}
        if directory.startswith("runs/"):
            self._delete_files(list(sizes))
        elif not self.is_dry_run:
            self.output.delete_directory(directory)
        return directory.partition("/")[0], len(sizes), sum(sizes.values())

    def delete_crops(self, _: int, crops: pa.Table) -> tuple[str, int, int]:
        if (
            len(crops)
            and RunRegistry(self.output, "audit").get_latest_run() > self.latest_audit_run
        ):
            raise SafetyStop("an audit has started and may use any crop; prune after it finishes")
        self._delete_files([self.output.get_uri(path) for path in crops["path"].to_pylist()])
        return "crops", len(crops), sum(crops["size"].to_pylist())

    def _delete_files(self, uris: list[str]) -> None:
        if not self.is_dry_run:
            for uri in uris:
                self.output.store.delete(uri)


def format_retention_summary(summary: RetentionSummary) -> str:
    verb = "Would delete" if summary.is_dry_run else "Deleted"
    lines = [
        f"{verb} {sum(summary.files.values()):,} files, {sum(summary.bytes.values()):,} bytes.",
        *(
            f"  {directory:<20}{file_count:>10,} files{summary.bytes[directory]:>18,} bytes"
            for directory, file_count in sorted(summary.files.items())
        ),
    ]
    return "\n".join(lines)
