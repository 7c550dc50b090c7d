"""Reading selected columns of stored Parquet files through a store."""

import io
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from mser_ocr.storage.base import FileInfo, Store
from mser_ocr.storage.stores import Stores
from mser_ocr.tables.arrow import conform_to_schema

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_BATCH_ROWS = 10_000


class _RangeReader(io.RawIOBase):
    """A seekable file whose reads are range requests."""

    def __init__(self, store: Store, file: FileInfo) -> None:
        self._store, self._uri, self._size, self._offset = store, file.uri, file.size or 0, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        end = min(self._size, self._offset + len(view))
        data = self._store.get_range(self._uri, self._offset, end) if end > self._offset else b""
        view[: len(data)] = data
        self._offset += len(data)
        return len(data)


def read_metadata(stores: Stores, file: FileInfo) -> dict[bytes, bytes]:
    return dict(pq.read_metadata(_RangeReader(stores.get_store(file.uri), file)).metadata)


def read_columns(
    stores: Stores, schema: pa.Schema, files: Iterable[FileInfo]
) -> Iterator[pa.Table]:
    """Download only the columns of `schema`. A column that an older file lacks is null."""
    for file in files:
        parquet = pq.ParquetFile(_RangeReader(stores.get_store(file.uri), file))
        for batch in parquet.iter_batches(_BATCH_ROWS, columns=schema.names, use_threads=False):
            yield conform_to_schema(pa.table(batch), schema)
