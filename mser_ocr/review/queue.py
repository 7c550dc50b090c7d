"""Queries for the queue: which hits match, in what order, and what each one shows."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from mser_ocr.review.append_log import Record
from mser_ocr.review.database import HitDatabase
from mser_ocr.review.filters import IS_FLAGGED, IS_SHOWN, NEEDS_NOTICE, Filters
from mser_ocr.storage.urls import redact_urls
from mser_ocr.tables.review_views import NOTICE_STATUS

PAGE_SIZE = 30

# Each total is the number of hits that its filters open.
TOTAL_FILTERS = {
    "prohibited": Filters(level="prohibited"),
    "needs_proof": Filters(level="needs_proof"),
    "new": Filters(state="new"),
    "returned": Filters(state="returned"),
    "overdue": Filters(state="overdue"),
}

BulkScope = Literal["listing", "seller_term"]
_BULK_COLUMNS = {"listing": ("listing_key",), "seller_term": ("seller_id", "rule", "term")}


class QueuePage(NamedTuple):
    """`selected` is among `hits` even if it does not match, but `match_count` excludes it then."""

    match_count: int
    number: int
    page_count: int
    hits: list[Record]
    selected: Record | None = None
    is_selected_matching: bool = True
    previous_id: int | None = None
    next_id: int | None = None


class BulkSelection(NamedTuple):
    ids: list[int]
    preview: list[Record]
    decided_count: int  # in the scope, but left as they are
    other_listing_count: int  # outside the scope, but decided too because they share an image


def _build_membership(column: str, values: Iterable[int]) -> str:
    # Literals let DuckDB skip row groups, which a list parameter does not.
    return f"{column} IN ({', '.join(str(int(value)) for value in values) or 'NULL'})"


def find_ranks(database: HitDatabase, filters: Filters) -> np.ndarray:
    condition, parameters = filters.build_text_condition()
    return database.query_ranks(f"{filters.build_choice_condition()} AND {condition}", **parameters)


def find_hit_keys(database: HitDatabase, ids: Sequence[int]) -> list[Record]:
    """The rank and the verdict key's columns of each hit that exists."""
    return database.query_rows(
        f"""SELECT rank, content_hash, rule, term, product_category, earlier_hashes
        FROM hit WHERE {_build_membership("id", ids)}"""
    )


def load_hits(database: HitDatabase, ranks: Iterable[int]) -> list[Record]:
    """Each hit in queue order, with its `occurrences` and the columns of the first of them.

    `uri` is redacted. `source_uri` can hold credentials and is only for fetching the image.
    """
    membership = _build_membership("rank", ranks)
    rows = database.query_rows(
        f"""SELECT *, coalesce({NEEDS_NOTICE}, false) AS needs_notice,
            CASE WHEN issued_at IS NOT NULL THEN {NOTICE_STATUS} END AS notice_status
        FROM hit WHERE {membership} ORDER BY rank"""
    )
    hits: dict[int, Record] = {row["rank"]: row | {"occurrences": []} for row in rows}
    for occurrence in database.query_rows(
        f"FROM occurrence WHERE {membership} ORDER BY level, frame, box[2], box[1]"
    ):
        hit = hits[occurrence["rank"]]
        if not hit["occurrences"]:
            uri = occurrence["uri"]
            hit |= occurrence | {"uri": redact_urls(uri), "source_uri": uri}
        hit["occurrences"].append(occurrence)
    return list(hits.values())


def load_queue_page(
    database: HitDatabase, filters: Filters, number: int, rank: int | None, advance: bool
) -> QueuePage:
    """The page with the hit of `rank` or, if `advance`, the next match. Else page `number`."""
    ranks = find_ranks(database, filters)
    match_count, is_matching = len(ranks), True
    if rank is None:
        index = min(number - 1, (match_count - 1) // PAGE_SIZE) * PAGE_SIZE
    elif advance:
        index = min(int(np.searchsorted(ranks, np.int32(rank), "right")), match_count - 1)
    else:
        index = int(np.searchsorted(ranks, np.int32(rank)))
        is_matching = index < match_count and bool(ranks[index] == rank)
        ranks = ranks if is_matching else np.insert(ranks, index, rank)
    if not len(ranks):
        return QueuePage(0, 1, 1, [])
    start = index - index % PAGE_SIZE
    # One more hit on each side lets J and K cross pages.
    first = max(start - 1, 0)
    hits = dict(enumerate(load_hits(database, ranks[first : start + PAGE_SIZE + 1]), first))
    return QueuePage(
        match_count,
        start // PAGE_SIZE + 1,
        (len(ranks) - 1) // PAGE_SIZE + 1,
        [hit for position, hit in hits.items() if start <= position < start + PAGE_SIZE],
        hits[index],
        is_matching,
        hits.get(index - 1, {}).get("id"),
        hits.get(index + 1, {}).get("id"),
    )


def count_totals(database: HitDatabase) -> Record:
    counts = ", ".join(
        f"count(*) FILTER ({filters.build_choice_condition()}) AS {name}"
        for name, filters in TOTAL_FILTERS.items()
    )
    return database.query_rows(f"SELECT {counts} FROM hit")[0]


def count_sharing_listings(database: HitDatabase, hit: Record) -> int:
    """How many listings a verdict on `hit` applies to."""
    return database.query_count(
        f"""SELECT DISTINCT listing_key FROM hit
        WHERE {_build_membership("verdict_key", [hit["verdict_key"]])} AND {IS_SHOWN}"""
    )


def select_bulk_hits(
    database: HitDatabase, hit: Record, scope: BulkScope, preview_count: int = 200
) -> BulkSelection:
    """The undecided hits on show that share `hit`'s listing, or its seller, rule and term."""
    parameters = {column: hit[column] for column in _BULK_COLUMNS[scope]}
    in_scope = " AND ".join([*(f"{name} = ${name}" for name in parameters), IS_SHOWN, IS_FLAGGED])
    rows = database.query_rows(
        f"SELECT id, rank, verdict FROM hit WHERE {in_scope} ORDER BY rank", **parameters
    )
    undecided = [row for row in rows if not row["verdict"]]
    other_listing_count = database.query_count(
        f"""WITH covered AS (
            SELECT verdict_key, listing_key FROM hit WHERE {in_scope} AND verdict IS NULL)
        SELECT listing_key FROM hit SEMI JOIN covered USING (verdict_key) WHERE {IS_SHOWN}
        EXCEPT SELECT listing_key FROM covered""",
        **parameters,
    )
    return BulkSelection(
        [row["id"] for row in undecided],
        load_hits(database, (row["rank"] for row in undecided[:preview_count])),
        len(rows) - len(undecided),
        other_listing_count,
    )
