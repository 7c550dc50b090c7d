"""Lets DuckDB read S3 through our store, since its own extension needs a download."""

from datetime import UTC, datetime
from typing import Any

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from mser_ocr.storage.base import FileInfo
from mser_ocr.storage.stores import Stores


class RemoteFiles(AbstractFileSystem):  # type: ignore[misc]
    """Serves only the files that were added, under names free of wildcard characters."""

    protocol = "store"
    cachable = False

    def __init__(self, stores: Stores) -> None:
        super().__init__()
        self._stores = stores
        self._files: list[FileInfo] = []

    def add(self, file: FileInfo) -> str:
        self._files.append(file)
        return f"{self.protocol}://{len(self._files) - 1}"

    def _get_file(self, path: str) -> FileInfo:
        return self._files[int(self._strip_protocol(path))]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {
            "name": self._strip_protocol(path),
            "size": self._get_file(path).size,
            "type": "file",
        }

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)  # table files never change

    def cat_file(self, path: str, start: int, end: int, **_: Any) -> bytes:
        uri = self._get_file(path).uri
        return self._stores.get_store(uri).get_range(uri, start, end)

    def _open(self, path: str, mode: str = "rb", **_: Any) -> AbstractBufferedFile:
        return AbstractBufferedFile(self, path, mode, block_size=1 << 16)
