"""`mser-ocr publish` and `mser-ocr ddl`."""

from datetime import datetime
from typing import Annotated, Literal

from typer import Option

from mser_ocr.cli.audit import JsonFlag
from mser_ocr.cli.options import Config, OutputArgument, open_output

PartitionDate = Annotated[
    datetime | None,
    Option("--date", formats=["%Y-%m-%d"], help="The partition's dt. Default: today in China."),
]


def publish(
    output: OutputArgument,
    day: PartitionDate = None,
    as_json: JsonFlag = False,
    config: Config = None,
) -> None:
    """Publish the latest audit as warehouse tables, and compact if it is due."""
    from mser_ocr.pipeline.publish.job import format_publish_summary, run_publish
    from mser_ocr.pipeline.spark import Cluster
    from mser_ocr.settings import load_settings

    with Cluster() as cluster:
        settings = load_settings(config)
        tables = open_output(output, settings)
        summary = run_publish(tables, settings, cluster, day.date() if day else None)
    print(summary.model_dump_json() if as_json else format_publish_summary(summary))


def ddl(
    output: OutputArgument,
    engine: Annotated[
        Literal["hive", "trino"], Option(help="hive is also for Spark SQL.")
    ] = "hive",
    database: Annotated[str, Option(help="The database or schema of the tables.")] = "mser_ocr",
    config: Config = None,
) -> None:
    """Print the DDL that registers the warehouse tables in Hive, Spark SQL or Trino."""
    from mser_ocr.pipeline.publish.warehouse_tables import build_ddl
    from mser_ocr.settings import load_settings

    statements = build_ddl(open_output(output, load_settings(config)), engine, database)
    print("\n\n".join(f"{statement};" for statement in statements))
