"""The SQL session on Spark SQL. Executors read files through our stores, with `mapInArrow`."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import batched, groupby
from math import ceil
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import StorageLevel, TaskContext, cloudpickle
from pyspark.errors import AnalysisException
from pyspark.logger import PySparkLogger
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from mser_ocr.errors import InputError
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.pipeline.sql.session import Rows, SqlSession
from mser_ocr.pipeline.task_errors import TaskErrors, convert_spark_errors
from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.output import Output
from mser_ocr.tables.parquet_files import read_columns
from mser_ocr.tables.spark_views import create_frame
from mser_ocr.tables.views import SPARK

type Batches = Iterable[pa.RecordBatch]
_CAPTURE_PROPERTY = "mser_ocr.capture_errors"
_MAX_FILES_PER_TASK, _BYTES_PER_TASK = 250, 128_000_000
_BYTES_PER_LOCAL_SHUFFLE_PARTITION = 8_000_000
_TERMINATOR = re.compile(r";(\s|--.*+)*\Z")
_MAX_SMALL_ROWS = 200_000
_PROPERTIES = {
    "spark.sql.autoBroadcastJoinThreshold": "32m",
    "spark.sql.session.timeZone": "UTC",
    # Prefer hash joins where a partition fits: sorting URIs, which share a long prefix, is slow.
    "spark.sql.adaptive.maxShuffledHashJoinLocalMapThreshold": "32m",
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": "32m",
    # Spark formats the whole plan again after each stage.
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
    "spark.sql.parser.escapedStringLiterals": "false",
}


class SparkSqlSession(SqlSession):
    dialect = SPARK

    def __init__(self, output: Output, cluster: Cluster, data_bytes: int) -> None:
        super().__init__(output)
        self._cluster, self._spark = cluster, cluster.spark.newSession()
        self._errors = TaskErrors(cluster.context)
        self._cached: list[DataFrame] = []
        self.parallelism = cluster.count_task_slots()
        for name, value in _PROPERTIES.items():
            if self._spark.conf.get(name) != value:  # setting a deprecated one logs warnings
                self._spark.conf.set(name, value)
        name = "spark.sql.shuffle.partitions"
        if cluster.is_local and not cluster.context.getConf().contains(name):
            partition_count = data_bytes // _BYTES_PER_LOCAL_SHUFFLE_PARTITION
            self._spark.conf.set(name, max(self.parallelism, min(200, partition_count)))

    def close(self) -> None:
        """Dynamic allocation releases an executor only when it has no cached rows."""
        for frame in reversed(self._cached):
            frame.unpersist(blocking=True)  # or stopping the context logs a stack trace

    def quote_literal(self, text: str) -> str:
        # An unescaped `$` could start a ${variable} substitution.
        return "'" + text.translate({92: r"\\", 39: r"\'", 36: r"\u0024"}) + "'"

    def build_hash(self, key: str) -> str:
        return f"CAST(conv(substr(md5(coalesce({key}, '')), 1, 8), 16, 10) AS BIGINT)"

    def register_table(self, name: str, rows: pa.Table) -> None:
        create_frame(self._spark, rows).createOrReplaceTempView(name)

    def register_tasks[T](
        self, name: str, tasks: Sequence[T], read: Callable[[T], Iterable[Rows]], schema: pa.Schema
    ) -> None:
        self._cache_frame(self._read_tasks(tasks, read, schema)).createOrReplaceTempView(name)

    def register_files(self, name: str, files: Sequence[FileInfo], schema: pa.Schema) -> None:
        if not files:
            return self.register_table(name, schema.empty_table())
        task_count = max(self.parallelism, sum(file.size or 0 for file in files) // _BYTES_PER_TASK)
        group_size = min(_MAX_FILES_PER_TASK, ceil(len(files) / task_count))
        read = partial(read_columns, self.output.stores, schema)
        groups = list(batched(files, group_size, strict=False))
        self._read_tasks(groups, read, schema).createOrReplaceTempView(name)

    def _read_tasks[T](
        self, tasks: Sequence[T], read: Callable[[T], Iterable[Rows]], schema: pa.Schema
    ) -> DataFrame:
        def read_indexed_tasks(batches: Batches) -> Iterator[Rows]:
            for batch in batches:
                for index in batch["id"].to_pylist():
                    yield from read(tasks[index])

        indexes = self._spark.range(0, len(tasks), numPartitions=max(1, len(tasks)))
        # A leaf has no size. Spark would take that of a range for the table's, and broadcast it.
        return self._map_in_arrow(self._to_leaf(indexes), read_indexed_tasks, schema)

    def map_batches(
        self, name: str, query: str, transform: Callable[[pa.RecordBatch], Rows], schema: pa.Schema
    ) -> None:
        frame = self._map_in_arrow(self._plan_query(query), partial(map, transform), schema)
        self._cache_frame(frame).createOrReplaceTempView(name)

    def _map_in_arrow(
        self, frame: DataFrame, transform: Callable[[Batches], Iterable[Rows]], schema: pa.Schema
    ) -> DataFrame:
        errors = self._errors

        def run_task(batches: Batches) -> Iterator[pa.RecordBatch]:
            task = TaskContext.get()
            captures = task is not None and task.getLocalProperty(_CAPTURE_PROPERTY)
            with errors.capture() if captures else nullcontext():
                for rows in transform(batches):
                    yield from pa.table(rows).select(schema.names).cast(schema).to_batches()

        return frame.mapInArrow(run_task, from_arrow_schema(schema))

    @contextmanager
    def _capture_errors(self) -> Iterator[None]:
        """Only for jobs that write nothing: a task that captures its error yields too few rows."""
        self._cluster.context.setLocalProperty(_CAPTURE_PROPERTY, "true")
        try:
            with convert_spark_errors():
                yield
        finally:
            self._cluster.context.setLocalProperty(_CAPTURE_PROPERTY, "")
        self._errors.raise_first()

    def _cache_frame(self, frame: DataFrame) -> DataFrame:
        self._cached.append(frame.persist(StorageLevel.DISK_ONLY))
        with self._capture_errors():
            row_count = frame.count()
        leaf = self._to_leaf(frame.select("*"))
        # The limit tells the optimizer the size, so it broadcasts the rows or removes the join.
        return leaf.coalesce(1).limit(row_count) if row_count <= _MAX_SMALL_ROWS else leaf

    def _to_leaf(self, frame: DataFrame) -> DataFrame:
        """Hide the plan of `frame`: along a chain of cached views, plans grow exponentially.

        Unlike a local checkpoint, this keeps the lineage that recomputes a lost executor's rows.
        """
        rows, schema = frame._jdf.queryExecution().toRdd(), frame._jdf.schema()
        leaf = self._spark._jsparkSession.internalCreateDataFrame(rows, schema, False)
        return DataFrame(leaf, self._spark)

    def _plan_query(self, query: str) -> DataFrame:
        return self._spark.sql(self._resolve_names(query))

    def _create_view(self, name: str, query: str, *, cache: bool) -> None:
        frame = self._spark.sql(query)
        (self._cache_frame(frame) if cache else frame).createOrReplaceTempView(name)

    def register_spark_query(self, name: str, query: str) -> pa.Schema:
        # PySpark would log an invalid query, with a stack trace, before the job reports it.
        PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True
        try:
            # As a subquery, a statement such as DROP TABLE is a syntax error and is not executed.
            frame = self._spark.sql(f"SELECT * FROM (\n{_TERMINATOR.sub('', query)}\n)")
        except AnalysisException as error:
            reason = str(error).partition("\n\nJVM stacktrace")[0].strip()
            raise InputError(f"the input query is invalid: {reason}") from error
        frame.createOrReplaceTempView(name)
        return to_arrow_schema(frame.schema, timezone="UTC")

    def fetch_table(self, query: str) -> pa.Table:
        frame = self._plan_query(query)
        with self._capture_errors():
            return frame.toArrow()

    def map_partitions[R](
        self, query: str, key: str, partition_count: int, work: Callable[[int, pa.Table], R]
    ) -> list[R]:
        if not partition_count:
            return []
        frame = self._plan_query(
            f"SELECT *, {self.build_hash(key)} % {partition_count} AS _partition FROM ({query})"
        )
        errors = self._errors

        def run_task(batches: Batches) -> Iterator[Rows]:
            with errors.capture():
                for index, rows in _group_by_partition(batches):
                    yield pa.table(
                        {"index": [index], "result": [cloudpickle.dumps(work(index, rows))]}
                    )

        # Adaptive execution does not merge the partitions of a shuffle with an explicit count.
        task_count = min(partition_count, 8 * self.parallelism)
        ordered = frame.repartition(task_count, "_partition").sortWithinPartitions("_partition")
        schema = pa.schema({"index": pa.int64(), "result": pa.binary()})
        with convert_spark_errors():
            collected = self._map_in_arrow(ordered, run_task, schema).collect()
        errors.raise_first()
        results = {index: cloudpickle.loads(result) for index, result in collected}
        empty = to_arrow_schema(frame.drop("_partition").schema, timezone="UTC").empty_table()
        return [results[i] if i in results else work(i, empty) for i in range(partition_count)]

    def run_tasks[T, R](self, tasks: Sequence[T], work: Callable[[T], R]) -> list[R]:
        return self._cluster.run_tasks(tasks, work)

    def run_shards(
        self, title: str, list_remaining: Callable[[], Sequence[int]], work: Callable[[int], None]
    ) -> None:
        self._cluster.run_shards(title, list_remaining, work)


def _group_by_partition(batches: Batches) -> Iterator[tuple[int, pa.Table]]:
    """`batches` are sorted by `_partition`."""
    pieces = (
        (index, batch.filter(pc.field("_partition") == index).drop_columns("_partition"))
        for batch in batches
        for index in pc.unique(batch["_partition"]).to_pylist()
    )
    for index, group in groupby(pieces, itemgetter(0)):
        yield index, pa.Table.from_batches([batch for _, batch in group])
