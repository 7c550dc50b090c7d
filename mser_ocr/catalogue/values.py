"""Converts cells of any type to text, and refuses identifiers that have lost digits."""

import json
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

# How Hive, MySQL, pandas and Excel write a missing value.
_NULL_TEXTS = pa.array(
    ["", "\\N", "NULL", "null", "None", "NaN", "nan", "N/A", "#N/A", "<NA>", "-"]
)
_ROUNDED_NUMBER = r"^(?:\d\.\d+[eE]\+?\d+|\d[eE]\+\d+|(?:\d{17,}|9\d{15})\.0+)$"
# A spreadsheet's ways of keeping digits as text, and pandas's 12.0 in a column with gaps.
_DECORATED_NUMBER = r"""^(?:="(.*)"|['`](\d+)|(\d+)\.0+)$"""
_GROUPED_NUMBER = r"^\d{1,3}(?:(?:[,\p{Zs}]\d{3})+|(?:\.\d{3}){2,})$"
_FULL_WIDTH_NUMBER = "^[０-９]+$"


class CellError(ValueError):
    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def to_string_array(values: Sequence[str | None]) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:  # JSON can hold half of a surrogate pair, as in a truncated title
        return pa.array([value and value.encode(errors="replace") for value in values], pa.string())


def to_text(cells: pa.Array) -> pa.Array:
    """Return trimmed strings, with null for a missing value. Nested values become JSON."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_nested(cells.type):
        values = cells.to_pylist(maps_as_pydicts="lossy")
        cells = to_string_array([format_value(value) for value in values])
    elif pa.types.is_floating(cells.type):
        max_exact = 2**53 if cells.type == pa.float64() else 2**24
        cells = to_string_array([format_value(value, max_exact) for value in cells.to_pylist()])
    cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    return pc.if_else(pc.is_in(cells, _NULL_TEXTS), None, cells)


def format_value(value: object, max_exact: float = 2**53) -> str:
    """A float from `max_exact` up gets an exponent, so that `to_identifiers` refuses it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < max_exact else f"{value:.16e}"
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def to_identifiers(cells: pa.Array) -> pa.Array:
    cells = to_text(cells)
    if (index := find_first_match(cells, _ROUNDED_NUMBER)) is not None:
        message = f"{cells[index]} has lost digits by being stored as a number; store ids as text"
        raise CellError(index, message)
    return _remove_number_format(cells)


def to_sizes(cells: pa.Array) -> pa.Array:
    cells = _remove_number_format(to_text(cells))
    if (index := find_first_match(cells, r"\D|^\d{19}")) is not None:
        raise CellError(
            index,
            f"the size {cells[index].as_py()!r} is not a number of bytes; "
            "if the column means something else, pass --column ignore=size",
        )
    return cells.cast(pa.int64())


def find_first_match(cells: pa.Array, pattern: str) -> int | None:
    index = pc.index(pc.match_substring_regex(cells, pattern), True).as_py()
    return None if index < 0 else index


def _remove_number_format(cells: pa.Array) -> pa.Array:
    if (
        find_first_match(cells, f"{_DECORATED_NUMBER}|{_GROUPED_NUMBER}|{_FULL_WIDTH_NUMBER}")
        is None
    ):
        return cells
    cells = pc.replace_substring_regex(cells, _DECORATED_NUMBER, r"\1\2\3")
    is_formatted = pc.match_substring_regex(cells, f"{_GROUPED_NUMBER}|{_FULL_WIDTH_NUMBER}")
    digits = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), r"\D", "")
    return to_text(pc.if_else(is_formatted, digits, cells))
