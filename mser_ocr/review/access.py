"""Access control: the token, the reviewer's name, and the refusal of other sites' requests."""

import hashlib
import ipaddress
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import unquote

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from mser_ocr.errors import UserError
from mser_ocr.review.errors import RequestError, is_script_request

TOKEN_VARIABLE = "MSER_OCR_REVIEW_TOKEN"
_MIN_TOKEN_LENGTH = 16
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_LINKABLE_PATHS = ("/", "/sellers", "/report", "/unreadable", "/picture")
_COOKIE_SECONDS = 30 * 86400

SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def resolve_token(bound_address: str, configured_token: str | None) -> str | None:
    """The configured token, else a random one unless `bound_address` is loopback."""
    if not configured_token:
        is_loopback = ipaddress.ip_address(bound_address).is_loopback
        return None if is_loopback else secrets.token_urlsafe(24)
    is_printable = all("!" <= character <= "~" for character in configured_token)
    if len(configured_token) < _MIN_TOKEN_LENGTH or not is_printable:
        raise UserError(
            f"{TOKEN_VARIABLE} must be {_MIN_TOKEN_LENGTH} or more ASCII characters, with no spaces"
        )
    return configured_token


@dataclass(frozen=True)
class AccessPolicy:
    allowed_hosts: Collection[str] = ()
    token: str | None = None
    reviewer_header: str | None = None

    def check_request(self, request: Request) -> Response | None:
        """Raise RequestError, or return a response that replaces the route's, or None."""
        self._check_origin(request)
        path = request.scope["path"]  # unlike request.url, this does not depend on the Host header
        if not self.token or path.startswith("/static/"):
            return None
        # Cookies ignore ports, so servers on one host need different cookie names.
        cookie_name = f"mser_ocr_token_{hashlib.sha256(self.token.encode()).hexdigest()[:4]}"
        query_token = request.query_params.get("token")
        bearer_token = request.headers.get("authorization", "").removeprefix("Bearer ")
        candidates = (query_token, request.cookies.get(cookie_name), bearer_token)
        if not any(
            secrets.compare_digest((c or "").encode(), self.token.encode()) for c in candidates
        ):
            raise RequestError(401, "token_required" if query_token is None else "token_wrong")
        if query_token is None or path not in _LINKABLE_PATHS:
            return None
        # Move the token from the address bar to a cookie.
        query = request.url.remove_query_params("token").query
        response = RedirectResponse(path + (f"?{query}" if query else ""), 303)
        is_https = request.url.scheme == "https"
        response.set_cookie(
            cookie_name, self.token, _COOKIE_SECONDS, httponly=True, secure=is_https
        )
        return response

    def get_proxy_reviewer(self, request: Request) -> str | None:
        """None unless names come from a header. Empty if the proxy sent none."""
        if not self.reviewer_header:
            return None
        # A proxy that appends its header puts it after any that the client sent.
        value = ["", *request.headers.getlist(self.reviewer_header)][-1]
        return unquote(value.encode("latin-1")).strip()

    def _check_origin(self, request: Request) -> None:
        headers = request.headers
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        # With no token, a hostile name that resolves to this machine would count as our origin.
        if not self.token and name not in map(str.lower, (*_LOOPBACK_NAMES, *self.allowed_hosts)):
            raise RequestError(403, "host_not_allowed")
        is_read = request.method in ("GET", "HEAD")
        is_navigation = is_read and headers.get("sec-fetch-mode") == "navigate"
        is_link = is_navigation and request.scope["path"] in _LINKABLE_PATHS
        if headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not is_link:
            raise RequestError(403, "cross_site")
        # Another site cannot set a custom header without a preflight, which is never granted.
        if not is_read and not is_script_request(request):
            raise RequestError(403, "header_required")
