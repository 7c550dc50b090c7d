"""Reads one split of a manifest, whatever its format."""

import bz2
import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Buffer, Iterator
from compression import zstd
from typing import Any, BinaryIO
from urllib.parse import unquote

import pyarrow as pa

from mser_ocr.catalogue.columnar import read_orc, read_parquet
from mser_ocr.catalogue.delimited import read_delimited
from mser_ocr.catalogue.file_names import get_format
from mser_ocr.catalogue.headers import classify_header
from mser_ocr.catalogue.json_lines import read_json_lines
from mser_ocr.catalogue.listing_rows import CellBatch, RowConverter
from mser_ocr.catalogue.rows import Notes
from mser_ocr.catalogue.splits import ManifestSplit
from mser_ocr.errors import InputError
from mser_ocr.storage.base import FileInfo, Store
from mser_ocr.storage.images import get_extension
from mser_ocr.storage.stores import Stores
from mser_ocr.text import is_han

_BUFFER_BYTES = 4 << 20
_DECOMPRESSORS: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "zst": zstd.open}
_READ_ERRORS = (
    ValueError,
    OSError,
    EOFError,
    csv.Error,
    pa.ArrowException,
    zlib.error,
    zstd.ZstdError,
)


def read_split(split: ManifestSplit, stores: Stores) -> Iterator[pa.RecordBatch]:
    """Yield batches of `ROW_SCHEMA`. The last one holds the notes."""
    uri = split.file.uri
    store = stores.get_store(uri)
    converter = RowConverter(uri, split.export_name, stores, _parse_partition_values(uri))
    try:
        info = split.file if split.file.etag else store.stat(uri)
        if info is None:
            raise ValueError("it does not exist")
        with io.BufferedReader(_StoreFile(store, info), _BUFFER_BYTES) as file:
            for batch in _read_cells(file, split, converter.notes):
                yield converter.convert_batch(batch)
        if store.stat(uri) != info:
            raise ValueError("it changed while it was being read")
    except UnicodeError as error:
        raise InputError(format_encoding_error(uri, split.encoding, error)) from error
    except _READ_ERRORS as error:
        raise InputError(f"cannot read the manifest {uri}: {error}") from error
    yield converter.notes.to_batch()


def resolve_encoding(name: str | None) -> str:
    try:
        "".encode(name or "utf-8").decode(name or "utf-8")
        canonical_name = codecs.lookup(name or "utf-8").name
    except LookupError as error:
        raise InputError(f"--encoding {name!r} is not a known encoding, such as gbk") from error
    # Files that are labelled GB2312 or GBK often have characters of their superset.
    aliases = {"utf-8": "utf-8-sig", "gb2312": "gb18030", "gbk": "gb18030"}
    return aliases.get(canonical_name, canonical_name)


def format_encoding_error(uri: str, encoding: str | None, error: UnicodeError) -> str:
    if re.search("end of data|incomplete multibyte|truncated data", str(error)):
        return f"{uri} is cut off in the middle of a character, or needs --encoding, such as gbk"
    return (
        f"{uri} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding: gbk for "
        "Chinese Excel's CSV, or utf-16 for its Unicode text"
    )


def _read_cells(
    file: io.BufferedReader[Any], split: ManifestSplit, notes: Notes
) -> Iterator[CellBatch]:
    file_format, head = get_format(split.file.uri), file.peek(4)[:4]
    if not head:
        return
    # Hive's files have no extension, and some exports name a workbook .csv.
    if file_format == "parquet" or head == b"PAR1":
        yield from read_parquet(file, split)
    elif file_format == "orc" or (file_format == "hive" and head.startswith(b"ORC")):
        yield from read_orc(file, split)
    elif file_format == "xlsx" or head == b"PK\x03\x04":
        from mser_ocr.catalogue.workbook import read_workbook  # openpyxl is slow to import

        yield from read_workbook(file, split, notes)
    elif file_format == "hive" and (head.startswith((b"SEQ", b"RCF", b"Obj\x01", b"\0", b"x\x9c"))):
        raise ValueError("this Hive format or codec is not supported; use a .sql file as INPUT")
    else:
        yield from _read_text(file, split, notes)


def _read_text(file: BinaryIO, split: ManifestSplit, notes: Notes) -> Iterator[CellBatch]:
    open_compressed = _DECOMPRESSORS.get(get_extension(split.file.uri))
    stream: Any = io.BufferedReader(open_compressed(file), 1 << 20) if open_compressed else file
    head, file_format = stream.peek(), get_format(split.file.uri)
    encoding = resolve_encoding(None if split.inventory_schema else split.encoding)
    # Most UTF-8 text is also valid GBK, with other characters.
    if not encoding.startswith("utf") and _is_utf8_chinese(head):
        raise ValueError(f"it is UTF-8 text, not {split.encoding}; pass --encoding utf-8")
    text = io.TextIOWrapper(stream, encoding, newline="")
    if "json" in file_format or (file_format == "hive" and head.startswith(b'{"')):
        yield from read_json_lines(text, split)
    else:
        yield from read_delimited(text, split, notes, may_be_list=file_format == "txt")


def _is_utf8_chinese(head: bytes) -> bool:
    try:
        return any(map(is_han, codecs.getincrementaldecoder("utf-8")().decode(head[:65_536])))
    except UnicodeError:
        return False


def _parse_partition_values(uri: str) -> dict[str, str]:
    """Hive stores a partition column, such as `category=茶`, only in a directory's name."""
    values = {}
    for name, value in re.findall(r"/([^/=]+)=([^/]+)(?=/)", uri):
        field = classify_header(name)[0]
        if field in ("listing_id", "seller_id", "category") and not value.startswith("__HIVE_"):
            values[field] = unquote(value)
    return values


class _StoreFile(io.RawIOBase):
    """A seekable file that reads byte ranges from a store."""

    def __init__(self, store: Store, info: FileInfo) -> None:
        self._store, self._uri, self._size = store, info.uri, info.size or 0
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self.read(max(0, self._size - self._position)) or b""

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        end = min(self._size, self._position + len(view))
        data = (
            self._store.get_range(self._uri, self._position, end) if end > self._position else b""
        )
        view[: len(data)] = data
        self._position += len(data)
        return len(data)
