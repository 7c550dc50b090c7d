"""The routes that store verdicts and notices, and those that return images and files."""

import tempfile
import zipfile
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, StringConstraints

from mser_ocr.errors import UserError
from mser_ocr.ocr.decode import DecodeError
from mser_ocr.review.choices import (
    DEFAULT_DEADLINE_DAYS,
    DEFAULT_EXPORT_LISTINGS,
    MAX_DEADLINE_DAYS,
)
from mser_ocr.review.dependencies import (
    CurrentSnapshot,
    HitId,
    Labels,
    LastDay,
    PathHit,
    QueryFilters,
    Service,
)
from mser_ocr.review.errors import RequestError
from mser_ocr.review.export import export_queue
from mser_ocr.review.images import fetch_crop, fetch_frame
from mser_ocr.review.notices import generate_notices
from mser_ocr.review.queue import find_hit_keys
from mser_ocr.review.report import render_report_file
from mser_ocr.review.verdicts import VerdictConflictError, VerdictValue

router = APIRouter()
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
Index = Annotated[int, Query(ge=0)]


class SignedBody(BaseModel):
    reviewer: Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)] = ""

    def resolve_reviewer(self, request: Request) -> str:
        """Where names come from a proxy's header, the name in the body is ignored."""
        proxy_reviewer = request.app.state.access.get_proxy_reviewer(request)
        if proxy_reviewer == "":
            raise RequestError(403, "proxy_name_missing")
        if not (proxy_reviewer or self.reviewer):
            raise RequestError(422, "name_required")
        return proxy_reviewer or self.reviewer


class VerdictBody(SignedBody):
    hits: list[HitId] = Field(min_length=1)
    verdict: VerdictValue
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""
    seen: int = 0


class NoticeBody(SignedBody):
    seller: str | None = None
    days: int = Field(DEFAULT_DEADLINE_DAYS, ge=1, le=MAX_DEADLINE_DAYS)


def _build_download_headers(file_name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file_name)}"}


@router.post("/verdicts")
def store_verdict(request: Request, service: Service, body: VerdictBody) -> dict[str, int]:
    reviewer = body.resolve_reviewer(request)
    hits = find_hit_keys(service.snapshot.database, body.hits)
    if len(hits) < len(set(body.hits)):
        raise RequestError(404, "hit_gone")
    try:
        sequence = service.verdicts.record_verdict(
            hits, body.verdict, reviewer, body.note, body.seen
        )
    except VerdictConflictError:
        raise RequestError(409, "verdict_conflict") from None
    return {"sequence": sequence}


@router.post("/verdicts/{sequence}/undo")
def undo_verdict(
    request: Request, service: Service, sequence: int, body: SignedBody
) -> dict[str, int]:
    try:
        return {"skipped": service.verdicts.undo_step(sequence, body.resolve_reviewer(request))}
    except VerdictConflictError:
        raise RequestError(409, "undo_conflict") from None


@router.post("/notices")
def download_notices(
    request: Request, service: Service, labels: Labels, body: NoticeBody
) -> Response:
    """One seller's notice, or a ZIP archive of all notices."""
    reviewer = body.resolve_reviewer(request)
    notices = generate_notices(service, reviewer, body.days, body.seller)
    if body.seller is not None:
        for file_name, html in list(notices):
            return Response(html, 200, _build_download_headers(file_name), "text/html")
        raise RequestError(404, "nothing_to_notify")
    file = tempfile.TemporaryFile()  # noqa: SIM115 (closed when the response releases it)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for file_name, html in notices:
            archive.writestr(file_name, html)
        if not archive.namelist():
            raise RequestError(404, "nothing_to_notify")
    file.seek(0)
    headers = _build_download_headers(f"notices-{labels.get_today()}.zip")
    return StreamingResponse(iter(partial(file.read, 2**20), b""), 200, headers, "application/zip")


# Images are requested by hit, never by URI, so only images that the tables name are reachable.
@router.get("/hits/{hit_id}/image")
def get_image(service: Service, hit: PathHit, frame: Index = 0) -> Response:
    try:
        data = fetch_frame(service.snapshot, hit, frame, service.settings.ocr)
    except UserError:
        raise RequestError(404, "image_unavailable") from None
    return Response(data, media_type="image/jpeg")


@router.get("/hits/{hit_id}/evidence")
def get_evidence(service: Service, hit: PathHit, occurrence: Index = 0) -> Response:
    occurrences = hit["occurrences"]
    if occurrence < len(occurrences) and (
        crop := fetch_crop(service.output, occurrences[occurrence])
    ):
        return Response(crop, media_type="image/jpeg")
    raise RequestError(404, "no_evidence")


@router.get("/export.xlsx")
def download_export(
    service: Service, snapshot: CurrentSnapshot, labels: Labels, filters: QueryFilters
) -> Response:
    export = export_queue(service, filters, labels, DEFAULT_EXPORT_LISTINGS)
    if not export.row_count:
        raise RequestError(404, "nothing_to_export" if snapshot.audited_at else "no_audit")
    headers = _build_download_headers(f"review-{labels.get_today()}.xlsx")
    return Response(export.data, 200, headers, _XLSX)


@router.get("/report.html")
def download_report(
    snapshot: CurrentSnapshot, labels: Labels, last_day: LastDay = None
) -> Response:
    if not snapshot.audited_at:
        raise RequestError(404, "no_audit")
    last_day = last_day or labels.get_today()
    headers = _build_download_headers(f"report-{last_day}.html")
    return Response(render_report_file(snapshot, labels, last_day), 200, headers, "text/html")


@router.post("/picture")
async def read_picture(request: Request, service: Service, labels: Labels) -> Any:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > service.settings.ocr.max_bytes:
            raise RequestError(413, "upload_failed", "too_many_bytes")
    try:
        page = await run_in_threadpool(request.app.state.reader.read_upload, bytes(data))
    except DecodeError as error:
        raise RequestError(422, "upload_failed", error.code) from error
    if page["status"] == "failed":
        raise RequestError(422, "upload_failed", page["error"]["code"])
    return page | {"warning": page["partial"] and labels.translate_error("partial")}
