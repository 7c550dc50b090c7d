"""The `history` view: which listing showed which text, and when. It replays every extract run."""

from functools import partial

from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.catalog import ALL_RUNS, Catalog
from mser_ocr.tables.inventory import Inventory
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.sources import Compaction, Compactions
from mser_ocr.tables.views import LISTING_KEY, build_image_key

# By archived table, the table of `extract` whose rows it copies.
ARCHIVED_TABLES = {"texts": "images", "listings": "listings", "removals": "removals"}
# Unlike a compaction, an archive holds only the runs since the previous one, and is never deleted.
ARCHIVES = Compactions("archive", dict.fromkeys(ARCHIVED_TABLES, ""))
# Stands for the end of a period that has not ended.
_MAX_RUN = 2**31 - 1

# A failed reading neither starts nor ends a period.
_TEXT_PERIODS = f"""
    SELECT uri, content_hash, text_norm, run_id AS from_run,
        lead(run_id, 1, {_MAX_RUN}) OVER (PARTITION BY uri ORDER BY run_id) AS until_run
    FROM (
        SELECT *, lag(text_norm) OVER (PARTITION BY uri ORDER BY run_id) AS previous_text
        FROM (
            SELECT uri, run_id, content_hash, text_norm FROM stored_all_texts
            WHERE status <> 'failed'
            UNION ALL
            SELECT uri, run_id, NULL, '' FROM stored_all_removals
        )
    ) WHERE text_norm IS DISTINCT FROM previous_text"""

# A run that changes a listing stores all its rows again, so consecutive versions are merged.
_LISTING_PERIODS = f"""
    WITH listing_rows AS (
        SELECT {LISTING_KEY} AS listing_key, listing_id, seller_id, category, title, uri, run_id
        FROM stored_all_listings
    ), versions AS (
        SELECT *, lead(run_id, 1, {_MAX_RUN}) OVER (PARTITION BY listing_key ORDER BY run_id)
            AS next_run
        FROM (SELECT DISTINCT listing_key, run_id FROM listing_rows)
    ), starts AS (
        SELECT r.*, v.next_run, lag(v.next_run, 1, 0) OVER (
            PARTITION BY r.listing_key, r.uri ORDER BY r.run_id
        ) < r.run_id AS is_start
        FROM listing_rows r JOIN versions v ON v.listing_key = r.listing_key AND v.run_id = r.run_id
        WHERE r.uri IS NOT NULL
    )
    SELECT listing_key, max_by(listing_id, run_id) AS listing_id,
        max_by(seller_id, run_id) AS seller_id, max_by(category, run_id) AS product_category,
        max_by(title, run_id) AS title, uri, from_run, max(next_run) AS until_run
    FROM (
        SELECT *, max(CASE WHEN is_start THEN run_id END) OVER (
            PARTITION BY listing_key, uri ORDER BY run_id
        ) AS from_run FROM starts
    ) GROUP BY listing_key, uri, from_run"""

# An image is its own listing until a listing first names it.
_HISTORY = f"""
    WITH memberships_over_time AS (
        SELECT * FROM ({_LISTING_PERIODS})
        UNION ALL
        SELECT {build_image_key()}, NULL, NULL, NULL, NULL, uri, 0, min(until_run) FROM (
            SELECT uri, {_MAX_RUN} AS until_run FROM stored_all_texts
            UNION ALL SELECT uri, run_id FROM stored_all_listings
        ) GROUP BY uri
    ), periods AS (
        SELECT m.listing_key, m.listing_id, m.seller_id, m.product_category, m.title, m.uri,
            t.content_hash, t.text_norm, greatest(m.from_run, t.from_run) AS from_run,
            least(m.until_run, t.until_run) AS until_run
        FROM memberships_over_time m JOIN ({_TEXT_PERIODS}) t ON t.uri = m.uri
        WHERE t.text_norm <> ''
    )
    SELECT p.listing_id, p.seller_id, p.product_category, p.title, p.uri, p.text_norm,
        f.started_at AS shown_from, u.started_at AS shown_until,
        p.from_run, u.run AS until_run, p.content_hash, p.listing_key
    FROM periods p JOIN runs f ON f.run = p.from_run LEFT JOIN runs u ON u.run = p.until_run
    WHERE p.from_run < p.until_run"""


def build_history_catalog(output: Output) -> Catalog:
    return Catalog(
        {ALL_RUNS + table: partial(_list_files, output, table) for table in ARCHIVED_TABLES},
        {"history": _HISTORY},
    )


def list_archives(output: Output) -> list[Compaction]:
    """In run order. Two that were written at once can overlap, which `history` tolerates."""
    archives = (ARCHIVES.find_latest(output, run) for run in output.list_runs(ARCHIVES.directory))
    return list({archive.run: archive for archive in archives if archive}.values())


def _list_files(output: Output, table: str) -> list[FileInfo]:
    """The table's files from every finished run."""
    archives = list_archives(output)
    return [
        *(file for archive in archives for file in archive.list_files(output, table)),
        *Inventory(output).list_files(
            ARCHIVED_TABLES[table],
            after=archives[-1].run if archives else 0,
            through=RunRegistry(output, "extract").get_latest_finished_run(),
        ),
    ]
