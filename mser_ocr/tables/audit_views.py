"""The audit's views, for DuckDB and Spark."""

from mser_ocr.tables.audit_sources import Audit
from mser_ocr.tables.audit_verdicts import join_verdicts
from mser_ocr.tables.format_1_views import build_format_1_views
from mser_ocr.tables.review_views import NOTICE_VIEWS, VERDICT_VIEWS
from mser_ocr.tables.views import select_latest_rows

_EVIDENCE = """
    SELECT content_hash, frame, box, max(path) AS path, max(region) AS region,
        CASE WHEN max(path) IS NULL THEN max_by(coalesce(missing, ''), run_id) END AS missing
    FROM stored_evidence GROUP BY content_hash, frame, box"""

_APPLICABLE_HITS = """
    SELECT h.uri, h.listing_id, h.seller_id, h.product_category,
        h.rule, h.rule_version, h.category, h.level, r.basis, h.reason,
        h.term, h.text, h.context, h.box, h.frame, h.score,
        CASE WHEN h.state = 'new' AND h.since_audit < {night_start} THEN 'open' ELSE h.state END
            AS state,
        h.since, h.first_seen, h.unreadable,
        e.path AS evidence, e.region AS evidence_region, e.missing AS evidence_missing,
        h.content_hash, h.width, h.height,
        h.listing_key, h.title, r.severity, r.advice, h.fixed_at, h.earlier_hashes
    FROM audited_hits h
    JOIN rules_in_force r ON r.rule = h.rule
    ANTI JOIN scope_exclusions x ON x.rule = h.rule AND x.product_category = h.product_category
    LEFT JOIN evidence e ON e.content_hash = h.content_hash AND e.frame = h.frame AND e.box = h.box
    WHERE h.state <> 'withdrawn'"""

# The columns of release 0.1.0 come first, in its order.
_TRACKED_HITS = f"""
    SELECT uri, listing_id, seller_id, product_category, rule, rule_version, category, level, basis,
        reason, term, text, context, box, frame, score, state, since, first_seen, unreadable,
        verdict, reviewer, note, decided_at, evidence, evidence_region, evidence_missing,
        content_hash, width, height, listing_key, title, severity, advice, fixed_at,
        earlier_hashes, verdict_sequence, verdict_hash
    FROM ({join_verdicts("applicable_hits", inheriting_hits="audited_hits")})"""


def build_audit_views(audit: Audit) -> dict[str, str]:
    """Each view's query, in dependency order."""
    stored_views = {
        "audited_hits": select_latest_rows("listing_hits", "listing_key"),
        "scope_exclusions": "SELECT rule, product_category FROM stored_scope_exclusions",
    }
    return {
        **(build_format_1_views(audit) if audit.is_format_1 else stored_views),
        **VERDICT_VIEWS,
        "evidence": _EVIDENCE,
        "applicable_hits": _APPLICABLE_HITS.format(night_start=audit.night_start),
        "tracked_hits": _TRACKED_HITS,
        "hits": "SELECT * FROM tracked_hits WHERE state NOT IN ('fixed', 'delisted')",
        **NOTICE_VIEWS,
    }
