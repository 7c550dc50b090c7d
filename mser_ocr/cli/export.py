"""`mser-ocr export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from mser_ocr.cli.options import Config, OutputArgument
from mser_ocr.cli.review import open_audited_service, write_result_file
from mser_ocr.errors import UserError
from mser_ocr.review.choices import (
    DEFAULT_EXPORT_LISTINGS,
    Language,
    LevelFilter,
    StateFilter,
    VerdictFilter,
)


def export(
    output: OutputArgument,
    file: Annotated[Path, Argument(help="The .xlsx file to write.")],
    level: LevelFilter = "flagged",
    state: StateFilter = "present",
    verdict: Annotated[
        VerdictFilter | None,
        Option(help="Default: undecided for the states present, new and open; else any."),
    ] = None,
    category: Annotated[str, Option(help="Only this category of rules.")] = "",
    seller: Annotated[str, Option(help="Only this seller_id.")] = "",
    search: Annotated[str, Option(help="Only hits with this text, title or id.")] = "",
    listings: Annotated[
        int, Option(min=1, max=1_000_000, help="How many of the worst listings.")
    ] = DEFAULT_EXPORT_LISTINGS,
    language: Language = "zh",
    config: Config = None,
) -> None:
    """Write the review queue to an Excel workbook, with a thumbnail of each hit."""
    from mser_ocr.review.export import export_queue
    from mser_ocr.review.filters import Filters
    from mser_ocr.review.translations import Translations

    if file.suffix.lower() != ".xlsx":
        raise UserError(f"{file} must end in .xlsx, or Excel will not open it")
    filters = Filters(
        level=level, state=state, verdict=verdict, category=category, seller=seller, search=search
    )
    service = open_audited_service(output, config)
    workbook = export_queue(service, filters, Translations(language), listings)
    write_result_file(file, workbook.data)
    for warning in workbook.warnings:
        echo(warning, err=True)
    echo(file)
