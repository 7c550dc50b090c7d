"""`mser-ocr report`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from mser_ocr.cli.options import Config, OutputArgument
from mser_ocr.cli.review import open_audited_service, write_result_file
from mser_ocr.errors import UserError
from mser_ocr.review.choices import Language


def report(
    output: OutputArgument,
    file: Annotated[Path, Argument(help="The .html file to write.")],
    last_day: Annotated[
        datetime | None, Option(formats=["%Y-%m-%d"], help="The week's last day. Default: today.")
    ] = None,
    language: Language = "zh",
    config: Config = None,
) -> None:
    """Chart a week of reading, hits, verdicts and fixes in one self-contained HTML file."""
    from mser_ocr.review.report import render_report_file
    from mser_ocr.review.translations import Translations

    if file.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{file} must end in .html, or a browser will not open it")
    snapshot, labels = open_audited_service(output, config).snapshot, Translations(language)
    day = last_day.date() if last_day else labels.get_today()
    write_result_file(file, render_report_file(snapshot, labels, day).encode())
    echo(file)
