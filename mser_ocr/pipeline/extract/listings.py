"""The SQL that compares tonight's listings with the stored ones. Only changes are stored."""

from mser_ocr.pipeline.extract.identity import DIRECTORY_INPUT
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.tables.views import build_image_key

HAS_DETAILS = "coalesce(listing_id, seller_id, category, title) IS NOT NULL"
_ROW_TEXT = " || chr(31) || ".join(
    f"coalesce({column}, '')" for column in ("seller_id", "category", "title", "uri")
)
# It ignores the row of a listing that has no image.
_ROW_HASH = f"CASE WHEN uri IS NOT NULL THEN xxhash64({_ROW_TEXT}) END AS row_hash"
_NULL = "CAST(NULL AS STRING)"


def _aggregate_listings(rows: str, key: str, *flags: str) -> str:
    """The first step shrinks the rows by hashing. Spark must sort to aggregate strings."""
    groups = ", ".join([key, "listing_id", "seller_id", *flags])
    return f"""
        SELECT {key}, max(listing_id) AS listing_id, max(seller_id) AS seller_id,
            {"".join(f"bool_or({flag}) AS {flag}, " for flag in flags)}
            bit_xor(digest) AS digest, count(digest) > 0 AS has_images
        FROM (SELECT {groups}, bit_xor(row_hash) AS digest FROM ({rows}) GROUP BY {groups})
        GROUP BY {key}"""


def summarise_listings(session: SqlSession) -> None:
    """Create `named` and `recorded`: a row for each listing of the input and of OUTPUT."""
    session.create_view(
        "ambiguous_ids",
        """SELECT listing_id AS ambiguous_id FROM mentions WHERE listing_id IS NOT NULL
        GROUP BY listing_id HAVING count(DISTINCT seller_id) > 1""",
        cache=True,
    )
    session.create_view(
        "named_rows",
        f"""SELECT listing_id, seller_id, category, title, uri,
            CASE WHEN ambiguous_id IS NULL THEN coalesce(listing_id, {build_image_key()})
                ELSE listing_id || '@' || coalesce(seller_id, '') END AS name
        FROM mentions LEFT JOIN ambiguous_ids ON ambiguous_id = listing_id
        WHERE {HAS_DETAILS} AND coalesce(listing_id, uri) IS NOT NULL""",
    )
    named_rows = f"""SELECT DISTINCT * FROM (
        SELECT /*+ REPARTITION(name) */ name, listing_id, seller_id, {_ROW_HASH} FROM named_rows)"""
    session.create_view("named", _aggregate_listings(named_rows, "name"), cache=True)
    stored_rows = f"SELECT *, {HAS_DETAILS} AS has_details, {_ROW_HASH} FROM latest_listing_rows"
    query = _aggregate_listings(stored_rows, "listing_key", "is_ended", "has_details")
    session.create_view("recorded", query, cache=True)
    session.create_view(
        "same_id_pairs",
        """SELECT n.name, r.listing_key, r.is_ended,
            coalesce(n.seller_id = r.seller_id, n.listing_id IS NULL) AS is_same_seller,
            n.seller_id IS NULL OR r.seller_id IS NULL AS is_seller_unknown
        FROM named n JOIN recorded r
        ON coalesce(n.listing_id, n.name) = coalesce(r.listing_id, r.listing_key)""",
    )


def assign_listing_keys(session: SqlSession, run: int) -> None:
    """Create `keyed`: each named listing, with its key and its stored state.

    A listing continues a stored one of the same id if that has the same seller; if it is in the
    same input and shares an image; or if a seller is unknown and it is in no other named input.
    """
    session.create_view(
        "other_seller_pairs",
        """SELECT name, listing_key FROM same_id_pairs p
        SEMI JOIN classified_members m
            ON m.is_listing AND m.is_in_input AND m.member = p.listing_key
        WHERE NOT (is_same_seller OR is_seller_unknown)""",
        cache=True,
    )
    order = "ORDER BY priority, is_ended, listing_key, name"
    session.create_view(
        "keyed",
        f"""WITH owners AS (
            SELECT member, bool_or(is_in_input) AS is_in_input, bool_or(is_foreign) AS is_foreign
            FROM classified_members WHERE is_listing GROUP BY member
        ), transfers AS (
            SELECT DISTINCT p.name, p.listing_key FROM other_seller_pairs p
            JOIN listings l ON l.listing_key = p.listing_key
            JOIN named_rows n ON n.name = p.name AND n.uri = l.uri
        ), candidates AS (
            SELECT p.name, p.listing_key, p.is_ended, coalesce(o.is_in_input, false) AS is_in_input,
                CASE WHEN is_same_seller THEN 1
                    WHEN t.name IS NOT NULL OR (is_seller_unknown AND o.is_in_input) THEN 2
                    WHEN is_seller_unknown AND NOT coalesce(o.is_foreign, false) THEN 3
                END AS priority
            FROM same_id_pairs p LEFT JOIN owners o ON o.member = p.listing_key
            LEFT JOIN transfers t ON t.name = p.name AND t.listing_key = p.listing_key
        ), ranked AS (
            SELECT *, row_number() OVER (PARTITION BY name {order}) AS name_rank,
                row_number() OVER (PARTITION BY listing_key {order}) AS key_rank
            FROM candidates WHERE priority IS NOT NULL
        )
        SELECT n.name, n.seller_id, n.has_images, coalesce(m.is_in_input, false) AS is_in_input,
            CASE WHEN m.listing_key IS NOT NULL THEN m.listing_key
                WHEN n.listing_id IS NULL OR (n.name = n.listing_id AND taken.listing_key IS NULL)
                    THEN n.name
                ELSE n.listing_id || '@' || coalesce(n.seller_id, '') || '#{run}'
            END AS listing_key,
            coalesce(r.is_ended, true) OR n.digest IS DISTINCT FROM r.digest AS is_changed,
            coalesce(r.has_images, false) AS had_images
        FROM named n
        LEFT JOIN ranked m ON m.name = n.name AND name_rank = 1 AND key_rank = 1
        LEFT JOIN recorded r ON r.listing_key = m.listing_key
        LEFT JOIN recorded taken ON taken.listing_key = n.name""",
        cache=True,
    )


# An image that a listing drops stays in `images` but is no longer shown, so its own listing is
# ended ("detached"). An input that names the image with no listing reverses that ("restored").
CHANGED_LISTING_ROWS = f"""
    WITH changed AS (SELECT name, listing_key, has_images FROM keyed WHERE is_changed
    ), ended AS (
        SELECT r.listing_key, r.listing_id, r.seller_id FROM recorded r
        SEMI JOIN released x ON x.is_listing AND x.member = r.listing_key
    ), restored AS (
        SELECT * FROM (SELECT uri, {build_image_key()} AS listing_key FROM listed WHERE is_alone) a
        SEMI JOIN (
            SELECT listing_key FROM recorded WHERE is_ended UNION ALL SELECT listing_key FROM ended
        ) e ON e.listing_key = a.listing_key
        ANTI JOIN changed c ON c.listing_key = a.listing_key
    ), detached AS (
        SELECT DISTINCT {build_image_key("l.uri")} AS listing_key FROM listings l
        SEMI JOIN (
            SELECT listing_key FROM changed UNION ALL SELECT listing_key FROM ended
        ) c ON c.listing_key = l.listing_key
        SEMI JOIN unlisted_images u ON u.member = l.uri
        ANTI JOIN released x ON NOT x.is_listing AND x.member = l.uri
        ANTI JOIN recorded r
            ON r.has_details AND r.listing_id IS NULL AND r.listing_key = {build_image_key("l.uri")}
    )
    SELECT DISTINCT listing_id, seller_id, category, uri, title, listing_key, false AS is_ended
    FROM named_rows n JOIN changed c ON c.name = n.name WHERE uri IS NOT NULL OR NOT has_images
    UNION ALL
    SELECT listing_id, seller_id, {_NULL}, {_NULL}, {_NULL}, listing_key, true FROM ended e
    WHERE NOT EXISTS (SELECT 1 FROM restored r WHERE r.listing_key = e.listing_key)
    UNION ALL SELECT {_NULL}, {_NULL}, {_NULL}, uri, {_NULL}, listing_key, false FROM restored
    UNION ALL SELECT {_NULL}, {_NULL}, {_NULL}, {_NULL}, {_NULL}, listing_key, true FROM detached"""

# Format 1 did not end the own listing of an image that its listings dropped.
FORMAT_1_DETACHED_ROWS = f"""
    UNION ALL
    SELECT DISTINCT {_NULL}, {_NULL}, {_NULL}, {_NULL}, {_NULL}, {build_image_key("a.uri")}, true
    FROM stored_all_listings a
    SEMI JOIN unlisted_images u ON u.member = a.uri
    ANTI JOIN members m ON m.member = a.uri AND m.input_id = {DIRECTORY_INPUT}
    ANTI JOIN released x ON NOT x.is_listing AND x.member = a.uri
    ANTI JOIN listings l ON l.uri = a.uri
    WHERE a.listing_id IS NOT NULL"""
