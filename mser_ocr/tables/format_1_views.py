"""Presents a format 1 audit as `audited_hits`, until the next audit stores those rows.

Format 1 kept a state for each image URI, and no listing columns.
"""

from mser_ocr.tables.audit_schemas import MATCH_COLUMNS
from mser_ocr.tables.audit_sources import Audit
from mser_ocr.tables.views import LISTING_KEY, build_image_key, select_latest_rows

# Each URI's listings as of the audit or, if it was in none by then, the last ones that had it.
_LISTINGS = f"""
    SELECT * FROM (
        SELECT *, rank() OVER (
            PARTITION BY uri ORDER BY CASE WHEN run_id < last_run THEN run_id END DESC NULLS FIRST
        ) AS priority
        FROM (
            SELECT DISTINCT {LISTING_KEY} AS listing_key, listing_id, seller_id, category, uri,
                run_id, max(run_id) OVER (PARTITION BY {LISTING_KEY}) AS last_run
            FROM stored_all_listings WHERE run_id <= {{extract_run}}
        ) WHERE uri IS NOT NULL
    ) WHERE priority = 1"""

# The join with no rows supplies typed nulls, which the engines spell differently.
_AUDITED_HITS = f"""
    SELECT coalesce(l.listing_key, {build_image_key("s.uri")}) AS listing_key, l.listing_id,
        l.seller_id, l.category AS product_category, CAST(NULL AS STRING) AS title,
        {", ".join(f"m.{name}" for name in MATCH_COLUMNS)},
        coalesce(i.status = 'failed', false) AS unreadable, n.earlier_hashes, s.state,
        CASE WHEN s.since_run = {{extract_run}} THEN {{run}} ELSE 0 END AS since_audit,
        s.since, s.first_seen, CASE WHEN s.state = 'fixed' THEN s.since END AS fixed_at,
        n.unreadable_uris, s.run_id
    FROM ({select_latest_rows("hit_states", "uri", "rule", "term", "level")}) s
    JOIN stored_matches m ON m.uri = s.uri AND m.rule = s.rule AND m.term = s.term
        AND m.level = s.level AND m.reading_run = s.reading_run AND m.run_id = s.match_run
    LEFT JOIN ({_LISTINGS}) l ON l.uri = s.uri
    LEFT JOIN images i ON i.uri = s.uri
    LEFT JOIN (SELECT * FROM stored_listing_hits LIMIT 0) n ON n.uri = s.uri"""

# Format 1 stored each rule's keywords and each category's folded name, but not the outcome.
_SCOPE_EXCLUSIONS = """
    WITH pairs AS (
        SELECT h.rule, h.product_category, coalesce(p.folded, lower(h.product_category)) AS folded
        FROM (SELECT DISTINCT rule, product_category FROM audited_hits) h
        LEFT JOIN stored_product_categories p ON p.product_category = h.product_category
        WHERE trim(h.product_category) <> ''
    ), keywords AS (
        SELECT rule, true AS is_included, explode(product_categories) AS keyword FROM stored_rules
        UNION ALL
        SELECT rule, false, explode(except_product_categories) FROM stored_rules
    )
    SELECT p.rule, p.product_category FROM pairs p JOIN keywords k ON k.rule = p.rule
    GROUP BY p.rule, p.product_category, k.is_included
    HAVING bool_or(contains(p.folded, k.keyword)) <> k.is_included"""


def build_format_1_views(audit: Audit) -> dict[str, str]:
    return {
        "audited_hits": _AUDITED_HITS.format(run=audit.run, extract_run=audit.extract_run),
        "scope_exclusions": _SCOPE_EXCLUSIONS,
    }
