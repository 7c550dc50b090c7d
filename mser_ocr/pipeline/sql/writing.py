"""Writing a query's rows as the Parquet files of one directory."""

from collections.abc import Callable
from math import ceil

import pyarrow as pa

from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.tables.output import format_part_name

ROWS_PER_PART = 200_000


def list_part_uris(directory_uri: str, row_count: int, rows_per_part: int) -> list[str]:
    """Even an empty table has one file, from which other engines can read its columns."""
    part_count = max(1, ceil(row_count / rows_per_part))
    return [f"{directory_uri}/{format_part_name(index)}" for index in range(part_count)]


def write_table(
    session: SqlSession,
    query: str,
    key: str,
    directory: str,
    schema: pa.Schema,
    transform: Callable[[pa.Table], pa.Table] | None = None,
    rows_per_part: int = ROWS_PER_PART,
) -> None:
    """Idempotent: the number of parts and each row's part depend only on the rows."""
    session.create_view("rows_to_write", query, cache=True)
    row_count = session.count_rows("rows_to_write")
    part_uris = list_part_uris(session.output.get_uri(directory), row_count, rows_per_part)
    session.write_parts("SELECT * FROM rows_to_write", key, part_uris, schema, transform)
