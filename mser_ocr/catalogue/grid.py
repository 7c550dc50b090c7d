"""Turns the rows of a text file or a worksheet into cell batches."""

import re
from collections.abc import Iterable, Iterator, Sequence

from mser_ocr.catalogue.columns import (
    ColumnMapping,
    Overrides,
    is_positional,
    map_columns,
    score_header_row,
)
from mser_ocr.catalogue.listing_rows import CellBatch
from mser_ocr.catalogue.rows import Notes
from mser_ocr.catalogue.values import to_string_array
from mser_ocr.text import is_total_row

# The header is searched for in this many rows, since title rows can precede it.
HEADER_SEARCH_ROWS = 50
_MAX_BATCH_ROWS, _MAX_BATCH_CHARACTERS = 20_000, 4_000_000
_HEADER_SHAPE = re.compile(r"[^\d/]{1,40}\d{0,2}")

type NumberedRow = tuple[int, list[str]]


def find_header(head: Sequence[list[str]], overrides: Overrides) -> tuple[ColumnMapping, int]:
    """Return the mapping and the number of rows before the first data row."""
    scores = [score_header_row(cells, overrides) for cells in head]
    index = max(range(len(head)), key=lambda i: scores[i][0] or scores[i][1] / 1e6)
    # One recognised word in a file of positional columns is more probably a value.
    if is_positional(overrides) and score_header_row(head[index], ())[0] < 2:
        headers = [str(position + 1) for position in range(max(map(len, head)))]
        return map_columns(headers, overrides), 0
    return map_columns(head[index], overrides), index + 1


def iter_row_batches(rows: Iterable[NumberedRow]) -> Iterator[list[NumberedRow]]:
    batch: list[NumberedRow] = []
    character_count = 0
    for row in rows:
        batch.append(row)
        character_count += sum(map(len, row[1]))
        if len(batch) == _MAX_BATCH_ROWS or character_count > _MAX_BATCH_CHARACTERS:
            yield batch
            batch, character_count = [], 0
    if batch:
        yield batch


def select_data_rows(
    rows: Iterable[NumberedRow], mapping: ColumnMapping, notes: Notes
) -> list[NumberedRow]:
    """Drop blank rows, total rows and repeated headers, and pad short rows."""
    width, used_indices = len(mapping.headers), mapping.used_indices
    image_index = (mapping.indices.get("uri") or mapping.indices["key"])[0]
    selected = []
    for number, cells in rows:
        if len(cells) < width:
            if any(cells):
                notes.add_warning("Rows with fewer cells than the header", f"row {number}")
            cells = cells + [""] * (width - len(cells))
        # These checks are slow, and only a row without an image name or URL can fail them.
        if "." not in cells[image_index] or len(cells) > width:
            if is_total_row(cells):
                message = "Total rows that are left out (an image so named needs a leading ./)"
                notes.add_warning(message, f"row {number}")
                continue
            if any(map(str.strip, cells[width:])):
                raise ValueError(
                    f"row {number} has more cells than the header; quote its separators"
                )
            if not any(cells[index].strip() for index in used_indices):
                continue
            if _HEADER_SHAPE.fullmatch(cells[image_index]) and _is_header(cells, mapping, number):
                continue
        selected.append((number, cells))
    return selected


def _is_header(cells: list[str], mapping: ColumnMapping, number: int) -> bool:
    """Concatenated files repeat their header, and some templates have one in each language."""
    used = [cells[index].strip() for index in mapping.used_indices]
    if used == [mapping.headers[index] for index in mapping.used_indices]:
        return True
    if score_header_row(used, ())[0] < max(2, len(used) - 1):
        return False
    try:
        other_indices = map_columns(cells, ()).indices
    except ValueError:
        return True
    if any(
        other_indices.get(name, found)[0] not in found for name, found in mapping.indices.items()
    ):
        raise ValueError(f"row {number} is a second header, with its columns in another order")
    return True


def to_cell_batch(rows: Sequence[NumberedRow], mapping: ColumnMapping) -> CellBatch:
    columns = {
        index: to_string_array([cells[index] for _, cells in rows])
        for index in mapping.used_indices
    }
    return CellBatch(mapping, columns, [number for number, _ in rows])
