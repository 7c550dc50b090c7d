"""The views over the tables of `extract`, for DuckDB and Spark. Each table is `stored_<table>`."""

from mser_ocr.tables.extract_schemas import TRANSIENT_CODES

# The dialects differ only in the select items that explode list column {0} into each element's
# index {1} and value {2}.
type Dialect = str
DUCKDB = "unnest(range(len({0}))) AS {1}, unnest({0}) AS {2}"
SPARK = "posexplode({0}) AS ({1}, {2})"


def build_image_key(uri: str = "uri") -> str:
    """The SQL for the `listing_key` of an image that is its own listing."""
    return f"('image:' || md5({uri}))"


# The key and state of any row of `stored_listings`. Format 1 has neither column, and it ended an
# image's own listing with the uri as `listing_id`.
LISTING_KEY = f"""coalesce(listing_key, CASE
    WHEN uri IS NULL AND (listing_id LIKE '/%' OR listing_id LIKE 's3://%')
    THEN {build_image_key("listing_id")} ELSE listing_id END, {build_image_key()})"""
IS_ENDED = "coalesce(is_ended, uri IS NULL)"
# False for a row that only records the state of a listing.
_IS_LISTED_IMAGE = (
    "uri IS NOT NULL AND coalesce(listing_id, seller_id, category, title) IS NOT NULL"
)

# The jobs compute these once. They are as small as the changes, and Spark would otherwise read the
# oldest files again for each reference.
CACHED_VIEWS = frozenset({"reading_candidates", "superseded_readings"})

# Only narrow columns are compared, so the lines of superseded readings are never loaded.
_COMPARED_COLUMNS = (
    f"uri, run_id, etag, size, coalesce(error.code IN {TRANSIENT_CODES}, false) AS is_transient"
)
_READING_CANDIDATES = f"""
    SELECT {_COMPARED_COLUMNS} FROM stored_later_images
    UNION ALL
    SELECT {_COMPARED_COLUMNS} FROM stored_oldest_images SEMI JOIN (
        SELECT uri AS changed FROM stored_later_images UNION ALL SELECT uri FROM stored_removals
    ) c ON changed = uri"""
_SUPERSEDED_READINGS = """
    WITH unremoved AS (
        SELECT c.* FROM reading_candidates c
        ANTI JOIN stored_removals r ON r.uri = c.uri AND r.run_id >= c.run_id
    ), latest AS (
        SELECT uri, max(run_id) AS run_id,
            max(CASE WHEN NOT is_transient THEN run_id END) AS definitive_run
        FROM unremoved GROUP BY uri
    ), fallbacks AS (
        SELECT l.uri, l.definitive_run
        FROM latest l
        JOIN unremoved failure ON failure.uri = l.uri AND failure.run_id > l.definitive_run
        JOIN unremoved reading ON reading.uri = l.uri AND reading.run_id = l.definitive_run
        WHERE l.definitive_run < l.run_id
        GROUP BY l.uri, l.definitive_run
        HAVING bool_and(
            coalesce(failure.etag = reading.etag, true)
            AND coalesce(failure.size = reading.size, true)
        )
    ), selected AS (
        SELECT l.uri, coalesce(f.definitive_run, l.run_id) AS run_id
        FROM latest l LEFT JOIN fallbacks f ON f.uri = l.uri
    )
    SELECT c.uri, c.run_id FROM reading_candidates c
    ANTI JOIN selected s ON s.uri = c.uri AND s.run_id = c.run_id"""

# An image in no listing is its own listing, unless that has ended: a listing dropped the image.
_LISTING_IMAGES = f"""
    SELECT listing_key, listing_id, seller_id, category, title, uri FROM listings
    UNION ALL
    SELECT {build_image_key("i.uri")}, NULL, NULL, NULL, NULL, i.uri FROM images i
    ANTI JOIN listings l ON l.uri = i.uri
    ANTI JOIN latest_listing_rows e ON e.is_ended AND e.listing_key = {build_image_key("i.uri")}"""


def select_latest_rows(table: str, *key: str) -> str:
    """For each value of the `key` expressions, the rows of the latest run that has any."""
    aliases = ", ".join(f"{part} AS key_{n}" for n, part in enumerate(key))
    condition = " AND ".join(f"{part} = key_{n}" for n, part in enumerate(key))
    return f"""
        SELECT * FROM stored_{table} ANTI JOIN (
            SELECT {aliases}, max(run_id) AS last_run FROM stored_later_{table} GROUP BY ALL
        ) later ON {condition} AND run_id < last_run"""


def build_extract_views(dialect: Dialect) -> dict[str, str]:
    """Each view's query, in dependency order."""
    explode = dialect.format
    return {
        "reading_candidates": _READING_CANDIDATES,
        "superseded_readings": _SUPERSEDED_READINGS,
        "images": """
            SELECT i.* EXCEPT (partial, skipped_frames, limits, validator),
                coalesce(partial, false) AS partial, coalesce(skipped_frames, 0) AS skipped_frames,
                limits, validator
            FROM stored_images i
            ANTI JOIN superseded_readings s ON s.uri = i.uri AND s.run_id = i.run_id""",
        "lines": f"""
            SELECT uri, line_no, line.text, line.confidence, line.quad, line.frame, line.chars,
                line.later_frames
            FROM (SELECT uri, {explode("lines", "line_no", "line")} FROM images)""",
        "chars": f"""
            SELECT uri, line_no, char_no, c.text, c.confidence, c.box, c.alternatives, frame
            FROM (SELECT uri, line_no, frame, {explode("chars", "char_no", "c")} FROM lines)""",
        "latest_listing_rows": f"""
            SELECT listing_id, seller_id, category, uri, title, {LISTING_KEY} AS listing_key,
                {IS_ENDED} AS is_ended, run_id
            FROM ({select_latest_rows("listings", LISTING_KEY)})""",
        "listings": f"""
            SELECT listing_id, seller_id, category, uri, run_id, title, listing_key
            FROM latest_listing_rows WHERE {_IS_LISTED_IMAGE}""",
        "listing_markers": f"SELECT * FROM latest_listing_rows WHERE NOT ({_IS_LISTED_IMAGE})",
        "listing_images": _LISTING_IMAGES,
        "memberships": select_latest_rows("memberships", "member", "is_listing", "input_id")
        + " WHERE is_current",
        "validators": select_latest_rows("validators", "uri"),
        "fetch_urls": select_latest_rows("fetch_urls", "uri") + " WHERE fetch_url IS NOT NULL",
    }
