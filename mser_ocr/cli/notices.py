"""`mser-ocr notices`."""

import getpass
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from mser_ocr.cli.options import Config, OutputArgument
from mser_ocr.cli.review import open_audited_service, write_result_file
from mser_ocr.errors import UserError
from mser_ocr.review.choices import DEFAULT_DEADLINE_DAYS, MAX_DEADLINE_DAYS


def notices(
    output: OutputArgument,
    directory: Annotated[Path, Argument(help="Receives SELLER_ID.html for each seller.")],
    days: Annotated[
        int, Option(min=1, max=MAX_DEADLINE_DAYS, help="Days until a new notice's deadline.")
    ] = DEFAULT_DEADLINE_DAYS,
    seller: Annotated[str | None, Option(help="Only this seller_id.")] = None,
    issued_by: Annotated[str, Option(help="Recorded with it. Default: your login name.")] = "",
    config: Config = None,
) -> None:
    """Write and record a notice for each seller whose confirmed hits are still on show."""
    from mser_ocr.review.notices import count_sellerless_hits, generate_notices

    service = open_audited_service(output, config)
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot create {directory}: {error.strerror}") from error
    with suppress(OSError):  # a container's user may have no name
        issued_by = issued_by or getpass.getuser()
    written = set()
    for notice in generate_notices(service, issued_by, days, seller):
        write_result_file(path := directory / notice.file_name, notice.html)
        written.add(path)
        echo(path)

    echo(f"Notices written: {len(written):,}", err=True)
    if seller is None and (count := count_sellerless_hits(service.snapshot.database)):
        echo(f"Confirmed hits with no seller_id, and so in no notice: {count:,}", err=True)
    if seller is None and (count := len(set(directory.glob("*.html")) - written)):
        echo(f"Other .html files in {directory}, which may be outdated: {count:,}", err=True)
