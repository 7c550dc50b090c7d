"""`audit --dry-run`: the hits that other rules would add and remove. Nothing is stored."""

from collections.abc import Sequence
from typing import Literal

import pyarrow as pa
from pydantic import BaseModel

from mser_ocr.compliance.matching.matcher import Matcher
from mser_ocr.compliance.rule import Rule
from mser_ocr.pipeline.audit.job import require_extract_run
from mser_ocr.pipeline.audit.plan import plan_audit
from mser_ocr.pipeline.audit.rule_tables import (
    RuleChanges,
    build_rule_table,
    compare_rules,
    find_scope_exclusions,
)
from mser_ocr.pipeline.audit.scan import ShardScanner
from mser_ocr.pipeline.audit.selection import select_listings
from mser_ocr.pipeline.audit.states import create_found_rows
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.pipeline.sql.engines import open_session
from mser_ocr.scope import get_policy_date
from mser_ocr.settings import Settings
from mser_ocr.storage.urls import redact_urls
from mser_ocr.tables.audit_catalog import build_audit_catalog, read_rules
from mser_ocr.tables.audit_schemas import AUDIT_SCHEMAS
from mser_ocr.tables.audit_sources import get_latest_audit
from mser_ocr.tables.output import Output

_EXAMPLE_COUNT = 3
_COLUMNS = "listing_key, listing_id, uri, rule, term, level, product_category, context"

# The hits of an unreadable image stay, unless their rule no longer applies.
_CANDIDATES = f"""
    SELECT {_COLUMNS} FROM found_rows UNION ALL SELECT {_COLUMNS} FROM hits WHERE unreadable"""

# A hit whose level changes is both removed and added.
_DIFFERENCES = f"""
    WITH both_sides AS (
        SELECT {_COLUMNS}, true AS is_next FROM candidates c
        SEMI JOIN next_rules r ON r.rule = c.rule
        ANTI JOIN next_exclusions x ON x.rule = c.rule AND x.product_category = c.product_category
        UNION ALL
        SELECT {_COLUMNS}, false FROM hits
    ), differences AS (
        SELECT rule, level, CASE WHEN bool_or(is_next) THEN 'added' ELSE 'removed' END AS change,
            listing_key, max(listing_id) AS listing_id, uri, term, min(context) AS context
        FROM both_sides GROUP BY listing_key, uri, rule, term, level
        HAVING bool_or(is_next) = bool_and(is_next)
    )
    SELECT * FROM (
        SELECT *, count(*) OVER (PARTITION BY rule, level, change) AS hit_count,
            row_number() OVER (
                PARTITION BY rule, level, change ORDER BY md5(listing_key || uri || term)
            ) AS example_number
        FROM differences
    ) WHERE example_number <= {_EXAMPLE_COUNT} ORDER BY rule, change, level, example_number"""


class Example(BaseModel):
    listing_id: str | None
    uri: str
    term: str
    context: str


class Difference(BaseModel):
    rule: str
    level: str
    change: Literal["added", "removed"]
    hit_count: int
    examples: list[Example] = []


class DryRunSummary(BaseModel):
    extract_run: int
    rule_changes: RuleChanges
    differences: list[Difference]


def preview_audit(
    output: Output, rules: Sequence[Rule], settings: Settings, cluster: Cluster
) -> DryRunSummary:
    """Compares `rules` with the latest audit on that audit's text, so only the rules differ."""
    previous = get_latest_audit(output)
    extract_run = previous.extract_run or require_extract_run(output)
    plan = plan_audit(output, previous.run + 1, Matcher(rules).fingerprint, previous, extract_run)
    today = get_policy_date()
    with open_session(output, settings, cluster) as session:
        select_listings(
            session, build_audit_catalog(output, session.dialect, previous, extract_run)
        )
        if plan.shards:
            scanner = ShardScanner(output, plan, rules)
            session.register_tasks(
                "current_matches",
                range(len(plan.shards)),
                lambda index: [scanner.find_matches(index)],
                AUDIT_SCHEMAS["matches"],
            )
        else:
            matches = f"SELECT * FROM stored_matches WHERE run_id >= {plan.full_scan}"
            session.create_view("current_matches", matches)
        create_found_rows(session)
        session.create_view("candidates", _CANDIDATES, cache=True)
        rules_in_force = [rule.id for rule in rules if rule.is_in_force(today)]
        session.register_table("next_rules", pa.table({"rule": pa.array(rules_in_force, "string")}))
        exclusions = find_scope_exclusions(session, "candidates", rules, plan.run)
        session.register_table("next_exclusions", exclusions)
        rows = session.fetch_rows(_DIFFERENCES)
    differences: list[Difference] = []
    for row in rows:
        if row["example_number"] == 1:
            differences.append(Difference.model_validate(row))
        example = Example.model_validate(row | {"uri": redact_urls(row["uri"])})
        differences[-1].examples.append(example)
    changes = compare_rules(read_rules(output, previous.run), build_rule_table(rules, plan.run))
    return DryRunSummary(extract_run=extract_run, rule_changes=changes, differences=differences)


def format_dry_run_summary(summary: DryRunSummary) -> str:
    added, removed = (
        sum(d.hit_count for d in summary.differences if d.change == change)
        for change in ("added", "removed")
    )
    lines = [
        f"Dry run on the text as of extract run {summary.extract_run}: {added:,} hits would be "
        f"added and {removed:,} removed. Nothing was stored.",
        *summary.rule_changes.format_lines(),
    ]
    for difference in summary.differences:
        lines.append(
            f"{difference.rule} ({difference.level}): {difference.hit_count:,} {difference.change}"
        )
        # repr escapes the control characters that a QR code or a file name can hold.
        lines += [
            f"  {example.term!r} in {example.context!r}, {example.listing_id or example.uri!r}"
            for example in difference.examples
        ]
    return "\n".join(lines)
