"""Computes each claim's state from the current matches and the rows of the previous audit.

A claim is one rule and term in one listing, exempt or not. It has a row for each occurrence in
each image that shows it, or that last showed it.
"""

import pyarrow as pa

from mser_ocr.pipeline.audit.plan import AuditPlan
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.tables.audit_schemas import (
    AUDIT_SCHEMAS,
    CLAIM_COLUMNS,
    LISTING_COLUMNS,
    MATCH_COLUMNS,
)

_SHOWN_STATES = "('new', 'returned')"
_CLOSED_STATES = "('fixed', 'withdrawn')"
_STORED_COLUMNS = [name for name in AUDIT_SCHEMAS["listing_hits"].names if name != "run_id"]


def _qualify_names(alias: str, *column_groups: list[str]) -> str:
    return ", ".join(f"{alias}.{name}" for columns in column_groups for name in columns)


def _select_claim_key(listing: str, match: str) -> str:
    kind = f"CASE WHEN {match}.level = 'exempt' THEN 'exempt' ELSE 'flagged' END"
    parts = f"{listing}.listing_key, {match}.rule, {match}.term, {kind}"
    return f"md5(concat_ws(chr(31), {parts})) AS claim_key"


# A listing that is named with no image has one row, without a `uri`.
_SHOWN_IMAGES = """
    SELECT l.listing_key, l.listing_id, l.seller_id, l.category AS product_category, l.title, l.uri,
        i.content_hash, i.run_id AS reading_run,
        coalesce(i.status = 'failed' OR i.partial, true) AS is_incomplete
    FROM listing_images l LEFT JOIN images i ON i.uri = l.uri
    UNION ALL
    SELECT listing_key, listing_id, seller_id, category, title, NULL, NULL, NULL, false
    FROM listing_markers WHERE listing_id IS NOT NULL AND NOT is_ended"""

_FOUND_ROWS = f"""
    SELECT {_select_claim_key("i", "m")}, {_qualify_names("i", LISTING_COLUMNS)},
        {_qualify_names("m", MATCH_COLUMNS)}
    FROM shown_images i JOIN current_matches m ON m.uri = i.uri AND m.reading_run = i.reading_run"""

# Only the images of listings that have or had a hit are read by the later steps.
_RELEVANT_IMAGES = """
    SELECT * FROM shown_images i SEMI JOIN (
        SELECT listing_key FROM found_rows UNION ALL SELECT listing_key FROM previous_rows
    ) k ON k.listing_key = i.listing_key"""

# An image's claims move with it when it joins a listing, or when its listing's seller changes.
_MOVES = f"""
    SELECT DISTINCT p.listing_key AS previous_key, {_qualify_names("f", LISTING_COLUMNS)}
    FROM (
        SELECT * FROM previous_rows r ANTI JOIN relevant_images i ON i.listing_key = r.listing_key
    ) p
    JOIN found_rows f ON f.uri = p.uri AND (p.listing_id IS NULL OR p.listing_id = f.listing_id)
    WHERE p.state IN {_SHOWN_STATES}"""

_KEYED_ROWS = f"""
    SELECT {_select_claim_key("p", "p")}, m.previous_key IS NOT NULL AS is_moved,
        {_qualify_names("p", _STORED_COLUMNS)}
    FROM previous_rows p
    LEFT JOIN (SELECT DISTINCT previous_key FROM moves) m ON m.previous_key = p.listing_key
    UNION ALL
    SELECT {_select_claim_key("m", "p")}, false, {_qualify_names("m", LISTING_COLUMNS)},
        {_qualify_names("p", _STORED_COLUMNS[len(LISTING_COLUMNS) :])}
    FROM previous_rows p JOIN moves m ON m.previous_key = p.listing_key"""

# The rows of one claim differ in state only after a move, or in format 1.
_PREVIOUS_CLAIMS = f"""
    SELECT claim_key, listing_key, is_moved, state, since_audit, since, unreadable_uris,
        earliest AS first_seen, last_fixed AS fixed_at
    FROM (
        SELECT *, min(first_seen) OVER (PARTITION BY claim_key) AS earliest,
            max(fixed_at) OVER (PARTITION BY claim_key) AS last_fixed,
            row_number() OVER (
                PARTITION BY claim_key ORDER BY state NOT IN {_SHOWN_STATES}, state,
                    CASE WHEN state IN {_SHOWN_STATES} THEN since END, since DESC, uri
            ) AS priority
        FROM keyed_rows
    ) WHERE priority = 1"""

# An image that cannot be read in full is taken to show what it showed before.
_SHOWN_ROWS = f"""
    SELECT *, false AS unreadable FROM found_rows
    UNION ALL
    SELECT p.claim_key, {_qualify_names("i", LISTING_COLUMNS)},
        {_qualify_names("p", MATCH_COLUMNS)}, true
    FROM keyed_rows p
    JOIN relevant_images i ON i.listing_key = p.listing_key AND i.uri = p.uri AND i.is_incomplete
    ANTI JOIN found_rows f ON f.claim_key = p.claim_key AND f.uri = p.uri
    WHERE p.state IN {_SHOWN_STATES}"""

# The seller removed a claim only if its bytes have left the listing although the current rules
# match them. Bytes that left before this night may not have been scanned again; for those, the
# rule's version decides.
_REMOVED_CLAIMS = f"""
    SELECT DISTINCT p.claim_key FROM keyed_rows p
    ANTI JOIN relevant_images i ON i.listing_key = p.listing_key
        AND i.content_hash = p.content_hash AND NOT i.is_incomplete
    LEFT JOIN current_matches m ON m.content_hash = p.content_hash AND m.rule = p.rule
        AND m.term = p.term AND (m.level = 'exempt') = (p.level = 'exempt')
    LEFT JOIN stored_rules r ON r.rule = p.rule AND r.rule_version = p.rule_version
    WHERE p.state NOT IN {_CLOSED_STATES} AND (
        m.rule IS NOT NULL OR (r.rule IS NOT NULL AND (p.unreadable OR p.state = 'delisted')))"""

# An image that became unreadable since the claim was last seen may be the one that shows it now.
_UNDECIDABLE_CLAIMS = """
    SELECT DISTINCT c.claim_key FROM previous_claims c
    JOIN relevant_images i ON i.listing_key = c.listing_key AND i.is_incomplete
    WHERE NOT coalesce(array_contains(c.unreadable_uris, i.uri), false)"""

_NEXT_STATES = f"""
    SELECT coalesce(s.claim_key, p.claim_key) AS claim_key, s.claim_key IS NOT NULL AS is_shown,
        p.state AS previous_state, p.since_audit, p.since, p.first_seen, p.fixed_at,
        CASE WHEN s.claim_key IS NULL THEN p.unreadable_uris ELSE l.unreadable_uris END
            AS unreadable_uris,
        CASE
            WHEN s.claim_key IS NOT NULL THEN CASE
                WHEN p.state IN ('returned', 'fixed', 'delisted') THEN 'returned' ELSE 'new' END
            WHEN p.is_moved THEN 'withdrawn'
            WHEN p.state IN {_CLOSED_STATES} THEN p.state
            WHEN l.listing_key IS NULL THEN 'delisted'
            WHEN r.claim_key IS NULL THEN 'withdrawn'
            WHEN u.claim_key IS NOT NULL THEN p.state
            ELSE 'fixed'
        END AS state
    FROM (SELECT DISTINCT claim_key, listing_key FROM shown_rows) s
    FULL JOIN previous_claims p ON p.claim_key = s.claim_key
    LEFT JOIN ({_REMOVED_CLAIMS}) r ON r.claim_key = p.claim_key
    LEFT JOIN ({_UNDECIDABLE_CLAIMS}) u ON u.claim_key = p.claim_key
    LEFT JOIN (
        SELECT listing_key, CASE WHEN bool_or(is_incomplete)
            THEN array_sort(array_agg(uri) FILTER (WHERE is_incomplete)) END AS unreadable_uris
        FROM relevant_images GROUP BY listing_key
    ) l ON l.listing_key = coalesce(s.listing_key, p.listing_key)"""

_NOW = "(SELECT max(started_at) FROM current_audit)"
_CLAIMS = f"""
    SELECT claim_key, is_shown, state, unreadable_uris,
        CASE WHEN state = previous_state THEN since_audit
            ELSE (SELECT max(run) FROM current_audit) END AS since_audit,
        CASE WHEN state = previous_state THEN since ELSE {_NOW} END AS since,
        coalesce(first_seen, {_NOW}) AS first_seen,
        CASE WHEN state = 'fixed' AND previous_state <> 'fixed' THEN {_NOW}
            ELSE fixed_at END AS fixed_at
    FROM ({_NEXT_STATES})"""

# An image inherits from the images that showed the claim before it did, and from those that have
# stopped showing it. Images that start showing it together are decided separately.
_EARLIER_HASHES = """
    WITH previous_hashes AS (
        SELECT claim_key, content_hash AS source_hash, content_hash AS earlier_hash FROM keyed_rows
        UNION
        SELECT claim_key, content_hash, explode(earlier_hashes) FROM keyed_rows
    ), shown_hashes AS (SELECT DISTINCT claim_key, content_hash FROM shown_rows)
    SELECT s.claim_key, s.content_hash,
        array_sort(array_agg(DISTINCT p.earlier_hash)) AS earlier_hashes
    FROM shown_hashes s
    JOIN previous_hashes p ON p.claim_key = s.claim_key AND p.earlier_hash <> s.content_hash
    LEFT JOIN previous_hashes was_shown ON was_shown.claim_key = s.claim_key
        AND was_shown.source_hash = s.content_hash AND was_shown.earlier_hash = s.content_hash
    LEFT JOIN shown_hashes still_shown ON still_shown.claim_key = p.claim_key
        AND still_shown.content_hash = p.source_hash
    WHERE p.source_hash = s.content_hash OR was_shown.claim_key IS NULL
        OR still_shown.claim_key IS NULL
    GROUP BY s.claim_key, s.content_hash"""

_NEXT_ROWS = f"""
    SELECT {_qualify_names("s", LISTING_COLUMNS, MATCH_COLUMNS)}, s.unreadable, e.earlier_hashes,
        {_qualify_names("c", CLAIM_COLUMNS)}
    FROM shown_rows s JOIN claims c ON c.claim_key = s.claim_key
    LEFT JOIN ({_EARLIER_HASHES}) e ON e.claim_key = s.claim_key AND e.content_hash = s.content_hash
    UNION ALL
    SELECT {_qualify_names("p", LISTING_COLUMNS, MATCH_COLUMNS)},
        c.state IN {_SHOWN_STATES}, p.earlier_hashes, {_qualify_names("c", CLAIM_COLUMNS)}
    FROM keyed_rows p JOIN claims c ON c.claim_key = p.claim_key AND NOT c.is_shown"""

_CHANGED_LISTINGS = f"""
    SELECT listing_key FROM (
        SELECT {", ".join(_STORED_COLUMNS)}, 1 AS sign FROM next_rows
        UNION ALL
        SELECT {", ".join(_STORED_COLUMNS)}, -1 FROM previous_rows
    ) GROUP BY {", ".join(_STORED_COLUMNS)} HAVING sum(sign) <> 0"""


def create_found_rows(session: SqlSession) -> None:
    """Creates `found_rows`: each row of `current_matches`, in each listing that shows its image."""
    session.create_view("shown_images", _SHOWN_IMAGES, cache=True)
    session.create_view("found_rows", _FOUND_ROWS, cache=True)


def select_changed_rows(session: SqlSession, plan: AuditPlan, *, rewrites_all: bool) -> str:
    """The query for the `listing_hits` rows that `plan` stores."""
    audit = {"run": pa.array([plan.run], pa.int32()), "started_at": [plan.started_at]}
    session.register_table("current_audit", pa.table(audit))
    for name, query in {
        "relevant_images": _RELEVANT_IMAGES,
        "moves": _MOVES,
        "keyed_rows": _KEYED_ROWS,
        "previous_claims": _PREVIOUS_CLAIMS,
        "shown_rows": _SHOWN_ROWS,
        "claims": _CLAIMS,
        "next_rows": _NEXT_ROWS,
    }.items():
        session.create_view(name, query, cache=True)
    query = f"SELECT *, {plan.run} AS run_id FROM next_rows n"
    if rewrites_all:
        return query
    return f"{query} SEMI JOIN ({_CHANGED_LISTINGS}) c ON c.listing_key = n.listing_key"
