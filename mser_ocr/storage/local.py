"""A store on a local or mounted file system."""

import os
import re
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from heapq import heappop, heappush
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from mser_ocr.errors import UserError, get_file_error_code
from mser_ocr.storage.base import Blob, FetchError, FileInfo, Store, check_size


def to_uri(path: str) -> str:
    # Parquet strings must be UTF-8, so other bytes in a file name are escaped, reversibly.
    return path.encode("utf-8", "backslashreplace").decode()


def to_path(uri: str) -> Path:
    return Path(re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda escape: chr(int(escape[1], 16)), uri))


def iter_file_uris(
    directory: str, is_excluded: Callable[[Path], bool] | None = None
) -> Iterator[str]:
    """Yield the files and unresolvable links under `directory`, without a stat call for each.

    Links are followed, and a directory that several paths lead to is listed once: under a path
    that is not hidden, then the one with the fewest links, then the first in sort order.
    `is_excluded` is called with the real path of each directory.
    """
    visited: set[str] = set()
    pending = [(False, 0, str(to_path(directory)))] if to_path(directory).is_dir() else []
    while pending:
        is_hidden, link_count, path = heappop(pending)
        real_path = os.path.realpath(path)
        if real_path in visited or (is_excluded and is_excluded(Path(real_path))):
            continue
        visited.add(real_path)
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    if _is_directory(entry):
                        is_child_hidden = is_hidden or entry.name.startswith(".")
                        child_link_count = link_count + entry.is_symlink()
                        heappush(pending, (is_child_hidden, child_link_count, entry.path))
                    else:
                        yield to_uri(entry.path)
        except OSError as error:
            if not is_hidden:
                raise UserError(f"cannot list all of {directory}: {error}") from error


def _is_directory(entry: os.DirEntry[str]) -> bool:
    # DirEntry.is_dir raises for a link to itself; Path.is_dir returns False.
    return Path(entry.path).is_dir() if entry.is_symlink() else entry.is_dir()


def _format_etag(status: os.stat_result) -> str:
    return f"mtime-{status.st_mtime_ns}"


@contextmanager
def _translate_read_errors(uri: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise FetchError(get_file_error_code(error), f"{uri}: {error}") from error


@contextmanager
def _stage_file(uri: str, source: BinaryIO) -> Iterator[Path]:
    """Copy `source` to a hidden, synced file beside `uri`, for the caller to link or rename."""
    temporary_path = to_path(uri).with_name(f".{uuid.uuid4().hex}.partial")
    try:
        temporary_path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("wb") as file:
                shutil.copyfileobj(source, file)
            _sync_path(temporary_path)
            yield temporary_path
        finally:
            temporary_path.unlink(missing_ok=True)
        _sync_path(temporary_path.parent)
    except OSError as error:
        raise UserError(f"cannot write {uri}: {error}") from error


def _sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class LocalStore(Store):
    def walk(self, directory: str) -> Iterator[FileInfo]:
        for uri in iter_file_uris(directory):
            yield self.stat(uri) or FileInfo(uri, None, None)

    def list_directories(self, directory: str) -> list[str]:
        return [child.name for child in to_path(directory).glob("*/")]

    def stat(self, uri: str) -> FileInfo | None:
        try:
            status = to_path(uri).stat()
        except OSError, ValueError:  # `get` reports the cause
            return None
        is_file = stat.S_ISREG(status.st_mode)
        return FileInfo(uri, _format_etag(status), status.st_size) if is_file else None

    def get(self, uri: str, max_bytes: int | None = None) -> Blob:
        with _translate_read_errors(uri):
            status = to_path(uri).stat()
            if not stat.S_ISREG(status.st_mode):
                raise FetchError("not_an_image", f"{uri} is not a regular file")
            check_size(uri, status.st_size, max_bytes)
            return Blob(to_path(uri).read_bytes(), _format_etag(status))

    def get_range(self, uri: str, start: int, end: int) -> bytes:
        with _translate_read_errors(uri), to_path(uri).open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    def create(self, uri: str, data: bytes) -> bool:
        with _stage_file(uri, BytesIO(data)) as temporary_path:
            try:
                to_path(uri).hardlink_to(temporary_path)  # unlike a rename, never overwrites
            except FileExistsError:
                return False
        return True

    def replace(self, uri: str, file: BinaryIO) -> None:
        with _stage_file(uri, file) as temporary_path:
            temporary_path.replace(to_path(uri))

    def delete(self, uri: str) -> None:
        to_path(uri).unlink(missing_ok=True)
