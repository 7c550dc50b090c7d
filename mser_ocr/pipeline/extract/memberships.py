"""The SQL that tracks which images and listings each input names, and what it no longer names.

An image is removed, or a listing ended, only when no input names it any more.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import pyarrow as pa

from mser_ocr.errors import SafetyStop
from mser_ocr.pipeline.extract.identity import DIRECTORY_INPUT, Overlap
from mser_ocr.pipeline.extract.plan import InputRecord
from mser_ocr.pipeline.sql.session import SqlSession

# Up to this many can always be removed, unless they are over half of the set.
_SMALL_REMOVAL = 10
_ANCESTORS = pa.schema({"member": pa.string(), "ancestor": pa.string()})


def register_members(session: SqlSession, format_1_run_inputs: Mapping[int, int]) -> None:
    """Create `members`. Format 1 stored none, so they follow from the run of each stored row."""
    query = "SELECT input_id, is_listing, member FROM memberships"
    if format_1_run_inputs:
        runs, input_ids = zip(*format_1_run_inputs.items(), strict=True)
        session.register_table("run_inputs", pa.table({"run_id": runs, "input_id": input_ids}))
        query = """SELECT DISTINCT input_id, is_listing, member FROM (
            SELECT run_id, false AS is_listing, uri AS member FROM images
            UNION ALL SELECT run_id, false, uri FROM listings l
                WHERE EXISTS (SELECT 1 FROM images i WHERE i.uri = l.uri)
            UNION ALL SELECT run_id, true, listing_key FROM listings
        ) JOIN run_inputs USING (run_id)"""
    session.create_view("members", query, cache=True)
    session.create_view(
        "unlisted_images",
        "SELECT m.* FROM members m ANTI JOIN listed l ON l.uri = m.member WHERE NOT is_listing",
        cache=True,
    )


def measure_overlaps(
    session: SqlSession, inputs: Sequence[InputRecord], image_count: int, listing_count: int
) -> dict[int, Overlap]:
    """What tonight's input shares with each earlier one, by that one's first id."""
    counts: Counter[tuple[int, str]] = Counter()
    first_ids = {input_id: record.ids[0] for record in inputs for input_id in record.ids}
    rows = session.fetch_rows(
        """SELECT input_id, kind, count(*) AS n FROM (
            SELECT input_id, CASE WHEN is_listing THEN 'all_l' ELSE 'all_i' END AS kind FROM members
            UNION ALL SELECT input_id, 'unlisted_i' FROM unlisted_images
            UNION ALL SELECT input_id, 'shared_l' FROM members m SEMI JOIN same_id_pairs p
                ON p.listing_key = m.member AND (is_same_seller OR is_seller_unknown)
                WHERE is_listing
        ) GROUP BY input_id, kind"""
    )
    for row in rows:
        counts[first_ids[row["input_id"]], row["kind"]] += row["n"]

    def get_overlap(input_id: int) -> Overlap:
        if listing_count and (earlier := counts[input_id, "all_l"]):
            return Overlap(counts[input_id, "shared_l"], earlier, listing_count, True)
        earlier = counts[input_id, "all_i"]
        return Overlap(earlier - counts[input_id, "unlisted_i"], earlier, image_count, False)

    return {record.ids[0]: get_overlap(record.ids[0]) for record in inputs}


def classify_members(
    session: SqlSession, inputs: Sequence[InputRecord], current: InputRecord, root: str
) -> None:
    """Create `classified_members`. A foreign member is in another input that has a name."""
    is_in_input = f"input_id IN ({', '.join(map(str, current.ids))})"
    if current.ids == [DIRECTORY_INPUT]:
        prefix = session.quote_literal(f"{root}/")
        is_in_input += f" AND (startswith(member, {prefix}) OR member || '/' = {prefix})"
    foreign_ids = [
        i for record in inputs if record.name and record is not current for i in record.ids
    ]
    is_foreign = f"input_id IN ({', '.join(map(str, foreign_ids))})" if foreign_ids else "false"
    for view, source in (("classified_members", "members"), ("unlisted", "unlisted_images")):
        query = f"SELECT *, {is_in_input} AS is_in_input, {is_foreign} AS is_foreign FROM {source}"
        session.create_view(view, query)


def find_released_members(session: SqlSession, *, is_complete: bool, has_links: bool) -> None:
    """Create `dropped`, which this input no longer names, and `released`, which no input names.

    `has_links`: `listed` has dangling symbolic links. Images under one may only be unmounted.
    """
    session.create_view(
        "unnamed",
        f"""SELECT * FROM (
            SELECT * FROM unlisted
            UNION ALL
            SELECT m.* FROM classified_members m ANTI JOIN keyed k ON k.listing_key = m.member
            WHERE is_listing
        ) WHERE {is_complete}""",
        cache=is_complete,
    )
    dropped = "SELECT input_id, is_listing, member FROM unnamed u WHERE is_in_input"
    if has_links:
        session.map_batches("ancestors", dropped, _list_ancestors, _ANCESTORS)
        dropped += """ AND NOT EXISTS (
            SELECT 1 FROM ancestors a JOIN listed l ON l.uri = a.ancestor AND l.etag IS NULL
            WHERE a.member = u.member)"""
    session.create_view("dropped", dropped)
    session.create_view(
        "released",
        """SELECT DISTINCT is_listing, member FROM dropped d ANTI JOIN unnamed u
        ON u.member = d.member AND u.is_listing = d.is_listing AND NOT u.is_in_input""",
        cache=is_complete,
    )


def _list_ancestors(batch: pa.RecordBatch) -> pa.Table:
    rows = [
        {"member": member, "ancestor": str(ancestor)}
        for member in batch["member"].to_pylist()
        for ancestor in PurePosixPath(member).parents
    ]
    return pa.Table.from_pylist(rows, _ANCESTORS)


def build_changed_memberships(input_id: int, *, is_migration: bool) -> str:
    migrated = """UNION ALL SELECT m.*, true FROM members m ANTI JOIN dropped d
        ON d.member = m.member AND d.is_listing = m.is_listing AND d.input_id = m.input_id"""
    return f"""
        SELECT {input_id} AS input_id, false AS is_listing, uri AS member, true AS is_current
        FROM listed l
        ANTI JOIN classified_members m ON m.member = l.uri AND m.is_in_input AND NOT m.is_listing
        UNION ALL SELECT {input_id}, true, listing_key, true FROM keyed WHERE NOT is_in_input
        UNION ALL SELECT *, false FROM dropped
        {migrated if is_migration else ""}"""


# A listing that loses all its images counts as lost, and so does a seller whose every listing
# ends or loses its seller: an export can lose a column.
_LOSSES = """
    WITH scope AS (SELECT DISTINCT is_listing, member FROM classified_members WHERE is_in_input
    ), outcomes AS (
        SELECT r.seller_id, x.member IS NOT NULL AS is_ended,
            coalesce(k.had_images AND NOT k.has_images, false) AS is_emptied,
            k.name IS NOT NULL AND k.seller_id IS NULL AS has_no_seller
        FROM recorded r
        JOIN scope o ON o.is_listing AND o.member = r.listing_key
        LEFT JOIN released x ON x.is_listing AND x.member = r.listing_key
        LEFT JOIN keyed k ON k.listing_key = r.listing_key
    ), sellers AS (
        SELECT seller_id, bool_and(is_lost) AS is_lost FROM (
            SELECT seller_id, is_ended OR has_no_seller AS is_lost FROM outcomes
            UNION ALL SELECT n.seller_id, false FROM named n
                SEMI JOIN outcomes o ON o.seller_id = n.seller_id
        ) WHERE seller_id IS NOT NULL GROUP BY seller_id
    )
    SELECT 'images' AS kind, count(*) AS known,
        (SELECT count(*) FROM released WHERE NOT is_listing) AS lost
    FROM classified_members WHERE is_in_input AND NOT is_listing
    UNION ALL
    SELECT 'listings', count(*), count(CASE WHEN is_ended OR is_emptied THEN 1 END) FROM outcomes
    UNION ALL SELECT 'sellers', count(*), count(CASE WHEN is_lost THEN 1 END) FROM sellers"""


def check_removal_limit(session: SqlSession, root: str, max_share: float) -> None:
    for row in sorted(session.fetch_rows(_LOSSES), key=lambda row: row["kind"]):
        small_limit = min(_SMALL_REMOVAL, row["known"] / 2) if max_share else 0
        if row["lost"] > max(small_limit, max_share * row["known"]):
            raise SafetyStop(
                f"{root} lacks {row['lost']:,} of the {row['known']:,} {row['kind']} known from "
                "it, so nothing was changed. If they are really gone, run again with "
                "--max-removed-share 1. If this is a different input, give it an --input-name."
            )
