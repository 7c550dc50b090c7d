"""`mser-ocr compact` and `mser-ocr prune`."""

from typing import Annotated

from typer import Option

from mser_ocr.cli.audit import JsonFlag
from mser_ocr.cli.options import Config, OutputArgument, open_output


def compact(output: OutputArgument, config: Config = None) -> None:
    """Rewrite the current images and listings as plain Parquet, and print their directory."""
    from mser_ocr.pipeline.publish.compaction import compact_output
    from mser_ocr.settings import load_settings

    settings = load_settings(config)
    tables = open_output(output, settings)
    print(tables.get_uri(compact_output(tables, settings).directory))


def prune(
    output: OutputArgument,
    keep_days: Annotated[
        int, Option(min=0, max=36_500, help="Keep the runs and partitions of this many days.")
    ] = 30,
    dry_run: Annotated[bool, Option("--dry-run", help="Count the files; delete none.")] = False,
    as_json: JsonFlag = False,
    config: Config = None,
) -> None:
    """Retention: delete old partitions, compacted runs and crops that nothing needs."""
    from mser_ocr.pipeline.publish.retention import format_retention_summary, prune_output
    from mser_ocr.pipeline.spark import Cluster
    from mser_ocr.pipeline.sql.engines import open_session
    from mser_ocr.settings import load_settings

    settings = load_settings(config)
    tables = open_output(output, settings)
    with Cluster() as cluster, open_session(tables, settings, cluster) as session:
        summary = prune_output(session, keep_days, is_dry_run=dry_run)
    print(summary.model_dump_json() if as_json else format_retention_summary(summary))
