"""The views over verdicts and notices, written once for DuckDB and Spark."""

# An undo stores an `undone` row, and under the same sequence a copy of the verdict that it
# restores. A key with no such copy has no verdict.
_LATEST_VERDICTS = """
    SELECT v.* FROM stored_verdicts v
    JOIN (
        SELECT content_hash, rule, term, product_category, max(sequence) AS sequence
        FROM stored_verdicts GROUP BY content_hash, rule, term, product_category
    ) l ON l.content_hash = v.content_hash AND l.rule = v.rule AND l.term = v.term
        AND l.product_category = v.product_category AND l.sequence = v.sequence
    WHERE v.verdict <> 'undone'"""

# Needs a hit's `state`, `since` and `verdict`, and its notice's `issued_at` and `deadline`.
NOTICE_STATUS = """CASE
    WHEN state IN ('fixed', 'delisted') THEN state
    WHEN verdict IS DISTINCT FROM 'confirmed' THEN 'withdrawn'
    WHEN state = 'returned' AND since > issued_at THEN 'returned'
    WHEN deadline < current_timestamp THEN 'overdue'
    ELSE 'notified' END"""

# True if hit `h` shows the claim of notice `n`.
NOTICE_JOIN = """h.listing_key = n.listing_key AND h.rule = n.rule AND h.term = n.term
    AND (h.level = 'exempt') = (n.level = 'exempt')"""

# Several images of a listing can show one claim: a confirmed one still on show decides.
_NOTICES = f"""
    SELECT sequence, seller_id, listing_key, listing_id, rule, term, level,
        issued_by, issued_at, deadline, {NOTICE_STATUS} AS status,
        CASE WHEN state = 'fixed' THEN since END AS fixed_at
    FROM (
        SELECT n.*, h.state, h.since, h.verdict, row_number() OVER (
            PARTITION BY n.sequence, n.listing_key, n.rule, n.term, n.level
            ORDER BY h.state IN ('fixed', 'delisted'), h.verdict IS DISTINCT FROM 'confirmed',
                h.since DESC
        ) AS priority
        FROM stored_notices n LEFT JOIN tracked_hits h ON {NOTICE_JOIN}
    ) WHERE priority = 1"""

# Created before `tracked_hits`.
VERDICT_VIEWS = {"verdicts": "SELECT * FROM stored_verdicts", "latest_verdicts": _LATEST_VERDICTS}
# Created after `tracked_hits`.
NOTICE_VIEWS = {"notices": _NOTICES}
