"""Which verdict applies to a hit. The views and the review server share this SQL."""

VERDICT_COLUMNS = ("verdict", "reviewer", "note", "decided_at", "verdict_sequence", "verdict_hash")


def join_verdicts(
    hits: str, latest_verdicts: str = "latest_verdicts", inheriting_hits: str | None = None
) -> str:
    """SQL for the rows of `hits` with VERDICT_COLUMNS appended. Both name a table or subquery.

    The entry for the hit's own `content_hash` decides, even if it is `reopened`. Without one, the
    hit inherits the latest entry among its `earlier_hashes`, for the same rule, term and category.
    `inheriting_hits` is a cheaper relation that has at least the `earlier_hashes` of `hits`.
    """

    def select_column(name: str) -> str:
        return f"CASE WHEN o.sequence IS NULL THEN i.{name} ELSE o.{name} END"

    is_decided = f"{select_column('verdict')} <> 'reopened'"
    decision = ", ".join(
        f"CASE WHEN {is_decided} THEN {select_column(name)} END AS {name}"
        for name in VERDICT_COLUMNS[:4]
    )
    return f"""
        SELECT h.*, {decision},
            {select_column("sequence")} AS verdict_sequence,
            {select_column("content_hash")} AS verdict_hash
        FROM {hits} h
        LEFT JOIN {latest_verdicts} o ON o.content_hash = h.content_hash AND o.rule = h.rule
            AND o.term = h.term AND o.product_category = coalesce(h.product_category, '')
        LEFT JOIN (
            SELECT v.*, e.earlier_hashes, row_number() OVER (
                PARTITION BY e.earlier_hashes, v.rule, v.term, v.product_category
                ORDER BY v.sequence DESC, v.content_hash
            ) AS priority
            FROM (
                SELECT earlier_hashes, explode(earlier_hashes) AS earlier_hash
                FROM {inheriting_hits or hits} x WHERE earlier_hashes IS NOT NULL
            ) e
            JOIN {latest_verdicts} v ON v.content_hash = e.earlier_hash
        ) i ON i.priority = 1 AND i.earlier_hashes = h.earlier_hashes AND i.rule = h.rule
            AND i.term = h.term AND i.product_category = coalesce(h.product_category, '')"""
