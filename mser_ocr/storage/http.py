"""A read-only store for images on allowed HTTP and HTTPS hosts."""

import asyncio
import atexit
import random
import time
from collections import defaultdict
from collections.abc import Coroutine
from dataclasses import dataclass
from threading import Thread
from typing import Any, NoReturn
from urllib.parse import quote

import aiohttp
from yarl import URL

from mser_ocr.errors import UserError
from mser_ocr.settings import HttpSettings
from mser_ocr.storage.base import Blob, FetchError, Store, check_size, compute_hash
from mser_ocr.storage.hosts import HostList
from mser_ocr.storage.http_headers import get_validator, make_conditions, parse_retry_after
from mser_ocr.storage.urls import RELATIVE_SCHEME, redact_urls, remove_signature

_MAX_REDIRECTS = 5
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_RETRYABLE_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_CODES_BY_STATUS = {401: "access_denied", 403: "access_denied", 404: "not_found", 410: "not_found"}
_MAX_RETRY_AFTER_SECONDS = 120
# After this many consecutive downloads that each failed slowly, a host is suspended. Otherwise an
# outage would cost every remaining image its timeouts.
_MAX_CONSECUTIVE_FAILURES, _SUSPENSION_SECONDS = 64, 30
_TARGET_SEPARATOR = " redirected-to:"
_HEADERS = {"User-Agent": "mser-ocr", "Accept-Encoding": "identity"}


@dataclass
class _HostState:
    connection_slots: asyncio.Semaphore
    # Both times are values of `time.monotonic`.
    paused_until: float = 0
    suspended_until: float = 0
    consecutive_failure_count: int = 0


class _RetryableError(Exception):
    pass


class HttpStore(Store):
    """Thread-safe. Requests run on a private event loop, which can cancel one at any point."""

    def __init__(self, settings: HttpSettings) -> None:
        self._settings = settings
        self._allowed_hosts = HostList(settings.image_hosts)
        self._host_states: dict[str | None, _HostState] = defaultdict(
            lambda: _HostState(asyncio.Semaphore(settings.connections_per_host))
        )
        self._loop = asyncio.new_event_loop()
        Thread(target=self._loop.run_forever, name="http-store", daemon=True).start()
        self._session = self._run_coroutine(self._create_session())
        atexit.register(lambda: self._run_coroutine(self._session.close()))

    def _run_coroutine[Result](self, coroutine: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _create_session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=self._settings.timeout),
            headers=_HEADERS,
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=True,
        )

    def get(self, uri: str, max_bytes: int | None = None) -> Blob:
        blob = self.get_if_modified(uri, "", max_bytes)
        assert blob is not None
        return blob

    def get_if_modified(self, uri: str, etag: str, max_bytes: int | None = None) -> Blob | None:
        if uri.startswith(RELATIVE_SCHEME):
            return self._get_with_either_scheme(uri.removeprefix(RELATIVE_SCHEME), etag, max_bytes)
        try:
            return self._run_coroutine(self._fetch_with_redirects(uri, etag, max_bytes))
        except ValueError as error:
            raise FetchError("not_found", f"{redact_urls(uri)}: invalid URL or redirect") from error

    def _get_with_either_scheme(
        self, address: str, etag: str, max_bytes: int | None
    ) -> Blob | None:
        try:
            return self.get_if_modified(f"https://{address}", etag, max_bytes)
        except FetchError as error:
            if not isinstance(error.__cause__, aiohttp.ClientConnectorSSLError):
                raise
        return self.get_if_modified(f"http://{address}", etag, max_bytes)

    async def _fetch_with_redirects(
        self, uri: str, etag: str, max_bytes: int | None
    ) -> Blob | None:
        url = _parse_url(uri)
        for redirect_count in range(_MAX_REDIRECTS + 1):
            if not self._allowed_hosts.is_allowed(url):
                reason = f"{url.scheme}://{url.host} is not allowed by --image-host"
                raise FetchError("host_not_allowed", f"{redact_urls(uri)}: {reason}")
            # A validator applies to one resource, and a redirect may lead to another next time.
            target_hash = compute_hash(remove_signature(str(url)).encode())[:16]
            suffix = f"{_TARGET_SEPARATOR}{target_hash}" if redirect_count else ""
            validator, *stored_suffix = etag.partition(_TARGET_SEPARATOR)
            headers = make_conditions(validator) if "".join(stored_suffix) == suffix else {}
            result = await self._retry_request(url, headers, max_bytes)
            if not isinstance(result, URL):
                return result and result._replace(etag=result.etag and result.etag + suffix)
            url = result
        raise FetchError("fetch_failed", f"{redact_urls(uri)}: over {_MAX_REDIRECTS} redirects")

    async def _retry_request(
        self, url: URL, headers: dict[str, str], max_bytes: int | None
    ) -> Blob | URL | None:
        host, name = self._host_states[url.raw_host], redact_urls(str(url))
        started_at = time.monotonic()
        if started_at < host.suspended_until:
            raise FetchError("fetch_failed", f"{name}: not requested, because the host is failing")
        for attempt in range(self._settings.attempts):
            if attempt:
                await asyncio.sleep(random.uniform(0.1, 0.2) * 2 ** min(attempt, 7))
            try:
                async with host.connection_slots:
                    while (delay := host.paused_until - time.monotonic()) > 0:
                        await asyncio.sleep(delay)
                    result = await self._send_request(url, headers, max_bytes, host)
            except aiohttp.ClientConnectorCertificateError as error:
                raise FetchError("fetch_failed", f"{name}: {error.certificate_error}") from error
            except TimeoutError as error:
                cause: Exception = error
                reason = f"not complete after {self._settings.timeout:g} s (timeout)"
            except (_RetryableError, aiohttp.ClientError, OSError) as error:
                cause, reason = error, redact_urls(str(error)) or type(error).__name__
            else:
                host.consecutive_failure_count = 0
                return result
        host.consecutive_failure_count += time.monotonic() - started_at >= self._settings.timeout
        if host.consecutive_failure_count >= _MAX_CONSECUTIVE_FAILURES:
            host.suspended_until = time.monotonic() + _SUSPENSION_SECONDS
        raise FetchError(
            "fetch_failed", f"{name}: {attempt + 1} attempts failed: {reason}"
        ) from cause

    async def _send_request(
        self, url: URL, headers: dict[str, str], max_bytes: int | None, host: _HostState
    ) -> Blob | URL | None:
        """Return the image, the target of a redirect, or None for 304 Not Modified."""
        name = redact_urls(str(url))
        async with self._session.get(url, headers=headers, allow_redirects=False) as reply:
            if reply.status in _REDIRECT_STATUSES and "Location" in reply.headers:
                return url.join(_parse_url(reply.headers["Location"]))
            if reply.status == 304 and headers:
                return None
            if reply.status in _RETRYABLE_STATUSES:
                delay = parse_retry_after(reply.headers.get("Retry-After", "0"))
                if delay > _MAX_RETRY_AFTER_SECONDS:
                    message = f"{name}: HTTP {reply.status}, Retry-After {delay:.0f} s"
                    raise FetchError("fetch_failed", message)
                host.paused_until = max(host.paused_until, time.monotonic() + delay)
                raise _RetryableError(f"HTTP {reply.status}")
            if reply.status not in (200, 203):
                code = _CODES_BY_STATUS.get(reply.status, "fetch_failed")
                raise FetchError(code, f"{name}: HTTP {reply.status}")
            check_size(name, reply.content_length or 0, max_bytes)
            data = bytearray()
            async for chunk in reply.content.iter_any():
                data += chunk
                check_size(name, len(data), max_bytes)
            return Blob(bytes(data), get_validator(reply.headers))

    def _reject_operation(self, uri: str, *_: object, **__: object) -> NoReturn:
        raise UserError(f"{redact_urls(uri)}: a URL can only be the location of one image")

    walk = list_directories = _reject_operation  # type: ignore[assignment]
    stat = get_range = create = replace = delete = _reject_operation


def _parse_url(text: str) -> URL:
    """Keep existing escapes, which a signature covers and yarl would otherwise normalise."""
    url = URL(quote(text, safe="!#$%&'()*+,/:;=?@[]|~", errors="surrogateescape"), encoded=True)
    return url.with_host(URL(text).raw_host or "") if url.raw_host else url
