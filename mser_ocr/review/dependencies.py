"""What FastAPI passes to the routes."""

from datetime import date
from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import Field

from mser_ocr.review.append_log import Record
from mser_ocr.review.errors import RequestError, get_translations, is_script_request
from mser_ocr.review.filters import Filters
from mser_ocr.review.queue import find_hit_keys, load_hits
from mser_ocr.review.service import ReviewService, Snapshot
from mser_ocr.review.translations import Translations

type HitId = Annotated[int, Field(ge=0, lt=2**64)]


def get_service(request: Request) -> ReviewService:
    return request.app.state.service


Service = Annotated[ReviewService, Depends(get_service)]
Labels = Annotated[Translations, Depends(get_translations)]
QueryFilters = Annotated[Filters, Depends()]
PageNumber = Annotated[int, Query(ge=1, le=10_000_000)]
LastDay = Annotated[date | None, Query(ge=date(2000, 1, 1), le=date(2999, 1, 1))]


def refresh_snapshot(request: Request, service: Service) -> Snapshot:
    """A move within the queue skips the check for new runs, which lists the store."""
    return service.refresh_logs() if is_script_request(request) else service.refresh_runs()


def load_hit(service: Service, hit_id: HitId) -> Record:
    database = service.snapshot.database
    if keys := find_hit_keys(database, [hit_id]):
        return load_hits(database, [keys[0]["rank"]])[0]
    raise RequestError(404, "hit_gone")


CurrentSnapshot = Annotated[Snapshot, Depends(refresh_snapshot)]
PathHit = Annotated[Record, Depends(load_hit)]
