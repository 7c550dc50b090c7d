"""Errors of a request, as a page for a browser and as JSON for the page's scripts."""

import logging
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import duckdb
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException

from mser_ocr.errors import UserError
from mser_ocr.review.rendering import render_template
from mser_ocr.review.translations import Translations
from mser_ocr.storage.urls import redact_urls

log = logging.getLogger(__name__)
LANGUAGE_COOKIE = "mser_ocr_language"


class RequestError(Exception):
    """`message_key` names a message of translations.toml, and `error_code` one of its errors."""

    def __init__(self, status: int, message_key: str, error_code: str | None = None) -> None:
        super().__init__(status, message_key)
        self.status, self.message_key, self.error_code = status, message_key, error_code


def is_script_request(request: Request) -> bool:
    return request.headers.get("x-requested-with") == "mser-ocr"


def get_translations(request: Request) -> Translations:
    """The browser's language and time zone. The page's script stores the zone in a cookie."""
    language = (
        request.query_params.get("language")
        or request.cookies.get(LANGUAGE_COOKIE)
        or request.headers.get("accept-language", "zh")
    )
    try:
        time_zone = ZoneInfo(request.cookies.get("mser_ocr_time_zone", ""))
    except ZoneInfoNotFoundError, ValueError, OSError:
        time_zone = None
    return Translations("zh" if language.lower().startswith("zh") else "en", time_zone)


def build_error_response(request: Request, error: Exception) -> Response:
    labels, error_code = get_translations(request), None
    match error:
        case RequestError():
            status, message_key, error_code = error.status, error.message_key, error.error_code
        case RequestValidationError():
            status, message_key = 422, "bad_request" if request.method == "POST" else "bad_address"
        case HTTPException():
            status, message_key = error.status_code, "bad_address"
        case UserError() | duckdb.IOException():
            log.error("%s failed: %s", request.url.path, redact_urls(str(error)))
            status, message_key = 503, "store_unavailable"
        case _:
            log.error("%s failed", request.url.path, exc_info=error)
            status, message_key = 500, "server_error"
    message = labels[message_key].format(labels.translate_error(error_code))
    if is_script_request(request):
        return JSONResponse({"detail": message}, status)
    return HTMLResponse(render_template("error", labels, status=status, message=message), status)
