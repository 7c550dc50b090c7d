"""The files behind the audit's views. An audit is visible only once it has finished."""

from functools import partial
from typing import NamedTuple

from mser_ocr.tables.inventory import Inventory
from mser_ocr.tables.log_files import list_log_files
from mser_ocr.tables.output import Output
from mser_ocr.tables.review_schemas import REVIEW_SCHEMAS
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.sources import Compactions, Files

# A compaction keeps what the next audit compares, and the evidence of every visible hit and of
# every verdict. `{full_scan_run}` is the audit that last scanned all text.
AUDIT_COMPACTIONS = Compactions(
    "present_audit",
    {
        "matches": """
            SELECT * FROM stored_matches m SEMI JOIN (
                SELECT content_hash FROM images
                UNION ALL
                SELECT content_hash FROM audited_hits WHERE state NOT IN ('fixed', 'withdrawn')
            ) k ON k.content_hash = m.content_hash
            WHERE m.run_id >= {full_scan_run}""",
        "listing_hits": "SELECT * FROM audited_hits",
        "evidence": """
            SELECT * FROM (
                SELECT *, row_number() OVER (
                    PARTITION BY content_hash, frame, box ORDER BY path IS NULL, run_id DESC
                ) AS priority FROM stored_evidence
            ) e SEMI JOIN (
                SELECT content_hash FROM audited_hits WHERE state <> 'withdrawn'
                UNION ALL SELECT content_hash FROM stored_verdicts
            ) k ON k.content_hash = e.content_hash
            WHERE priority = 1""",
    },
)
_FORMAT_1_COMPACTIONS = Compactions(AUDIT_COMPACTIONS.directory, {"hit_states": ""})
# Each audit writes these tables whole.
SNAPSHOT_TABLES = ("rules", "scope_exclusions", "product_categories")


class Audit(NamedTuple):
    """A finished audit. The defaults describe an OUTPUT that has none."""

    run: int = 0
    # The last extract run that it covers.
    extract_run: int = 0
    # The first audit of the same night. Claims found since then are `new`.
    night_start: int = 0
    # The audit that last scanned all text. Earlier matches are obsolete.
    full_scan_run: int = 0
    is_format_1: bool = False


def get_latest_audit(output: Output) -> Audit:
    """The latest audit that finished and was not abandoned."""
    registry = RunRegistry(output, "audit")
    for run in reversed(output.list_runs("runs/audit")):
        summary = registry.read_summary(run)
        if summary and not summary.get("abandoned"):
            return Audit(
                run,
                summary["extract_run"],
                summary.get("night_start", run),
                summary.get("full_scan_run", 0),
                "format_version" not in summary,
            )
    return Audit()


def list_audit_files(output: Output, audit: Audit) -> Files:
    """The files of the audit's tables after `audit`, with the current verdicts and notices."""
    base, inventory = AUDIT_COMPACTIONS.find_latest(output, audit.run), Inventory(output)
    files = AUDIT_COMPACTIONS.list_files(output, base, audit.run)
    if audit.is_format_1:
        files |= _FORMAT_1_COMPACTIONS.list_files(output, base, audit.run)
    for table in SNAPSHOT_TABLES:
        files[table] = partial(inventory.list_run_files, table, audit.run)
    for table in REVIEW_SCHEMAS:
        files[table] = partial(lambda name: list_log_files(output)[name], table)
    return files
