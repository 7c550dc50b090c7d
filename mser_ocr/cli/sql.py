"""`mser-ocr sql`."""

from typing import Annotated, Literal

from typer import Argument, Option

from mser_ocr.cli.options import Config, OutputArgument, open_output


def sql(
    output: OutputArgument,
    query: Annotated[str, Argument(metavar="QUERY", help="DuckDB SQL.")],
    style: Annotated[Literal["table", "csv", "jsonl"], Option("--format")] = "table",
    config: Config = None,
) -> None:
    """Query the views: images, lines, chars, listings, hits, tracked_hits, history and runs."""
    from mser_ocr.settings import load_settings
    from mser_ocr.tables.query import print_query

    print_query(open_output(output, load_settings(config)), query, style)
