"""Prints a query's result as a table, CSV or JSON Lines."""

import csv
import json
import logging
import math
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import duckdb
import pyarrow as pa

from mser_ocr.errors import InputError
from mser_ocr.tables.audit_catalog import build_query_catalog
from mser_ocr.tables.duckdb_views import connect_duckdb
from mser_ocr.tables.output import Output
from mser_ocr.tables.statements import run_statements

log = logging.getLogger(__name__)
_MAX_TABLE_ROWS = 1000
type Rows = Iterator[tuple[Any, ...]]


def print_query(output: Output, query: str, style: str) -> None:
    print_rows = {"table": _print_table, "csv": _print_csv, "jsonl": _print_jsonl}[style]
    try:
        with connect_duckdb(output, build_query_catalog(output, query)) as connection:
            result = run_statements(connection, output, query)
            if result is not None:
                rows = _iter_rows(result)
                # A query that fails before its first row prints nothing, not even a header.
                print_rows(result.columns, chain(list(islice(rows, 1)), rows))
    except duckdb.Error as error:
        raise InputError(str(error)) from error


def _iter_rows(result: duckdb.DuckDBPyRelation) -> Rows:
    row_count = 0
    try:
        for batch in result.to_arrow_reader(2048):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
            row_count += len(batch)
    # Arrow reports DuckDB's errors as its own, and Python has no value for an infinite date.
    except (OSError, OverflowError, ValueError, pa.ArrowException, duckdb.Error) as error:
        prefix = f"the result is incomplete after {row_count:,} rows: " if row_count else ""
        raise InputError(f"{prefix}{error}") from error


def _to_json_value(value: Any) -> Any:
    match value:
        case float() if not math.isfinite(value):
            return None
        case Decimal():
            return int(value) if value == int(value) else float(value)
        case list() | tuple():
            return [_to_json_value(item) for item in value]
        case dict():
            return {key: _to_json_value(item) for key, item in value.items()}
    return value


def _encode_json(value: Any) -> str:
    return json.dumps(_to_json_value(value), ensure_ascii=False, default=str)


def _format_cell(value: Any) -> str:
    if value is None:
        return ""
    return _encode_json(value) if isinstance(value, list | dict) else str(value)


def _print_jsonl(column_names: list[str], rows: Rows) -> None:
    if len(set(column_names)) < len(column_names):
        raise InputError("two columns have one name, which JSON cannot hold: rename one with AS")
    for row in rows:
        print(_encode_json(dict(zip(column_names, row, strict=True))))


def _print_csv(column_names: list[str], rows: Rows) -> None:
    def escape_formula(value: Any) -> str:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else _format_cell(value)

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(column_names)
    writer.writerows(map(escape_formula, row) for row in rows)


def _print_table(column_names: list[str], rows: Rows) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def escape_cell(value: Any) -> Text:
        """Neither markup nor terminal escape sequences take effect."""
        return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", _format_cell(value)))

    columns = (Column(escape_cell(name), overflow="fold") for name in column_names)
    table = Table(*columns, box=SIMPLE_HEAD)
    for row in islice(rows, _MAX_TABLE_ROWS):
        table.add_row(*map(escape_cell, row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
    if next(rows, None):
        log.warning(
            "Only the first %d rows are shown; --format csv or jsonl gives all.", _MAX_TABLE_ROWS
        )
