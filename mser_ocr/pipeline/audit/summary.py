"""An audit's counts, stored as its summary and formatted for the terminal."""

from datetime import UTC, datetime

from pydantic import Field

from mser_ocr.pipeline.audit.plan import AuditPlan
from mser_ocr.pipeline.audit.rule_tables import RuleChanges
from mser_ocr.pipeline.runs import RunSummary
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.tables.inventory import PartRanges

_LEVELS = ("prohibited", "needs_proof", "exempt")
_STATES = ("new", "open", "returned", "fixed", "delisted")

# Repeats of a term in one image of a listing are one hit, at the highest of their levels.
_HIT_COUNTS = """
    SELECT level, category, state, is_recent, is_undecided, lacks_evidence, count(*) AS hit_count
    FROM (
        SELECT max(level) AS level, max(category) AS category, max(state) AS state,
            max(since) >= (SELECT max(started_at) FROM night) AS is_recent,
            bool_and(verdict IS NULL) AS is_undecided, bool_or(evidence IS NULL) AS lacks_evidence
        FROM tracked_hits h GROUP BY listing_key, uri, rule, term, h.level = 'exempt'
    ) GROUP BY level, category, state, is_recent, is_undecided, lacks_evidence"""


class AuditSummary(RunSummary):
    # An abandoned audit has no counts, and stores empty `parts` so its files are never read.
    abandoned: bool = False
    parts: PartRanges | None = Field(default=None, exclude_if=lambda parts: parts != {})
    extract_run: int = 0
    night_start: int = 0
    full_scan_run: int = 0
    full_scan: bool = False
    files_scanned: int = 0
    seconds: float = 0
    rule_count: int = 0
    rule_changes: RuleChanges = RuleChanges()
    images: int = 0
    unreadable: int = 0
    # By level and category, for the claims that are on show.
    hits: dict[str, dict[str, int]] = Field(default={level: {} for level in _LEVELS})
    # Without exempt hits. `fixed` and `delisted` count only this night's.
    states: dict[str, int] = dict.fromkeys(_STATES, 0)
    undecided: int = 0
    no_evidence: int = 0


def count_hits(session: SqlSession, plan: AuditPlan, summary: AuditSummary) -> None:
    """Adds the counts to `summary`. The session has the views as of `plan`, and `night`."""
    for group in sorted(session.fetch_rows(_HIT_COUNTS), key=lambda group: group["category"]):
        hit_count, is_flagged = group["hit_count"], group["level"] != "exempt"
        is_shown = group["state"] not in ("fixed", "delisted")
        if is_flagged and (is_shown or group["is_recent"]):
            summary.states[group["state"]] += hit_count
        if is_shown:
            counts = summary.hits[group["level"]]
            counts[group["category"]] = counts.get(group["category"], 0) + hit_count
            summary.undecided += hit_count * (is_flagged and group["is_undecided"])
            summary.no_evidence += hit_count * group["lacks_evidence"]
    summary.finished_at = datetime.now(UTC)
    summary.seconds = round((summary.finished_at - plan.started_at).total_seconds(), 1)


def format_audit_summary(summary: AuditSummary) -> str:
    if summary.full_scan:
        scanned = "all text scanned"
    else:
        scanned = "only new text scanned" if summary.files_scanned else "nothing new to scan"
    lines = [
        f"Audit {summary.run}: {summary.images:,} images, {summary.unreadable:,} of them "
        f"unreadable; {scanned}; {summary.rule_count:,} rules.",
        *summary.rule_changes.format_lines(),
    ]
    for level, counts in summary.hits.items():
        lines.append(f"{level:<28}{sum(counts.values()):>10,}")
        ranked = sorted(counts.items(), key=lambda item: -item[1])
        lines += [f"  {category:<26}{hit_count:>10,}" for category, hit_count in ranked]
    lines.append(
        "Not counting exempt hits: {new:,} new, {open:,} still open, {returned:,} returned, "
        "{fixed:,} just fixed, {delisted:,} just delisted; ".format(**summary.states)
        + f"{summary.undecided:,} await review."
    )
    if summary.no_evidence:
        lines.append(f"{summary.no_evidence:,} hits have no evidence: see hits.evidence_missing.")
    return "\n".join(lines)
