"""Training examples for the claim model, from labelled files and from verdicts."""

import csv
import io
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from mser_ocr.compliance.claim_model.features import CLAUSE_BREAK, MODEL_INPUT
from mser_ocr.errors import InputError, read_utf8

_LABELS = ("clear", "borderline", "clean")
_PACKAGED_EXAMPLES = Path(__file__).with_name("examples.tsv")


class Example(NamedTuple):
    label: str
    category: str
    text: str


def read_packaged_examples() -> list[Example]:
    return read_examples(_PACKAGED_EXAMPLES)


def read_examples(path: Path) -> list[Example]:
    """Read a TSV or CSV file with the columns `label`, `text` and, optionally, `category`."""
    content = read_utf8(path).lstrip("\n")
    header = content.partition("\n")[0]
    delimiter = max("\t,;", key=header.count)
    # A TSV file is often written with no quoting, so a quote in it is text.
    quote = None if delimiter == "\t" and '"' not in header else '"'
    reader = csv.reader(io.StringIO(content), delimiter=delimiter, quotechar=quote, strict=True)
    try:
        columns = [name.strip().lower() for name in next(reader, [])]
        if "label" not in columns or "text" not in columns:
            raise InputError(f"{path}: the first row must name the columns label and text")
        examples = [
            _parse_row(columns, row, f"{path}, row {reader.line_num}")
            for row in reader
            if any(map(str.strip, row))
        ]
    except csv.Error as error:
        raise InputError(f"{path}, row {reader.line_num}: {error}") from error
    if not examples:
        raise InputError(f"{path}: holds no labelled lines")
    return examples


def _parse_row(columns: list[str], row: list[str], location: str) -> Example:
    if any(map(str.strip, row[len(columns) :])):
        raise InputError(f"{location}: {len(row)} cells, but the header has {len(columns)}")
    cells = dict(zip(columns, map(str.strip, row), strict=False))
    label, text = cells.get("label", "").lower(), cells.get("text", "")
    if label not in _LABELS:
        raise InputError(f"{location}: label is {label!r}; expected one of {', '.join(_LABELS)}")
    if not text:
        raise InputError(f"{location}: text is empty")
    return Example(label, "" if label == "clean" else cells.get("category", "").lower(), text)


def to_verdict_examples(
    rows: Iterable[tuple[str, str, str, str]], categories: Collection[str]
) -> list[Example]:
    """One example for each clause around a hit, from rows of (verdict, category, text, context).

    A clause with any confirmed hit is a claim, even if another hit in it was dismissed.
    """
    examples: dict[str, Example] = {}
    for verdict, category, text, context in rows:
        if category in categories and (start := context.find(text)) >= 0:
            breaks = context.translate(MODEL_INPUT) + CLAUSE_BREAK
            end = breaks.index(CLAUSE_BREAK, start + len(text))
            clause = context[breaks.rfind(CLAUSE_BREAK, 0, start) + 1 : end].replace("\n", "")
            if verdict == "confirmed":
                examples[clause] = Example("clear", category, clause)
            else:
                examples.setdefault(clause, Example("clean", "", clause))
    return list(examples.values())
