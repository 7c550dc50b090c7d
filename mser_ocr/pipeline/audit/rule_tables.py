"""What an audit stores about its rules, and how they differ from the previous audit's."""

from collections.abc import Sequence

import pyarrow as pa
from pydantic import BaseModel

from mser_ocr.compliance.rule import Rule
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.tables.audit_schemas import AUDIT_SCHEMAS

_MAX_LISTED_IDS = 10


class RuleChanges(BaseModel):
    added: list[str] = []
    changed: list[str] = []
    removed: list[str] = []

    def format_lines(self) -> list[str]:
        return [
            f"Rules {kind} ({len(ids):,}): {', '.join(ids[:_MAX_LISTED_IDS])}"
            + (", … (--json lists all)" if ids[_MAX_LISTED_IDS:] else "")
            for kind, ids in self
            if ids
        ]


def build_rule_table(rules: Sequence[Rule], run: int) -> pa.Table:
    schema = AUDIT_SCHEMAS["rules"]
    rows = [
        vars(rule) | {"rule": rule.id, "rule_version": rule.version, "run_id": run}
        for rule in rules
    ]
    return pa.Table.from_pylist(rows, schema)


def compare_rules(previous: pa.Table, current: pa.Table) -> RuleChanges:
    """Both are `rules` tables."""
    before, after = (
        {row["rule"]: row for row in table.drop_columns("run_id").to_pylist()}
        for table in (previous, current)
    )
    return RuleChanges(
        added=sorted(after.keys() - before.keys()),
        changed=sorted(
            rule for rule in after.keys() & before.keys() if after[rule] != before[rule]
        ),
        removed=sorted(before.keys() - after.keys()),
    )


def find_scope_exclusions(
    session: SqlSession, hits: str, rules: Sequence[Rule], run: int
) -> pa.Table:
    """The pairs of rule and product category in the relation `hits` that are out of scope."""
    schema = AUDIT_SCHEMAS["scope_exclusions"]
    scoped = {r.id: r for r in rules if r.product_categories or r.except_product_categories}
    if not scoped:
        return schema.empty_table()
    pairs = session.fetch_table(
        f"""SELECT DISTINCT rule, product_category, {run} AS run_id FROM {hits}
        WHERE rule IN ({", ".join(map(session.quote_literal, scoped))})"""
    )
    mask = [
        not scoped[rule.as_py()].covers_product_category(category.as_py())
        for rule, category in zip(pairs["rule"], pairs["product_category"], strict=True)
    ]
    return pairs.filter(pa.array(mask, pa.bool_())).cast(schema)
