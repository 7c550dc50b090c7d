"""`mser-ocr train-claims`: adapt the claim model to labelled lines and reviewers' verdicts."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mser_ocr.cli.options import Config, open_output
from mser_ocr.errors import InputError

if TYPE_CHECKING:
    from mser_ocr.tables.output import Output

log = logging.getLogger(__name__)

_VERDICTS_QUERY = """
    SELECT DISTINCT verdict, category, text, context FROM tracked_hits
    WHERE verdict IN ('confirmed', 'dismissed') AND text IS NOT NULL ORDER BY ALL"""


def train_claims(
    model_file: Annotated[
        Path, Argument(metavar="MODEL_FILE", dir_okay=False, help="For [rules] claim_model.")
    ],
    labelled: Annotated[
        list[Path] | None,
        Option("--labelled", help="A TSV or CSV of label, category and text. Can be repeated."),
    ] = None,
    verdicts: Annotated[
        str | None,
        Option("--verdicts", metavar="OUTPUT", help="Learn from this output's verdicts."),
    ] = None,
    scratch: Annotated[
        bool, Option("--scratch", help="Start from no weights, not from the packaged model.")
    ] = False,
    config: Config = None,
) -> None:
    """Retrain the claim model from labelled lines and reviewers' verdicts."""
    from mser_ocr.compliance.claim_model.examples import read_examples, to_verdict_examples
    from mser_ocr.compliance.claim_model.model import ClaimModel, read_model_file, write_model_file
    from mser_ocr.compliance.claim_model.trainer import count_errors, train_model
    from mser_ocr.settings import load_settings

    if not (labelled or verdicts):
        raise InputError("nothing to learn from: give --labelled FILE or --verdicts OUTPUT")
    packaged = ClaimModel.from_bytes(read_model_file(None))
    examples = [example for path in labelled or () for example in read_examples(path)]
    if verdicts:
        rows = _query_verdicts(open_output(verdicts, load_settings(config)))
        examples += to_verdict_examples(rows, packaged.categories)
    if unknown := {example.category for example in examples} - {"", *packaged.categories}:
        row_count = len(examples)
        examples = [example for example in examples if example.category not in unknown]
        log.warning(
            "skipped %d lines, because the model has no category %s; it has %s",
            row_count - len(examples),
            " or ".join(sorted(unknown)),
            ", ".join(packaged.categories),
        )
    if not examples:
        raise InputError("nothing to learn from: no line or verdict is in a category of the model")
    model = train_model(examples, None if scratch else packaged)
    write_model_file(model_file, model)
    before, after = count_errors(packaged, examples), count_errors(model, examples)
    log.info(
        "Of %d training lines, %d were misclassified and %d are.", len(examples), before, after
    )
    log.info('To use the model, set [rules] claim_model = "%s"', model_file.resolve())


def _query_verdicts(output: Output) -> list[tuple[str, str, str, str]]:
    from mser_ocr.tables.audit_catalog import build_query_catalog
    from mser_ocr.tables.duckdb_views import connect_duckdb

    with connect_duckdb(output, build_query_catalog(output, _VERDICTS_QUERY)) as connection:
        return connection.sql(_VERDICTS_QUERY).fetchall()
