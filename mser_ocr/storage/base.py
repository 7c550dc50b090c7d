"""The store interface.

A URI is an absolute path, an unescaped `s3://bucket/key` or `oss://bucket/key`, or an HTTP URL.
"""

import hashlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, Protocol

from mser_ocr.errors import UserError


class FileInfo(NamedTuple):
    """A local file's `etag` is its modification time. `etag` and `size` are None if unknown."""

    uri: str
    etag: str | None
    size: int | None


class Blob(NamedTuple):
    data: bytes
    # The validator for `Store.get_if_modified`. Empty if an HTTP server sent none.
    etag: str


class FetchError(UserError):
    """One object could not be fetched. A failure of the whole store is a plain `UserError`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message


class MissingBucketError(UserError):
    """The bucket of a URI does not exist."""


def compute_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def check_size(uri: str, size: int, max_bytes: int | None) -> None:
    if max_bytes is not None and size > max_bytes:
        message = f"{uri} has at least {size:,} bytes; the limit is {max_bytes:,} (max_bytes)"
        raise FetchError("too_many_bytes", message)


class Store(Protocol):
    def walk(self, directory: str) -> Iterator[FileInfo]:
        """Yield every file under `directory`. Raise if the listing would be incomplete."""

    def list_directories(self, directory: str) -> list[str]:
        """Return the names of the immediate subdirectories."""

    def stat(self, uri: str) -> FileInfo | None:
        """Return None if the file does not exist."""

    def get(self, uri: str, max_bytes: int | None = None) -> Blob: ...

    def get_if_modified(self, uri: str, etag: str, max_bytes: int | None = None) -> Blob | None:
        """Return None if `etag`, from an earlier `Blob`, is still current."""
        info = self.stat(uri)
        return None if info and info.etag == etag else self.get(uri, max_bytes)

    def get_range(self, uri: str, start: int, end: int) -> bytes: ...

    def create(self, uri: str, data: bytes) -> bool:
        """Write atomically and durably. Return False, and write nothing, if `uri` exists."""

    def replace(self, uri: str, file: BinaryIO) -> None:
        """Stream `file` to `uri`, atomically replacing any existing content."""

    def delete(self, uri: str) -> None: ...
