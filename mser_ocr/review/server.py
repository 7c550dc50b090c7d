"""The review page's web server."""

import os
import signal
import socket
from collections.abc import Awaitable, Callable, Collection
from threading import Event, Thread

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from mser_ocr.errors import UserError
from mser_ocr.review import actions, pages
from mser_ocr.review.access import SECURITY_HEADERS, TOKEN_VARIABLE, AccessPolicy, resolve_token
from mser_ocr.review.errors import build_error_response
from mser_ocr.review.images import UploadReader
from mser_ocr.review.rendering import STATIC_DIRECTORY
from mser_ocr.review.service import ReviewService
from mser_ocr.settings import Settings
from mser_ocr.tables.output import Output


def create_app(service: ReviewService, access: AccessPolicy) -> FastAPI:
    app = FastAPI(openapi_url=None)  # its documentation pages load external scripts
    app.state.service, app.state.access = service, access
    app.state.reader = UploadReader(service.settings.ocr)
    app.middleware("http")(_handle_request)
    for error_type in (HTTPException, RequestValidationError):
        app.add_exception_handler(error_type, build_error_response)
    app.include_router(pages.router)
    app.include_router(actions.router)
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))
    return app


async def _handle_request(
    request: Request, call_route: Callable[[Request], Awaitable[Response]]
) -> Response:
    try:
        response = request.app.state.access.check_request(request) or await call_route(request)
    except Exception as error:
        response = build_error_response(request, error)
    response.headers.update(SECURITY_HEADERS)
    return response


def open_listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(
            f"cannot listen on {host} port {port}: {error.strerror}; try another --port"
        ) from error
    # Otherwise a response's body waits 40 ms for the browser to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(
    output: Output,
    settings: Settings,
    host: str,
    port: int,
    allowed_hosts: Collection[str],
    reviewer_header: str | None,
) -> None:
    listener = open_listener(host, port)
    bound_address, bound_port = listener.getsockname()[:2]
    configured_token = os.environ.get(TOKEN_VARIABLE)
    token = resolve_token(bound_address, configured_token)
    service, stop = ReviewService(output, settings), Event()
    Thread(target=service.poll_runs, args=[stop], daemon=True).start()
    name = socket.gethostname() if bound_address in ("0.0.0.0", "::") else host
    url = f"http://{f'[{name}]' if ':' in name else name}:{bound_port}/"
    # A configured token is never printed, since stdout often goes to a log.
    query = f"?token={token}" if token and not configured_token else ""
    print(f"The review page is at {url}{query}", flush=True)
    # Stop as for Ctrl-C, which lets the database remove its temporary directory.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app = create_app(service, AccessPolicy((host, *allowed_hosts), token, reviewer_header))
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
    except KeyboardInterrupt:
        pass  # the usual way to stop; every verdict is already stored
    finally:
        stop.set()
