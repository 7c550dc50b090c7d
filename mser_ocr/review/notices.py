"""Seller notices: one self-contained HTML file, in Chinese, for each seller with confirmed hits."""

import base64
import hashlib
import ntpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, time, timedelta, timezone
from itertools import batched, chain
from typing import NamedTuple

from mser_ocr.review.append_log import Record
from mser_ocr.review.database import HitDatabase
from mser_ocr.review.filters import IS_SHOWN
from mser_ocr.review.images import draw_evidence
from mser_ocr.review.queue import load_hits
from mser_ocr.review.rendering import render_template
from mser_ocr.review.service import ReviewService
from mser_ocr.review.translations import Translations
from mser_ocr.tables.output import Output

_IS_NOTIFIABLE = f"{IS_SHOWN} AND verdict = 'confirmed'"
_SELLER_TIME_ZONE = timezone(timedelta(hours=8))
_SELLERS_PER_BATCH = 100
_MAX_EVIDENCE_SIZE = (400, 200)
# At four bytes a character, the longest file name stays under 255 bytes.
_MAX_STEM_LENGTH = 58
# The only columns that the template receives. Everything else is internal.
_PUBLIC_COLUMNS = (
    *("listing_id", "title", "uri", "text", "context", "category", "level", "advice"),
    *("repeat_count", "state"),
)
_CITATION = re.compile(r"(\S+(?:法|条例|办法|规定)) (\d[\d(), ]*)")


class Notice(NamedTuple):
    file_name: str
    html: bytes


def build_file_names(seller_ids: Sequence[str]) -> dict[str, str]:
    """`ID.html`, with a digest added if the id is unsafe or differs from another only in case."""

    def fold_name(seller_id: str) -> str:
        return unicodedata.normalize("NFKC", seller_id).casefold()

    counts, names = Counter(map(fold_name, seller_ids)), {}
    for seller_id in seller_ids:
        stem = re.sub(r"^[.-]|[^\w.-]", "_", seller_id)[:_MAX_STEM_LENGTH]
        if ntpath.isreserved(f"{stem}.html") or ntpath.isreserved(stem.partition(".")[0]):
            stem = f"_{stem}"
        if stem != seller_id or counts[fold_name(seller_id)] > 1:
            stem += "~" + hashlib.sha256(seller_id.encode()).hexdigest()[:12]
        names[seller_id] = f"{stem}.html"
    return names


def format_citation(basis: str) -> str:
    """`广告法 9(3), 17` as a citation. Any other form is unchanged."""

    def expand_citation(match: re.Match[str]) -> str:
        articles = re.findall(r"(\d+)(?:\((\d+)\))?", match[2])
        return f"《{match[1]}》" + "、".join(
            f"第{article}条" + (f"（{clause}）" if clause else "") for article, clause in articles
        )

    return _CITATION.sub(expand_citation, basis)


def count_sellerless_hits(database: HitDatabase) -> int:
    """Confirmed hits that no notice can cover."""
    return database.query_count(f"FROM hit WHERE {_IS_NOTIFIABLE} AND seller_id IS NULL")


def generate_notices(
    service: ReviewService,
    issued_by: str,
    deadline_days: int,
    seller_id: str | None = None,
) -> Iterator[Notice]:
    """Yield each seller's notice, and record it after the caller has consumed it.

    A claim that was already notified keeps its deadline and is not recorded again, so running
    this again is the recovery procedure.
    """
    database, labels = service.refresh_logs().database, Translations("zh", _SELLER_TIME_ZONE)
    seen, issued_at = database.notice_sequence, datetime.now(UTC)
    deadline = labels.to_instant(labels.get_today() + timedelta(deadline_days), time(23, 59, 59))
    sellers = database.query_rows(
        f"""SELECT seller_id, list(rank ORDER BY rank) AS ranks FROM hit
        WHERE {_IS_NOTIFIABLE} AND seller_id IS NOT NULL GROUP BY seller_id ORDER BY seller_id"""
    )
    file_names = build_file_names([seller["seller_id"] for seller in sellers])
    requested = [seller for seller in sellers if seller_id in (None, seller["seller_id"])]
    for batch in batched(requested, _SELLERS_PER_BATCH, strict=False):
        loaded = load_hits(database, chain.from_iterable(seller["ranks"] for seller in batch))
        # A verdict can be undone while earlier batches are written.
        hits = {hit["rank"]: hit for hit in loaded if hit["verdict"] == "confirmed"}
        for seller in batch:
            if seller_hits := [hits[rank] for rank in seller["ranks"] if rank in hits]:
                html = _render_notice(service.output, seller_hits, labels, issued_at, deadline)
                yield Notice(file_names[seller["seller_id"]], html.encode())
        unnotified = [hit for hit in hits.values() if hit["needs_notice"]]
        service.notices.record_notices(unnotified, issued_by, issued_at, deadline, seen)


def _render_notice(
    output: Output, hits: list[Record], labels: Translations, now: datetime, new_deadline: datetime
) -> str:
    listings: dict[str, list[Record]] = {}
    with ThreadPoolExecutor(8) as pool:
        images = pool.map(lambda hit: draw_evidence(output, hit, _MAX_EVIDENCE_SIZE), hits)
        for hit, image in zip(hits, images, strict=True):
            listings.setdefault(hit["listing_key"], []).append(
                {name: hit[name] for name in _PUBLIC_COLUMNS}
                | {
                    "basis": format_citation(labels.translate_value(hit["basis"])),
                    "image": base64.b64encode(image).decode() if image else None,
                    "deadline": new_deadline if hit["needs_notice"] else hit["deadline"],
                }
            )
    return render_template(
        "notice",
        labels,
        seller_id=hits[0]["seller_id"],
        listings=list(listings.values()),
        hit_count=len(hits),
        issued_at=now,
        deadline=min(hit["deadline"] for hit in chain.from_iterable(listings.values())),
    )
