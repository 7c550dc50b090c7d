"""The routes that return HTML."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import itemgetter
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse

from mser_ocr.review import choices
from mser_ocr.review.dependencies import (
    CurrentSnapshot,
    HitId,
    Labels,
    LastDay,
    PageNumber,
    PathHit,
    QueryFilters,
    Service,
)
from mser_ocr.review.errors import LANGUAGE_COOKIE
from mser_ocr.review.filters import IS_FLAGGED, IS_SHOWN, Filters, get_default_verdict
from mser_ocr.review.queue import (
    PAGE_SIZE,
    TOTAL_FILTERS,
    BulkScope,
    count_sharing_listings,
    count_totals,
    find_hit_keys,
    load_queue_page,
    select_bulk_hits,
)
from mser_ocr.review.rendering import render_template
from mser_ocr.review.report import WEEK, build_report
from mser_ocr.review.sellers import build_column_filters, list_sellers
from mser_ocr.review.service import Snapshot
from mser_ocr.storage.base import compute_hash
from mser_ocr.storage.urls import redact_urls

router = APIRouter()
_FILTER_OPTIONS = {
    "level": get_args(choices.LevelFilter),
    "state": get_args(choices.StateFilter),
    "verdict": get_args(choices.VerdictFilter),
}


@dataclass
class PageContext:
    request: Request
    labels: Labels
    filters: QueryFilters
    snapshot: CurrentSnapshot

    def render_page(self, name: str, **values: Any) -> Response:
        utc_offset = self.labels.to_local_time(datetime.now(UTC)).utcoffset() or timedelta()
        html = render_template(
            name,
            self.labels,
            tab=name,
            filters=self.filters,
            snapshot=self.snapshot,
            proxy_reviewer=self.request.app.state.access.get_proxy_reviewer(self.request),
            utc_offset_minutes=utc_offset // timedelta(minutes=1),
            **values,
        )
        response = HTMLResponse(html)
        response.set_cookie(LANGUAGE_COOKIE, self.labels.language, max_age=365 * 86400)
        return response

    def render_filtered_page(self, name: str, **values: Any) -> Response:
        return self.render_page(
            name,
            totals=count_totals(self.snapshot.database),
            total_filters=TOTAL_FILTERS,
            filter_options=_FILTER_OPTIONS,
            get_default_verdict=get_default_verdict,
            **values,
        )


Context = Annotated[PageContext, Depends()]


def _explain_empty_queue(snapshot: Snapshot, filters: Filters) -> str:
    """The key of the message that says why no hit is listed."""
    if not snapshot.audited_at:
        return "no_audit"
    if filters.replace_fields(verdict=filters.effective_verdict) != Filters(verdict="undecided"):
        return "no_matches"
    has_hits = snapshot.database.query_count(f"FROM hit WHERE {IS_FLAGGED} AND {IS_SHOWN}")
    return "all_reviewed" if has_hits else "clean_audit"


@router.get("/")
def show_queue(
    context: Context,
    service: Service,
    page: PageNumber = 1,
    hit: HitId | None = None,
    advance: bool = False,
) -> Response:
    database = context.snapshot.database
    seen = database.verdict_sequence  # read first: the page must reflect at least this much
    keys = [] if hit is None else find_hit_keys(database, [hit])
    rank = keys[0]["rank"] if keys else None
    queue = load_queue_page(database, context.filters, page, rank, advance)
    return context.render_filtered_page(
        "queue",
        queue=queue,
        listings=[list(hits) for _, hits in groupby(queue.hits, itemgetter("listing_key"))],
        seen=seen,
        output_id=compute_hash(service.output.root.encode())[:16],
        is_hit_gone=hit is not None and not keys,
        sharing_count=count_sharing_listings(database, queue.selected) if queue.selected else 0,
        empty_reason=not queue.hits and _explain_empty_queue(context.snapshot, context.filters),
    )


@router.get("/hits/{hit_id}/bulk")
def show_bulk_dialog(
    snapshot: CurrentSnapshot, labels: Labels, hit: PathHit, scope: BulkScope
) -> Response:
    seen = snapshot.database.verdict_sequence
    selection = select_bulk_hits(snapshot.database, hit, scope)
    return HTMLResponse(
        render_template("bulk", labels, hit=hit, scope=scope, selection=selection, seen=seen)
    )


@router.get("/sellers")
def show_sellers(context: Context, page: PageNumber = 1) -> Response:
    database, filters = context.snapshot.database, context.filters
    sellers = list_sellers(database, filters, page)
    if not sellers and page > 1:
        page, sellers = 1, list_sellers(database, filters, 1)
    return context.render_filtered_page(
        "sellers",
        sellers=sellers,
        column_filters=build_column_filters(filters),
        page_number=page,
        page_count=(sellers[0]["seller_count"] - 1) // PAGE_SIZE + 1 if sellers else 1,
        empty_reason=not sellers and _explain_empty_queue(context.snapshot, filters),
        default_days=choices.DEFAULT_DEADLINE_DAYS,
        max_days=choices.MAX_DEADLINE_DAYS,
    )


@router.get("/unreadable")
def show_unreadable_images(context: Context, page: PageNumber = 1) -> Response:
    database = context.snapshot.database
    page_count = max(database.unreadable_count - 1, 0) // PAGE_SIZE + 1
    page = min(page, page_count)
    images = [
        image | {"uri": redact_urls(image["uri"]), "message": redact_urls(image["message"] or "")}
        for image in database.query_rows(
            f"FROM unreadable_image LIMIT {PAGE_SIZE} OFFSET {(page - 1) * PAGE_SIZE}"
        )
    ]
    return context.render_page("unreadable", images=images, page_number=page, page_count=page_count)


@router.get("/report")
def show_report(context: Context, last_day: LastDay = None) -> Response:
    today = context.labels.get_today()
    last_day = last_day or today
    return context.render_page(
        "report",
        report=build_report(context.snapshot, context.labels, last_day),
        last_day=last_day,
        previous_day=last_day - WEEK,
        next_day=min(last_day + WEEK, today) if last_day < today else None,
    )


@router.get("/picture")
def show_picture_tab(context: Context) -> Response:
    return context.render_page("picture")
