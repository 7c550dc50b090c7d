"""Selecting the SQL engine for a job."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mser_ocr.pipeline.spark import Cluster
from mser_ocr.pipeline.sql.duckdb_session import DuckDbSession
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.pipeline.sql.spark_session import SparkSqlSession
from mser_ocr.settings import Settings
from mser_ocr.tables.catalog import Catalog
from mser_ocr.tables.duckdb_views import connect_duckdb
from mser_ocr.tables.output import Output
from mser_ocr.tables.sources import count_table_bytes

# Below this, DuckDB finishes in less time than Spark SQL needs to warm up.
MAX_DUCKDB_BYTES = 64_000_000
# Most of `images` is character boxes, which no job's SQL reads.
_QUERIED_IMAGE_SHARE = 1 / 8


@contextmanager
def open_session(
    output: Output,
    settings: Settings,
    cluster: Cluster,
    *,
    input_bytes: int = 0,
    needs_spark: bool = False,
) -> Iterator[SqlSession]:
    """Spark SQL, unless the master is local and the stored tables and the input are small."""
    image_bytes = count_table_bytes(output, "images")
    other_bytes = count_table_bytes(output, "listings") + input_bytes
    queried_bytes = image_bytes * _QUERIED_IMAGE_SHARE + other_bytes
    is_small = cluster.is_local and queried_bytes < MAX_DUCKDB_BYTES and not needs_spark
    engine = settings.spark.sql_engine
    if engine == "duckdb" or (engine == "auto" and is_small):
        with (
            TemporaryDirectory(prefix="mser-ocr-") as scratch_directory,
            connect_duckdb(output, Catalog({}, {})) as connection,
        ):
            yield DuckDbSession(output, connection, Path(scratch_directory))
    else:
        with closing(SparkSqlSession(output, cluster, image_bytes + other_bytes)) as session:
            yield session
