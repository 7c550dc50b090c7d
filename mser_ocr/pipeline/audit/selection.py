"""Selects the listings whose claims an audit recomputes: all, or those that extract changed."""

from functools import partial
from itertools import batched

import pyarrow as pa

from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.tables.catalog import Catalog
from mser_ocr.tables.inventory import Inventory
from mser_ocr.tables.parquet_files import read_columns
from mser_ocr.tables.views import LISTING_KEY, build_image_key

_FILES_PER_TASK = 250

_CHANGED_URIS = f"""
    SELECT uri FROM image_changes
    UNION
    SELECT uri FROM listing_changes WHERE {LISTING_KEY} = {build_image_key()}"""

# An image's own key is included because its own listing ends when it joins another.
_CHANGED_KEYS = f"""
    SELECT {LISTING_KEY} AS listing_key FROM listing_changes
    UNION SELECT {build_image_key()} FROM listing_changes
    UNION SELECT {build_image_key()} FROM changed_uris
    UNION SELECT listing_key FROM all_listing_rows l SEMI JOIN changed_uris c ON c.uri = l.uri"""

_SELECTED_IMAGES = """
    SELECT * FROM all_readings r SEMI JOIN (
        SELECT uri FROM changed_uris UNION ALL SELECT uri FROM latest_listing_rows
    ) s ON s.uri = r.uri"""


def select_listings(session: SqlSession, catalog: Catalog, new_runs: range | None = None) -> None:
    """Registers `catalog` with `images` and the listing views reduced to the selected listings.

    Those are the listings that the extract runs `new_runs` changed, or all if it is None. Also
    creates `previous_rows`, their `audited_hits`, and `all_readings`, which is not reduced.
    """
    session.register_catalog(catalog)
    readings = f"SELECT uri, content_hash, run_id, status, partial FROM ({catalog.views['images']})"
    session.create_view("all_readings", readings, cache=True)
    session.create_view("all_listing_rows", catalog.views["latest_listing_rows"])
    restriction, images = "", "SELECT * FROM all_readings"
    if new_runs is not None:
        _register_changes(session, "image_changes", ["images", "removals"], ["uri"], new_runs)
        columns = ["listing_key", "listing_id", "uri"]
        _register_changes(session, "listing_changes", ["listings"], columns, new_runs)
        session.create_view("changed_uris", _CHANGED_URIS, cache=True)
        session.create_view("changed_keys", _CHANGED_KEYS, cache=True)
        restriction = "SEMI JOIN changed_keys k ON k.listing_key = r.listing_key"
        images = _SELECTED_IMAGES
    listing_rows = f"SELECT * FROM all_listing_rows r {restriction}"
    session.create_view("latest_listing_rows", listing_rows, cache=True)
    session.create_view("images", images, cache=new_runs is not None)
    session.create_view("previous_rows", f"SELECT * FROM audited_hits r {restriction}", cache=True)


def count_images(session: SqlSession) -> tuple[int, int]:
    """The number of images, and of those whose latest reading failed."""
    [counts] = session.fetch_rows(
        "SELECT count(*) AS image_count, count(*) FILTER (WHERE status = 'failed') AS failed_count "
        "FROM all_readings"
    )
    return counts["image_count"], counts["failed_count"]


def _register_changes(
    session: SqlSession, name: str, tables: list[str], columns: list[str], runs: range
) -> None:
    list_files = Inventory(session.output).list_files
    files = [file for table in tables for file in list_files(table, runs.start - 1, runs.stop - 1)]
    schema = pa.schema(dict.fromkeys(columns, pa.string()))
    read = partial(read_columns, session.output.stores, schema)
    session.register_tasks(name, list(batched(files, _FILES_PER_TASK, strict=False)), read, schema)
