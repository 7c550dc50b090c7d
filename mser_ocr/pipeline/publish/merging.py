"""Merges Parquet files on executors, without passing their rows through the SQL engine."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mser_ocr.pipeline.audit.plan import group_files
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.output import Output, format_part_name
from mser_ocr.tables.parquet_files import read_columns
from mser_ocr.tables.schemas import SCHEMAS

_FILE_BYTES, _ROW_GROUP_BYTES = 32_000_000, 32_000_000
_READING_KEYS = pa.schema({"uri": pa.string(), "run_id": pa.int32()})


def compact_images(session: SqlSession, files: list[FileInfo], directory: str) -> None:
    """SQL finds the superseded readings by key; the large columns never enter the SQL engine."""
    mergers = plan_mergers(session.output, "images", files, directory)

    def read_keys(index: int) -> Iterator[pa.Table]:
        # The row without a `uri` makes sure that a merger with nothing to drop runs too.
        marker = pa.table({"uri": [None], "run_id": [0]}, _READING_KEYS)
        merger = mergers[index]
        for keys in (marker, *read_columns(merger.output.stores, _READING_KEYS, merger.files)):
            yield keys.append_column("merger", pa.repeat(str(index), len(keys)))

    def run_mergers(_: int, superseded: pa.Table) -> None:
        for index in superseded["merger"].unique().to_pylist():
            mergers[int(index)].merge_files(superseded.filter(pc.field("merger") == index))

    schema = _READING_KEYS.append(pa.field("merger", pa.string()))
    session.register_tasks("reading_keys", range(len(mergers)), read_keys, schema)
    query = """
        SELECT * FROM reading_keys k ANTI JOIN images i ON i.uri = k.uri AND i.run_id = k.run_id"""
    session.map_partitions(query, "merger", len(mergers), run_mergers)


@dataclass(frozen=True)
class FileMerger:
    output: Output
    schema: pa.Schema
    files: list[FileInfo]
    uri: str

    def merge_files(self, superseded: pa.Table | None = None) -> None:
        """Copies the rows of `files`, except those whose `uri` and `run_id` are in `superseded`."""
        tables = read_columns(self.output.stores, self.schema, self.files)
        if superseded is not None:
            dropped = _build_reading_keys(superseded).combine_chunks()
            tables = (
                t.filter(pc.invert(pc.is_in(_build_reading_keys(t), dropped))) for t in tables
            )
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(sink, self.schema, compression="zstd") as writer:
            for row_group in iter_row_groups(tables):
                writer.write_table(row_group)
        self.output.store.create(self.uri, sink.getvalue().to_pybytes())


def plan_mergers(
    output: Output, table: str, files: list[FileInfo], directory: str
) -> list[FileMerger]:
    return [
        FileMerger(
            output,
            SCHEMAS[table],
            group,
            output.get_uri(f"{directory}/{table}/{format_part_name(index)}"),
        )
        for index, group in enumerate(group_files(files, _FILE_BYTES) or [[]])
    ]


def _build_reading_keys(rows: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(rows["run_id"].cast(pa.string()), rows["uri"], ":")


def iter_row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Concatenates consecutive `tables` up to the size of a row group."""
    pending, size = [], 0
    for table in tables:
        pending.append(table)
        if (size := size + table.nbytes) >= _ROW_GROUP_BYTES:
            yield pa.concat_tables(pending)
            pending, size = [], 0
    if pending:
        yield pa.concat_tables(pending)
