"""The filtered queue as an Excel workbook, with one row for each hit."""

from concurrent.futures import ThreadPoolExecutor
from itertools import batched, chain
from typing import NamedTuple

from mser_ocr.review.append_log import Record
from mser_ocr.review.filters import Filters
from mser_ocr.review.images import draw_evidence
from mser_ocr.review.queue import load_hits
from mser_ocr.review.service import ReviewService
from mser_ocr.review.translations import Translations
from mser_ocr.review.workbook import MAX_THUMBNAIL_SIZE, Column, Row, build_workbook
from mser_ocr.tables.output import Output

_COLUMN_WIDTHS = {
    "evidence": 40,
    "listing_id": 22,
    "seller_id": 18,
    "product_category": 14,
    "level": 12,
    "category": 18,
    "text": 18,
    "context": 36,
    "basis": 24,
    "rule": 24,
    "reason": 20,
    "score": 8,
    "state": 12,
    "first_seen": 18,
    "verdict": 12,
    "reviewer": 14,
    "note": 28,
    "decided_at": 18,
    "uri": 50,
    "title": 36,
    "severity": 10,
    "repeat_count": 10,
    "since": 18,
    "notice_status": 14,
    "deadline": 18,
}
_TRANSLATED_COLUMNS = ("level", "category", "basis", "reason", "state", "verdict", "notice_status")
_TIME_COLUMNS = ("first_seen", "decided_at", "since", "deadline")


class Export(NamedTuple):
    data: bytes
    row_count: int
    warnings: list[str]


def export_queue(
    service: ReviewService, filters: Filters, labels: Translations, max_listings: int
) -> Export:
    """The hits of the `max_listings` worst listings. The workbook ends with any warnings."""
    snapshot = service.refresh_logs()
    database = snapshot.database
    text_condition, parameters = filters.build_text_condition()
    listings = database.query_rows(
        f"""SELECT list(rank) AS ranks, count(*) OVER () AS listing_count FROM hit
        WHERE {filters.build_choice_condition()} AND {text_condition}
        GROUP BY listing_key ORDER BY min(rank) LIMIT {max_listings}""",
        **parameters,
    )
    ranks = sorted(chain.from_iterable(listing["ranks"] for listing in listings))
    warnings = []
    if snapshot.unaudited_image_count:
        warnings.append(labels["unaudited_images"].format(snapshot.unaudited_image_count))
    if not listings:
        warnings.append(labels["no_matches"])
    elif (listing_count := listings[0]["listing_count"]) > max_listings:
        warnings.append(labels["export_truncated"].format(shown=max_listings, total=listing_count))

    columns = [Column(labels[name], width) for name, width in _COLUMN_WIDTHS.items()]
    batches = (load_hits(database, batch) for batch in batched(ranks, 2000, strict=False))
    with ThreadPoolExecutor(8) as pool:
        rows = pool.map(
            lambda hit: _build_row(service.output, hit, labels),
            chain.from_iterable(batches),
            buffersize=64,
        )
        return Export(
            build_workbook(labels["queue"], columns, rows, warnings), len(ranks), warnings
        )


def _build_row(output: Output, hit: Record, labels: Translations) -> Row:
    thumbnail = draw_evidence(output, hit, MAX_THUMBNAIL_SIZE)
    cells = hit | {"evidence": None if thumbnail else labels["no_evidence"]}
    cells |= {name: labels.translate_value(hit[name]) for name in _TRANSLATED_COLUMNS if hit[name]}
    cells |= {name: labels.to_local_time(hit[name]) for name in _TIME_COLUMNS if hit[name]}
    return Row(thumbnail, [cells[name] for name in _COLUMN_WIDTHS])
