"""Reads CSV, TSV, Hive's text format and plain lists of paths.

Arrow's CSV reader is not used because it accepts a stray quote, and then silently merges every
row up to the next quote into one cell.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TextIO
from urllib.parse import unquote_plus

from mser_ocr.catalogue.columns import ColumnMapping, map_columns, score_header_row
from mser_ocr.catalogue.grid import (
    HEADER_SEARCH_ROWS,
    NumberedRow,
    find_header,
    iter_row_batches,
    select_data_rows,
    to_cell_batch,
)
from mser_ocr.catalogue.listing_rows import CellBatch
from mser_ocr.catalogue.rows import Notes
from mser_ocr.catalogue.splits import ManifestSplit
from mser_ocr.catalogue.truncation import check_last_row
from mser_ocr.catalogue.values import to_string_array

MAX_CELL_CHARACTERS = 16_000_000
_HIVE_SEPARATOR = "\x01"
_SEPARATORS = (",", ";", "\t", "|", _HIVE_SEPARATOR)
_LITERAL_QUOTE_CELL = re.compile(r'(?<![^\t])"[^"\t]+"[^"\t\r\n][^\t\r\n]*')


class _LineReader:
    """Remembers the last line, whose missing line break may mean that the file is truncated."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = lines
        self.last_line = ""

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            self.last_line = line
            yield line


def read_delimited(
    text: TextIO, split: ManifestSplit, notes: Notes, *, may_be_list: bool
) -> Iterator[CellBatch]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    head = list(islice(text, HEADER_SEARCH_ROWS))
    if not "".join(head).strip():
        return
    lines = _LineReader(chain(head, text))
    separator = _select_separator(head, split)
    head_rows = _parse_head(head, separator)
    is_list = may_be_list and _is_path_list(head_rows, separator, split)
    if split.inventory_schema:
        mapping = map_columns(split.inventory_schema.split(","), ())
        rows = _iter_rows(lines, ",", 0)
    elif is_list:
        mapping = map_columns(["uri"], ())
        rows = ((number, [line.strip()]) for number, line in enumerate(lines, 1))
    else:
        mapping, start = find_header(head_rows, split.overrides)
        rows = _iter_rows(lines, separator, start)
    last_batches: deque[list[NumberedRow]] = deque(maxlen=2)
    for index, batch in enumerate(iter_row_batches(rows)):
        last_batches.append(batch)
        is_in_stripe = index % split.stripe_count == split.stripe_index
        if is_in_stripe and (data_rows := select_data_rows(batch, mapping, notes)):
            yield _make_batch(data_rows, mapping, split)._replace(is_verbatim=is_list)
    if last_batches and not split.stripe_index and not lines.last_line.endswith(("\n", "\r")):
        check_last_row(list(chain(*last_batches)), mapping)
        notes.add_warning(
            "Manifests with no final line break, which may be cut off", split.file.uri
        )


def _is_path_list(head_rows: list[list[str]], separator: str, split: ManifestSplit) -> bool:
    """A file can be named `img1` or `a.html`, so one recognised cell is rarely a header."""
    is_table = separator in ("\t", _HIVE_SEPARATOR) or bool(split.overrides)
    return not is_table and not any(
        score_header_row(cells, ())[0] >= min(2, len(cells))
        for cells in head_rows
        if len(cells) > 1
        or re.fullmatch(r"(?i)ur[il]s?|images?|path|图片|主图", "".join(cells).strip())
    )


def _make_batch(rows: list[NumberedRow], mapping: ColumnMapping, split: ManifestSplit) -> CellBatch:
    batch = to_cell_batch(rows, mapping)
    if not split.inventory_schema:
        return batch
    [key_index] = mapping.indices["key"]
    keys = to_string_array([unquote_plus(cells[key_index]) for _, cells in rows])
    return batch._replace(columns={**batch.columns, key_index: keys})


def _select_separator(head: list[str], split: ManifestSplit) -> str:
    def score_separator(separator: str) -> tuple[int, int]:
        rows = _parse_head(head, separator)
        known_count = max(score_header_row(cells, split.overrides)[0] for cells in rows)
        # With no header, prefer a separator that every row has equally often.
        widths = {len(cells) for cells in rows if cells}
        return known_count, len(widths) == 1 and min(widths) > 1

    if _HIVE_SEPARATOR in head[0]:
        return _HIVE_SEPARATOR
    scores = {separator: score_separator(separator) for separator in _SEPARATORS}
    best = max(_SEPARATORS, key=lambda separator: scores[separator][0])
    if scores[best][0] < 2:  # one header cannot show the separator, and cells hold , ; and |
        return next((s for s in "\t,;|" if scores[s] == (scores[best][0], True)), best)
    return best


def _make_reader(lines: Iterable[str], separator: str, **options: Any) -> Iterator[list[str]]:
    if separator == _HIVE_SEPARATOR:
        options["quoting"] = csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)


def _parse_head(lines: Sequence[str], separator: str) -> list[list[str]]:
    return list(_make_reader(lines, separator))


def _quote_literal_cells(line: str) -> str:
    """`hive -e` quotes nothing, so a title such as `"爆款"新品` begins with a literal quote."""
    return _LITERAL_QUOTE_CELL.sub(lambda match: '"{}"'.format(match[0].replace('"', '""')), line)


def _iter_rows(lines: Iterable[str], separator: str, start: int) -> Iterator[NumberedRow]:
    """Skip `start` rows. Title rows need not be valid CSV, so only the data rows are strict."""
    lines, number = iter(lines), start
    if separator == "\t":
        lines = (_quote_literal_cells(line) if '"' in line else line for line in lines)
    deque(islice(_make_reader(lines, separator), start), maxlen=0)
    try:
        for number, cells in enumerate(_make_reader(lines, separator, strict=True), start + 1):
            yield number, cells
    except csv.Error as error:
        raise ValueError(
            f"row {number + 1} has an unbalanced quote, is cut off, or has a cell of over "
            f"{MAX_CELL_CHARACTERS:,} characters ({error})"
        ) from error
