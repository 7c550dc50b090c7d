"""Reads CSV files and workbooks into cells that hold the text a spreadsheet displays."""

import csv
import io
import re
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

from mser_ocr.errors import InputError, read_utf8

_DELIMITERS = ",;\t"
# Excel keeps 15 significant digits.
_MAX_EXACT_NUMBER = 10**15
_FIXED_POINT_FORMAT = re.compile(r"(?:#,##)?(0+)(?:\.(0+))?(%?)(?:_.| )?")
_REFORMAT = "format the cell as text and type it again"


class Cell(NamedTuple):
    """Every cell of a merged range is the range's first cell, `location` included."""

    location: str
    text: str
    # Why `text` cannot be used. It is raised only if the cell is in a rule's column.
    error: str | None = None
    is_date: bool = False


class Sheet(NamedTuple):
    location: str
    title: str
    rows: list[list[Cell]]
    is_hidden: bool = False


def read_csv_sheets(path: Path) -> list[Sheet]:
    """One interpretation of the file for each delimiter."""
    text = read_utf8(path)
    return [
        Sheet(
            str(path),
            path.stem,
            [
                [Cell(f"{path}, row {number}, column {n}", v.strip()) for n, v in enumerate(row, 1)]
                for number, row in enumerate(csv.reader(io.StringIO(text), delimiter=delimiter), 1)
            ],
        )
        for delimiter in _DELIMITERS
    ]


def read_workbook_sheets(path: Path) -> list[Sheet]:
    import openpyxl  # slow to import, and most runs have no workbook

    try:
        values, formulas = (openpyxl.load_workbook(path, data_only=on) for on in (True, False))
    except (BadZipFile, KeyError) as error:
        raise InputError(f"{path}: not an xlsx workbook") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return [
        _read_sheet(f"{path}, sheet {sheet.title}", sheet, formulas[sheet.title])
        for sheet in values.worksheets
    ]


def _read_sheet(location: str, sheet: Any, formulas: Any) -> Sheet:
    rows = [
        [
            _read_cell(f"{location}, cell {cell.coordinate}", cell, source)
            for cell, source in zip(row, source_row, strict=True)
        ]
        for row, source_row in zip(sheet.iter_rows(), formulas.iter_rows(), strict=True)
    ]
    for merged in sheet.merged_cells.ranges:
        for row, column in merged.cells:
            rows[row - 1][column - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return Sheet(location, sheet.title, rows, sheet.sheet_state != "visible")


def _read_cell(location: str, cell: Any, source: Any) -> Cell:
    value = cell.value
    if value is None:
        # A formula whose result is an empty string is stored with the type "str".
        if source.data_type == "f" and cell.data_type != "str":
            error = "the formula has no stored result; open the workbook in Excel and save it"
            return Cell(location, str(source.value), error)
        return Cell(location, "")
    if cell.data_type == "e":
        return Cell(location, value, f"the cell shows the error {value}")
    if cell.font.strike:
        error = "the text is struck through; delete it, or set the row's 状态 to 停用"
        return Cell(location, str(value), error)
    match value:
        case str():
            return Cell(location, value.strip())
        case bool():
            return Cell(location, str(value).upper())
        case date():
            day = value.date() if isinstance(value, datetime) else value
            return Cell(location, day.isoformat(), is_date=True)
        case int() | float() if abs(value) >= _MAX_EXACT_NUMBER:
            return Cell(location, str(value), f"Excel has rounded this number; {_REFORMAT}")
        case int() | float() if text := _format_number(value, cell.number_format):
            return Cell(location, text)
    error = f"{value} is displayed in the format {cell.number_format!r}; {_REFORMAT}"
    return Cell(location, str(value), error)


def _format_number(value: float, number_format: str) -> str | None:
    """None unless the format is general, text, fixed-point or a percentage."""
    number = Decimal(f"{value:.15g}")
    if number_format.lower() in ("general", "@"):
        return f"{number:f}"
    if not (parts := _FIXED_POINT_FORMAT.fullmatch(number_format)):
        return None
    integer_digits, decimals, percent = parts.groups("")
    step = Decimal(1).scaleb(-len(decimals))
    rounded = (number * (100 if percent else 1)).quantize(step, ROUND_HALF_UP)
    width = len(integer_digits) + (len(decimals) + 1 if decimals else 0)
    return f"{rounded:0{width}f}{percent}"
