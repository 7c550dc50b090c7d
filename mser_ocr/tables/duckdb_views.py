"""The views in DuckDB."""

import glob
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import duckdb
import pyarrow as pa

from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.audit_catalog import build_full_catalog
from mser_ocr.tables.catalog import Catalog, get_schema
from mser_ocr.tables.output import Output
from mser_ocr.tables.views import DUCKDB

if TYPE_CHECKING:
    from mser_ocr.tables.remote_files import RemoteFiles

Connection = duckdb.DuckDBPyConnection
# Spark SQL's functions that DuckDB names differently. The engines' xxhash64 values differ.
_MACROS = """
    CREATE MACRO explode(items) AS unnest(items);
    CREATE MACRO startswith(text, prefix) AS starts_with(text, prefix);
    CREATE MACRO xxhash64(item) AS hash(item);
    CREATE MACRO collect_list(item) AS coalesce(list(item) FILTER (item IS NOT NULL), [])"""


def quote_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@contextmanager
def connect_duckdb(output: Output, catalog: Catalog | None = None) -> Iterator[Connection]:
    """A connection with the catalog's relations, by default all of them."""
    catalog = catalog or build_full_catalog(output, DUCKDB)
    with tempfile.TemporaryDirectory(prefix="mser-ocr-") as spill_directory:
        config = {"temp_directory": spill_directory, "autoinstall_known_extensions": "false"}
        with duckdb.connect(config={**config}) as connection:
            connection.execute(f"SET enable_progress_bar = false; SET TimeZone = 'UTC'; {_MACROS}")
            scanner = ParquetScanner(connection, output)
            for name in catalog.files:
                query = scanner.build_query(catalog.list_files(name), get_schema(name))
                connection.execute(f"CREATE VIEW stored_{name} AS {query}")
            for name in catalog.tables:
                connection.from_arrow(catalog.load_table(name)).create(name)
            for name, query in catalog.views.items():
                connection.execute(f"CREATE VIEW {name} AS {query}")
            yield connection


class ParquetScanner:
    """Builds the queries that read an OUTPUT's files on one connection."""

    def __init__(self, connection: Connection, output: Output) -> None:
        self._connection, self._output = connection, output
        self._column_types: dict[pa.Schema, dict[str, str]] = {}

    @cached_property
    def _remote_files(self) -> RemoteFiles:
        from mser_ocr.tables.remote_files import RemoteFiles  # fsspec is slow to import

        files = RemoteFiles(self._output.stores)
        self._connection.register_filesystem(files)
        return files

    def build_query(self, files: Sequence[FileInfo], schema: pa.Schema) -> str:
        """Columns and nested fields that an older file lacks are null."""
        if schema not in self._column_types:
            relation = self._connection.from_arrow(pa.Table.from_batches([], schema))
            self._column_types[schema] = dict(
                zip(schema.names, map(str, relation.types), strict=True)
            )
        types = self._column_types[schema].items()
        if not files:
            return f"SELECT {', '.join(f'NULL::{t} AS "{name}"' for name, t in types)} LIMIT 0"
        is_remote = "://" in self._output.root
        paths = [self._remote_files.add(f) if is_remote else glob.escape(f.uri) for f in files]
        # Unlike union_by_name, an explicit schema opens no file before the query runs.
        columns = (
            f"'{name}': {{name: '{name}', type: {quote_literal(t)}, default_value: NULL}}"
            for name, t in types
        )
        return f"""FROM read_parquet([{", ".join(map(quote_literal, paths))}],
            hive_partitioning = false, schema = MAP {{{", ".join(columns)}}})"""
