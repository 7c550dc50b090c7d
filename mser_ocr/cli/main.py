"""The command line. Each command imports what it needs when it runs, so that --help is instant."""

import atexit
import gc
import logging
import sys
from collections.abc import Sequence

import typer

from mser_ocr.cli.audit import audit
from mser_ocr.cli.check import check
from mser_ocr.cli.compact import compact, prune
from mser_ocr.cli.evaluate import evaluate
from mser_ocr.cli.export import export
from mser_ocr.cli.extract import extract
from mser_ocr.cli.nightly import nightly
from mser_ocr.cli.notices import notices
from mser_ocr.cli.publish import ddl, publish
from mser_ocr.cli.read import read
from mser_ocr.cli.repair import repair
from mser_ocr.cli.report import report
from mser_ocr.cli.review import review
from mser_ocr.cli.sql import sql
from mser_ocr.cli.train import train
from mser_ocr.cli.train_claims import train_claims
from mser_ocr.errors import UserError

app = typer.Typer(
    help="Read the text in listing images, query it and audit it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    nightly,
    extract,
    audit,
    publish,
    ddl,
    sql,
    review,
    export,
    notices,
    report,
    read,
    check,
    compact,
    prune,
    repair,
    evaluate,
    train,
    train_claims,
):
    # A query can start with a `--` comment.
    app.command(context_settings={"ignore_unknown_options": command is sql})(command)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Cycle collection over the libraries' objects, on import and at exit, is a quarter of `read`.
    gc.set_threshold(20_000)
    if "train" not in arguments[:1]:  # Triton, which training imports, reports frozen objects
        atexit.register(gc.freeze)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    log = logging.getLogger("mser_ocr")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="mser-ocr")
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        # The other commands document status 1 for every error.
        sys.exit(error.exit_code if arguments[0] == "nightly" else 1)
