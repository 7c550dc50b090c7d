"""A store on S3, Aliyun OSS or another S3-compatible service."""

import random
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, BinaryIO, NamedTuple

from botocore import exceptions as boto
from urllib3.exceptions import HTTPError

from mser_ocr.errors import UserError
from mser_ocr.settings import S3Settings
from mser_ocr.storage.base import Blob, FetchError, FileInfo, Store, check_size
from mser_ocr.storage.s3_client import create_client, translate_errors

_LISTING_THREADS = 16
_CHUNK_BYTES = 1 << 20
# botocore does not retry these, and does not wrap a TLS error, once the headers have arrived.
_BODY_ERRORS = (boto.HTTPClientError, boto.IncompleteReadError, HTTPError, OSError)


class ListingPage(NamedTuple):
    files: list[FileInfo]
    directories: list[str]
    is_last: bool


def _parse_address(uri: str) -> dict[str, str]:
    bucket, _, key = uri.partition("://")[2].partition("/")
    return {"Bucket": bucket, "Key": key}


def _get_etag(reply: dict[str, Any]) -> str:
    return reply.get("ETag", "").strip('"')


class S3Store(Store):
    def __init__(self, settings: S3Settings, scheme: str = "s3") -> None:
        self._attempt_count = settings.attempts
        self._client = create_client(settings, scheme)

    def _iter_attempts(self) -> Iterator[int]:
        """Back off between attempts, for the two failures that botocore does not retry."""
        for attempt in range(self._attempt_count):
            if attempt:
                time.sleep(random.uniform(0.1, 0.2) * 2 ** min(attempt, 7))
            yield attempt

    def _iter_pages(self, directory: str, **options: str) -> Iterator[ListingPage]:
        """`directory` ends with a slash."""
        bucket, prefix = _parse_address(directory).values()
        base = directory.removesuffix(prefix)
        paginator = self._client.get_paginator("list_objects_v2")
        with translate_errors(directory):
            for reply in paginator.paginate(Bucket=bucket, Prefix=prefix, **options):
                if reply["IsTruncated"] and not reply.get("NextContinuationToken"):
                    raise UserError(f"the listing of {directory} has no continuation token")
                files = [
                    FileInfo(base + item["Key"], _get_etag(item) or None, item["Size"])
                    for item in reply.get("Contents", ())
                    if not item["Key"].endswith("/")
                ]
                directories = [base + item["Prefix"] for item in reply.get("CommonPrefixes", ())]
                yield ListingPage(files, directories, not reply["IsTruncated"])

    def list_children(self, directory: str) -> ListingPage:
        """Return the first page of the immediate children of `directory`, which ends with "/"."""
        return next(self._iter_pages(directory, Delimiter="/"))

    def walk(self, directory: str) -> Iterator[FileInfo]:
        """List subdirectories concurrently, if the listing has more than one page."""
        directories = deque([directory.removesuffix("/") + "/"])
        listings: deque[tuple[Iterator[ListingPage], Future[ListingPage]]] = deque()
        with ThreadPoolExecutor(_LISTING_THREADS) as pool:
            while directories or listings:
                while directories and len(listings) < _LISTING_THREADS:
                    has_idle_threads = len(directories) + len(listings) < _LISTING_THREADS
                    iter_pages = self._iter_pages_or_split if has_idle_threads else self._iter_pages
                    pages = iter_pages(directories.popleft())
                    listings.append((pages, pool.submit(next, pages)))
                pages, next_page = listings.popleft()
                page = next_page.result()
                directories += page.directories
                if not page.is_last:
                    listings.append((pages, pool.submit(next, pages)))
                yield from page.files

    def _iter_pages_or_split(self, directory: str) -> Iterator[ListingPage]:
        """Yield one page that names the subdirectories, or else all pages of the listing."""
        pages = self._iter_pages(directory)
        first_page = next(pages)
        # Thousands of subdirectories are probably small, and would cost one request each.
        if not first_page.is_last and (children := self.list_children(directory)).is_last:
            yield children
        else:
            yield first_page
            yield from pages

    def list_directories(self, directory: str) -> list[str]:
        pages = self._iter_pages(directory.removesuffix("/") + "/", Delimiter="/")
        return [uri.split("/")[-2] for page in pages for uri in page.directories]

    def stat(self, uri: str) -> FileInfo | None:
        try:
            with translate_errors(uri):
                try:
                    reply = self._client.head_object(**_parse_address(uri))
                except boto.ClientError as error:
                    if error.response["ResponseMetadata"]["HTTPStatusCode"] in (400, 403):
                        # A HEAD reply has no body, so only a GET reveals an expired token.
                        self.get_range(uri, 0, 1)
                    raise
        except FetchError as error:
            if error.code == "not_found":
                return None
            raise
        return FileInfo(uri, _get_etag(reply) or None, reply.get("ContentLength"))

    def get(self, uri: str, max_bytes: int | None = None) -> Blob:
        return self._download_object(uri, max_bytes)

    def get_range(self, uri: str, start: int, end: int) -> bytes:
        return self._download_object(uri, None, Range=f"bytes={start}-{end - 1}").data

    def _download_object(self, uri: str, max_bytes: int | None, **options: str) -> Blob:
        for _ in self._iter_attempts():
            with translate_errors(uri):
                reply = self._client.get_object(**_parse_address(uri), **options)
            try:
                with closing(reply["Body"]) as body:
                    check_size(uri, reply.get("ContentLength", 0), max_bytes)
                    data = bytearray()
                    for chunk in body.iter_chunks(_CHUNK_BYTES):
                        data += chunk
                        check_size(uri, len(data), max_bytes)
                    return Blob(bytes(data), _get_etag(reply))
            except _BODY_ERRORS as error:
                reason = str(error)
        raise FetchError("fetch_failed", f"{uri}: {self._attempt_count} attempts failed: {reason}")

    def create(self, uri: str, data: bytes) -> bool:
        for _ in self._iter_attempts():
            try:
                with translate_errors(uri):
                    self._client.put_object(**_parse_address(uri), Body=data, IfNoneMatch="*")
                return True
            except FetchError as error:
                if error.code == "exists":
                    # A retry is also refused if its first attempt succeeded.
                    return self.get(uri).data == data
                reason = str(error)
                if error.code != "conflict":
                    break
        raise UserError(f"cannot write {reason}")

    def replace(self, uri: str, file: BinaryIO) -> None:
        try:
            with translate_errors(uri):
                self._client.upload_fileobj(file, **_parse_address(uri))
        except FetchError as error:
            raise UserError(f"cannot write {error}") from error

    def delete(self, uri: str) -> None:
        with translate_errors(uri):
            self._client.delete_object(**_parse_address(uri))
