"""The SQL session on DuckDB, in the driver's process."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from mser_ocr.errors import InputError
from mser_ocr.pipeline.sql.session import Rows, SqlSession
from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.duckdb_views import Connection, ParquetScanner, quote_literal
from mser_ocr.tables.output import Output
from mser_ocr.tables.views import DUCKDB

_BATCH_ROWS = 10_000


class DuckDbSession(SqlSession):
    dialect = DUCKDB

    def __init__(self, output: Output, connection: Connection, scratch_directory: Path) -> None:
        super().__init__(output)
        self._connection, self._scratch_directory = connection, scratch_directory
        self._scanner = ParquetScanner(connection, output)
        self._identifiers = count()
        # Larger intermediate results spill to disk.
        connection.execute(
            "SET memory_limit = '320MB'; SET threads = 1; SET preserve_insertion_order = false"
        )

    def quote_literal(self, text: str) -> str:
        return quote_literal(text)

    def build_hash(self, key: str) -> str:
        return f"('0x' || substr(md5(coalesce({key}, '')), 1, 8))::BIGINT"

    def register_table(self, name: str, rows: pa.Table) -> None:
        table = f"_table_{next(self._identifiers)}"
        self._connection.from_arrow(rows).create(table)
        self._create_view(name, f"FROM {table}", cache=False)

    def register_tasks[T](
        self, name: str, tasks: Sequence[T], read: Callable[[T], Iterable[Rows]], schema: pa.Schema
    ) -> None:
        self._store_rows(name, (rows for task in tasks for rows in read(task)), schema)

    def map_batches(
        self, name: str, query: str, transform: Callable[[pa.RecordBatch], Rows], schema: pa.Schema
    ) -> None:
        batches = self._connection.sql(self._resolve_names(query)).to_arrow_reader(_BATCH_ROWS)
        self._store_rows(name, map(transform, batches), schema)

    def _store_rows(self, name: str, batches: Iterable[Rows], schema: pa.Schema) -> None:
        path = self._scratch_directory / f"{next(self._identifiers)}.parquet"
        with pq.ParquetWriter(path, schema) as writer:
            for rows in batches:
                writer.write(rows.select(schema.names).cast(schema))
        self._create_view(name, f"FROM read_parquet({quote_literal(str(path))})", cache=False)

    def register_spark_query(self, name: str, query: str) -> pa.Schema:
        raise InputError('a .sql input needs Spark SQL, but spark.sql_engine is "duckdb"')

    def fetch_table(self, query: str) -> pa.Table:
        return self._connection.sql(self._resolve_names(query)).to_arrow_table()

    def map_partitions[R](
        self, query: str, key: str, partition_count: int, work: Callable[[int, pa.Table], R]
    ) -> list[R]:
        if partition_count <= 1:
            return [work(index, self.fetch_table(query)) for index in range(partition_count)]
        self._connection.execute(
            f"""CREATE OR REPLACE TABLE _partitioned AS
            SELECT *, {self.build_hash(key)} % {partition_count} AS _partition
            FROM ({self._resolve_names(query)}) ORDER BY _partition"""
        )
        select = "SELECT * EXCLUDE (_partition) FROM _partitioned WHERE _partition = {}".format
        return [work(index, self.fetch_table(select(index))) for index in range(partition_count)]

    def run_tasks[T, R](self, tasks: Sequence[T], work: Callable[[T], R]) -> list[R]:
        return list(map(work, tasks))

    def run_shards(
        self, title: str, list_remaining: Callable[[], Sequence[int]], work: Callable[[int], None]
    ) -> None:
        self.run_tasks(list_remaining(), work)

    def _create_view(self, name: str, query: str, *, cache: bool) -> None:
        if cache:
            table = f"_table_{next(self._identifiers)}"
            self._connection.execute(f"CREATE TABLE {table} AS {query}")
            query = f"FROM {table}"
        self._connection.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")

    def register_files(self, name: str, files: Sequence[FileInfo], schema: pa.Schema) -> None:
        self._create_view(name, self._scanner.build_query(files, schema), cache=False)
