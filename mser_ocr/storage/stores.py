"""Selects the store for a URI."""

import os
from dataclasses import dataclass, field
from functools import cache
from threading import Lock
from typing import Self

from mser_ocr.settings import HttpSettings, S3Settings, Settings
from mser_ocr.storage.base import Store
from mser_ocr.storage.local import LocalStore
from mser_ocr.storage.uris import get_scheme, is_in_bucket

_CLIENT_LOCK = Lock()


# boto3 and aiohttp are slow to import, so each is imported on first use.
@cache
def _get_s3_store(settings: S3Settings, scheme: str) -> Store:
    from mser_ocr.storage.s3 import S3Store

    return S3Store(settings, scheme)


@cache
def _get_http_store(settings: HttpSettings) -> Store:
    from mser_ocr.storage.http import HttpStore

    return HttpStore(settings)


# A forked process must not share its parent's sockets, and lacks its event loop thread.
os.register_at_fork(after_in_child=_get_s3_store.cache_clear)
os.register_at_fork(after_in_child=_get_http_store.cache_clear)


@dataclass(frozen=True)
class Stores:
    """Holds only settings, so it can be sent to executors. Each process has its own clients."""

    s3: S3Settings = field(default_factory=S3Settings)
    http: HttpSettings = field(default_factory=HttpSettings)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(settings.s3, settings.http)

    def get_store(self, uri: str) -> Store:
        scheme = get_scheme(uri)
        if not scheme:
            return LocalStore()
        with _CLIENT_LOCK:
            if is_in_bucket(uri):
                return _get_s3_store(self.s3, scheme)
            return _get_http_store(self.http)  # which refuses any other scheme
