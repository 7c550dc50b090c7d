"""The files of the append-only tables, `verdicts` and `notices`.

Each entry is one file, numbered from 1 without gaps. Its rows share that number as `sequence`.
Packs are copies of consecutive entries, so that a reader opens few files.
"""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.arrow import from_parquet, to_parquet
from mser_ocr.tables.output import Output
from mser_ocr.tables.review_schemas import REVIEW_SCHEMAS

_ENTRIES_PER_DIRECTORY = 1000


def get_directory_number(sequence: int) -> int:
    return sequence // _ENTRIES_PER_DIRECTORY + 1


def get_entry_uri(output: Output, table: str, sequence: int) -> str:
    part_number = sequence % _ENTRIES_PER_DIRECTORY
    return output.get_part_uri(table, get_directory_number(sequence), part_number)


def list_log_files(output: Output) -> dict[str, list[FileInfo]]:
    """For each table, files that together hold every entry exactly once."""
    return {table: _list_table_files(output, table) for table in REVIEW_SCHEMAS}


def read_log(output: Output, table: str) -> pa.Table:
    """Every row of `table`, in order of `sequence`."""
    return _read_files(output, table, _list_table_files(output, table))


def pack_logs(output: Output) -> None:
    """A pack is named by its first entry, so packs cannot overlap even if two drivers race."""
    for table in REVIEW_SCHEMAS:
        _, last_packed = _list_packs(output, table)
        if unpacked := _list_unpacked_files(output, table, last_packed):
            pack = to_parquet(_read_files(output, table, unpacked))
            output.store.create(output.get_part_uri(f"packed_{table}", last_packed + 1, 0), pack)


def _list_table_files(output: Output, table: str) -> list[FileInfo]:
    packs, last_packed = _list_packs(output, table)
    return packs + _list_unpacked_files(output, table, last_packed)


def _read_files(output: Output, table: str, files: list[FileInfo]) -> pa.Table:
    with ThreadPoolExecutor(16) as pool:
        parts = pool.map(lambda file: from_parquet(output.store.get(file.uri).data), files)
        return pa.concat_tables([REVIEW_SCHEMAS[table].empty_table(), *parts])


def _list_packs(output: Output, table: str) -> tuple[list[FileInfo], int]:
    """The packs in numeric order, and the last sequence that they hold."""
    packs = output.list_parquet_files(f"packed_{table}")
    packs.sort(key=lambda file: (len(file.uri), file.uri))
    return packs, max(_read_files(output, table, packs[-1:])["sequence"].to_pylist(), default=0)


def _list_unpacked_files(output: Output, table: str, last_packed: int) -> list[FileInfo]:
    listed = output.list_table_files(table, after=get_directory_number(last_packed + 1) - 1)
    files_by_uri = {file.uri: file for file in listed}
    unpacked: list[FileInfo] = []
    # A listing that is concurrent with writes can miss one entry and include the next.
    while file := files_by_uri.get(get_entry_uri(output, table, last_packed + len(unpacked) + 1)):
        unpacked.append(file)
    return unpacked
