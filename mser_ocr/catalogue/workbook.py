"""Reads the visible sheets of an Excel workbook."""

import re
from collections.abc import Iterator
from math import prod
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

from openpyxl.utils.cell import coordinate_to_tuple
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from mser_ocr.catalogue.columns import ColumnMapping, MappingError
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
from mser_ocr.catalogue.values import format_value
from mser_ocr.storage.images import IMAGE_PATH

# Excel keeps 15 significant digits.
_MAX_EXACT_NUMBER = 1e15
_MAX_CELL_LENGTH = 32_767
_MAX_CELLS, _MAX_XML_BYTES = 100_000_000, 4_000_000_000
_LAST_CELL = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3}\d+)"')


def read_workbook(file: BinaryIO, split: ManifestSplit, notes: Notes) -> Iterator[CellBatch]:
    """Skip a sheet that lacks the image or listing column of another, as instructions do."""
    tables, errors = [], {}
    for sheet in _iter_visible_sheets(file):
        head = sheet.to_python(skip_empty_area=False, nrows=HEADER_SEARCH_ROWS)
        try:
            tables.append((sheet, *find_header(list(map(_format_row, head)), split.overrides)))
        except MappingError as error:
            errors[sheet.name] = error
    if errors and not tables:
        raise MappingError("; ".join(f"sheet {name}: {error}" for name, error in errors.items()))
    for name in errors:
        notes.add_warning("Sheets that are skipped because they have no image column", name)
    has_listings = any("listing_id" in mapping.indices for _, mapping, _ in tables)
    for sheet, mapping, start in tables:
        if has_listings and "listing_id" not in mapping.indices:
            notes.add_warning("Sheets that are skipped because they have no listing_id", sheet.name)
            continue
        for batch in iter_row_batches(_iter_rows(sheet, mapping, start)):
            rows = select_data_rows(batch, mapping, notes)
            for number, cells in rows:
                if any(len(cells[i]) == _MAX_CELL_LENGTH for i in mapping.indices.get("uri", ())):
                    message = "Rows whose image cell Excel has truncated (export CSV instead)"
                    notes.add_warning(message, f"row {number}")
            if rows:
                yield to_cell_batch(rows, mapping)._replace(sheet_name=sheet.name)


def _iter_visible_sheets(file: BinaryIO) -> Iterator[CalamineSheet]:
    try:
        _check_sheet_sizes(file)
        workbook = CalamineWorkbook.from_filelike(file)
        for metadata in workbook.sheets_metadata:
            if metadata.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(
                    metadata.name, load_merged_cells=True, load_hyperlinks=True
                )
                if sheet.height:
                    yield sheet
    except (CalamineError, BadZipFile) as error:
        raise ValueError(f"it is not a readable workbook: {error}") from error


def _check_sheet_sizes(file: BinaryIO) -> None:
    """The reader allocates a sheet's whole range, however few of its cells have a value."""
    with ZipFile(file) as archive:
        for entry in archive.infolist():
            with archive.open(entry) as member:
                match = _LAST_CELL.search(member.read(4096))
            cell_count = prod(coordinate_to_tuple(match[1].decode())) if match else 0
            if cell_count > _MAX_CELLS or entry.file_size > _MAX_XML_BYTES:
                raise ValueError(
                    f"a sheet's used range is over {_MAX_CELLS:,} cells or {_MAX_XML_BYTES:,} "
                    "bytes; delete its empty rows and columns, or save it as CSV"
                )
    file.seek(0)


def _iter_rows(sheet: CalamineSheet, mapping: ColumnMapping, start: int) -> Iterator[NumberedRow]:
    """A merged cell's value applies to all of its rows, and a link's target replaces its label."""
    merged_cells = {
        (row, left)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges
        if top >= start and left in mapping.used_indices
        for row in range(top + 1, bottom + 1)
    }
    image_indices = mapping.indices.get("uri", ())
    links = {link.range[0]: link.target for link in sheet.hyperlinks if link.target}
    padding = [""] * (sheet.start[1] if sheet.start else 0)
    previous: list[str] = []
    for row_index, row in enumerate(sheet.iter_rows()):
        # Rows start at the first row of the sheet, but at the first column that has a value.
        cells = padding + _format_row(row)
        for index in mapping.used_indices if merged_cells or links else ():
            if (row_index, index) in merged_cells:
                cells[index] = previous[index]
            elif index in image_indices and _is_label(cells[index]):
                cells[index] = links.get((row_index, index), cells[index])
        previous = cells
        if row_index >= start:
            yield row_index + 1, cells


def _is_label(text: str) -> bool:
    return "/" not in text and not IMAGE_PATH.search(text)


def _format_row(row: list) -> list[str]:
    return [format_value(cell, _MAX_EXACT_NUMBER) for cell in row]
