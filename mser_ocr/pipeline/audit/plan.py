"""What an audit scans: all text if the rules match differently, or else the new extract runs."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime

from mser_ocr.pipeline.runs import RunPlan
from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.audit_sources import Audit
from mser_ocr.tables.catalog import build_extract_catalog
from mser_ocr.tables.inventory import Inventory
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.run_table import get_publication_path
from mser_ocr.tables.views import DUCKDB

_SHARD_BYTES = 8_000_000
# A run that changes nothing this soon after a night's first audit is a rerun of that night.
_RERUN_SECONDS = 12 * 3600


class AuditPlan(RunPlan):
    started_at: datetime
    fingerprint: str
    # The last extract run covered, and the audit that last scanned all text.
    extract_run: int
    full_scan: int
    # Files of `images`, relative to OUTPUT so that it can be moved.
    shards: list[list[str]]
    # None in format 1.
    previous: Audit | None = None
    night_start: int = 0
    # The night lasts until this audit, or a later one, has been published.
    awaits_publication: bool = False

    def to_audit(self) -> Audit:
        return Audit(self.run, self.extract_run, self.night_start, self.full_scan)


def get_rescan_path(audit_run: int) -> str:
    """The file whose presence makes the audit after `audit_run` scan all text."""
    return f"runs/audit/run={audit_run}/rescan.json"


def plan_audit(
    output: Output, run: int, fingerprint: str, previous: Audit, extract_run: int
) -> AuditPlan:
    previous_plan = RunRegistry(output, "audit").read_plan(previous.run)
    base_run = previous.extract_run or extract_run
    files = Inventory(output).list_files("images", base_run, extract_run)
    full_scan = previous.full_scan_run
    is_requested = output.read_json(get_rescan_path(previous.run)) is not None
    if not full_scan or is_requested or previous_plan["fingerprint"] != fingerprint:
        # The readings that the previous audit saw are scanned too, even if replaced since: they
        # tell whether the seller or the rules removed a claim.
        full_scan = run
        files = build_extract_catalog(output, DUCKDB, base_run).list_files("images") + files
    return AuditPlan(
        run=run,
        started_at=datetime.now(UTC),
        fingerprint=fingerprint,
        extract_run=extract_run,
        full_scan=full_scan,
        shards=[
            [file.uri.removeprefix(output.get_uri("")) for file in group]
            for group in group_files(files, _SHARD_BYTES)
        ],
        previous=previous,
        night_start=run,
    )


def is_same_night(output: Output, previous: Audit, extract_run: int) -> bool:
    """True if the claims that `previous` shows as `new` stay so in an audit of `extract_run`."""
    if not previous.run:
        return False
    audits, extracts = RunRegistry(output, "audit"), RunRegistry(output, "extract")
    is_unpublished = audits.read_plan(previous.run).get("awaits_publication") and (
        output.read_json(get_publication_path(previous.run)) is None
    )
    if is_unpublished or extract_run == previous.extract_run:
        return True
    night_started_at = datetime.fromisoformat(audits.read_plan(previous.night_start)["started_at"])
    if (datetime.now(UTC) - night_started_at).total_seconds() > _RERUN_SECONDS:
        return False
    summaries = map(extracts.read_summary, range(previous.extract_run + 1, extract_run + 1))
    return not any(map(_has_changes, summaries))


def _has_changes(extract_summary: dict[str, int]) -> bool:
    counts = Counter(extract_summary)
    names = ("ok", "no_text", "removed", "changed_listings", "ended_listings")
    return any(counts[name] for name in names) or counts["failed"] > counts["failed_again"]


def group_files(files: Iterable[FileInfo], group_bytes: int) -> list[list[FileInfo]]:
    """Consecutive groups of at least `group_bytes` each, except the last."""
    groups: list[list[FileInfo]] = []
    size = group_bytes
    for file in files:
        if size >= group_bytes:
            groups.append([])
            size = 0
        groups[-1].append(file)
        size += file.size or 0
    return groups
