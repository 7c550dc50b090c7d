"""The views in a user's Spark session."""

import re

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import lit
from pyspark.sql.pandas.types import from_arrow_schema

from mser_ocr.storage.stores import Stores
from mser_ocr.tables.audit_catalog import build_full_catalog
from mser_ocr.tables.catalog import get_schema
from mser_ocr.tables.output import Output
from mser_ocr.tables.views import SPARK


def register_views(spark: SparkSession, output: str, stores: Stores | None = None) -> None:
    """Create the views of `mser-ocr sql` as temporary views. S3 needs Spark's hadoop-aws."""
    catalog = build_full_catalog(Output.open(output, stores), SPARK)
    for name in catalog.files:
        if paths := [_to_hadoop_path(file.uri) for file in catalog.list_files(name)]:
            frame = spark.read.schema(from_arrow_schema(get_schema(name))).parquet(*paths)
        else:
            frame = create_frame(spark, get_schema(name).empty_table())
        frame.createOrReplaceTempView(f"stored_{name}")
    for name in catalog.tables:
        create_frame(spark, catalog.load_table(name)).createOrReplaceTempView(name)
    for name, query in catalog.views.items():
        spark.sql(query).createOrReplaceTempView(name)


def create_frame(spark: SparkSession, rows: pa.Table) -> DataFrame:
    if len(rows):
        return spark.createDataFrame(rows)
    # The optimizer removes joins with a relation that has a limit of 0.
    columns = (lit(None).cast(c.dataType).alias(c.name) for c in from_arrow_schema(rows.schema))
    return spark.range(0).select(*columns).limit(0)


def _to_hadoop_path(uri: str) -> str:
    escaped = re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)
    scheme, separator, path = escaped.partition("://")
    return f"{'s3a' if scheme == 's3' else scheme}://{path}" if separator else f"file://{escaped}"
