"""The interface that both SQL engines implement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import pyarrow as pa

from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.arrow import to_parquet
from mser_ocr.tables.catalog import Catalog, get_schema
from mser_ocr.tables.output import Output
from mser_ocr.tables.sources import LATER, OLDEST
from mser_ocr.tables.views import CACHED_VIEWS, Dialect

type Rows = pa.RecordBatch | pa.Table
# These hold nearly all the bytes of `images`, and Spark cannot prune what Python reads for it.
OPTIONAL_IMAGE_COLUMNS = frozenset({"lines", "codes", "text", "text_norm"})


class SqlSession(ABC):
    """Callbacks run on executors: they must be picklable and must not refer to the session."""

    dialect: Dialect
    # The number of tasks that run at once.
    parallelism = 1

    def __init__(self, output: Output) -> None:
        self.output = output
        self._catalog = Catalog({}, {})
        self._image_columns: Collection[str] = ()
        self._registered_names: set[str] = set()

    def register_catalog(self, catalog: Catalog, image_columns: Collection[str] = ()) -> None:
        """Replace the previous catalog. Each relation is created when a query first names it.

        `images` has only those of OPTIONAL_IMAGE_COLUMNS that are in `image_columns`. Uncached
        views over the previous catalog must be created again.
        """
        self._catalog, self._image_columns = catalog, image_columns
        self._registered_names.clear()

    def _resolve_names(self, query: str) -> str:
        """Create the catalog's relations that `query` depends on, and return `query`."""
        required = self._catalog.restrict_to(query)
        for table in required.files:
            if self._reserve_name(name := f"stored_{table}"):
                self.register_files(name, required.list_files(table), self._select_columns(table))
        for name in required.tables:
            if self._reserve_name(name):
                self.register_table(name, required.load_table(name))
        for name, view_query in required.views.items():
            if self._reserve_name(name):
                self._create_view(name, view_query, cache=name in CACHED_VIEWS)
        return query

    def _reserve_name(self, name: str) -> bool:
        is_new = name not in self._registered_names
        self._registered_names.add(name)
        return is_new

    def _select_columns(self, table: str) -> pa.Schema:
        is_subset = table.startswith((OLDEST, LATER))
        omitted = OPTIONAL_IMAGE_COLUMNS.difference(() if is_subset else self._image_columns)
        is_images = get_schema(table) is get_schema("images")
        return pa.schema(f for f in get_schema(table) if not (is_images and f.name in omitted))

    def create_view(self, name: str, query: str, *, cache: bool = False) -> None:
        """With `cache`, compute the rows now, once. `query` must not name the view itself."""
        self._create_view(name, self._resolve_names(query), cache=cache)
        self._registered_names.add(name)

    def fetch_rows(self, query: str) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.fetch_table(query).to_pylist()
        return rows

    def count_rows(self, relation: str) -> int:
        """`relation` is the text after FROM, such as `images WHERE status = 'ok'`."""
        return int(self.fetch_rows(f"SELECT count(*) AS n FROM {relation}")[0]["n"])

    def write_parts(
        self,
        query: str,
        key: str,
        part_uris: Sequence[str],
        schema: pa.Schema,
        transform: Callable[[pa.Table], pa.Table] | None = None,
    ) -> int:
        """Write each partition's Parquet file, unless it exists. Return the query's row count.

        The columns of `schema` are selected by name from the partition, after `transform`.
        """
        store_root, stores = self.output.root, self.output.stores

        def write_part(index: int, rows: pa.Table) -> int:
            store = stores.get_store(store_root)
            if store.stat(part_uris[index]) is None:
                stored = transform(rows) if transform else rows
                store.create(part_uris[index], to_parquet(stored.select(schema.names).cast(schema)))
            return len(rows)

        return sum(self.map_partitions(query, key, len(part_uris), write_part))

    @abstractmethod
    def quote_literal(self, text: str) -> str:
        """`text` as a string literal. The engines treat backslashes differently."""

    @abstractmethod
    def build_hash(self, key: str) -> str:
        """The SQL for a 32-bit hash of the string expression `key`, equal on both engines."""

    @abstractmethod
    def register_table(self, name: str, rows: pa.Table) -> None:
        """Register a small table that the driver holds."""

    @abstractmethod
    def register_files(self, name: str, files: Sequence[FileInfo], schema: pa.Schema) -> None:
        """Register the columns of `schema` from Parquet files in OUTPUT."""

    @abstractmethod
    def register_tasks[T](
        self, name: str, tasks: Sequence[T], read: Callable[[T], Iterable[Rows]], schema: pa.Schema
    ) -> None:
        """Register the rows that `read` yields for each task. They are computed now and cached."""

    @abstractmethod
    def map_batches(
        self, name: str, query: str, transform: Callable[[pa.RecordBatch], Rows], schema: pa.Schema
    ) -> None:
        """Register the transformed batches of `query`. They are computed now and cached."""

    @abstractmethod
    def register_spark_query(self, name: str, query: str) -> pa.Schema:
        """Register a Spark SQL query that a user wrote, and return its schema."""

    @abstractmethod
    def fetch_table(self, query: str) -> pa.Table:
        """Return a small result to the driver."""

    @abstractmethod
    def map_partitions[R](
        self, query: str, key: str, partition_count: int, work: Callable[[int, pa.Table], R]
    ) -> list[R]:
        """Return `work(index, rows)` for every hash partition of `query`, empty ones included.

        `key` is a string expression. A row is in the same partition on every attempt and on both
        engines, so `work` can write under a fixed name. Row order is undefined.
        """

    @abstractmethod
    def run_tasks[T, R](self, tasks: Sequence[T], work: Callable[[T], R]) -> list[R]:
        """Return the small result of `work(task)` for each task, in order."""

    @abstractmethod
    def run_shards(
        self, title: str, list_remaining: Callable[[], Sequence[int]], work: Callable[[int], None]
    ) -> None:
        """Call the idempotent `work` for each shard that `list_remaining` returns."""

    @abstractmethod
    def _create_view(self, name: str, query: str, *, cache: bool) -> None: ...
