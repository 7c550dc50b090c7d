"""`mser-ocr review`, and opening an output for the commands that share its data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from mser_ocr.cli.options import Config, OutputArgument, open_output
from mser_ocr.errors import UserError

if TYPE_CHECKING:
    from mser_ocr.review.service import ReviewService


def review(
    output: OutputArgument,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str,
        Option(
            help="The address to listen on. Any but loopback requires a token: "
            "MSER_OCR_REVIEW_TOKEN, or a random one that is printed."
        ),
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Another name that browsers use for it. Can be repeated."),
    ] = None,
    reviewer_header: Annotated[
        str | None,
        Option(metavar="HEADER", help="Take the reviewer's name from this header of a proxy."),
    ] = None,
    config: Config = None,
) -> None:
    """Serve the page on which reviewers confirm or dismiss the audit's hits."""
    from mser_ocr.review.server import run_server
    from mser_ocr.settings import load_settings

    settings = load_settings(config)
    run_server(
        open_output(output, settings), settings, host, port, allow_host or (), reviewer_header
    )


def open_audited_service(location: str, config: Path | None) -> ReviewService:
    from mser_ocr.review.service import ReviewService
    from mser_ocr.settings import load_settings

    settings = load_settings(config)
    service = ReviewService(open_output(location, settings), settings)
    if not service.snapshot.audited_at:
        raise UserError(f"{service.output.root} has no audit yet: run `mser-ocr audit` first")
    return service


def write_result_file(path: Path, data: bytes) -> None:
    try:
        path.write_bytes(data)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
