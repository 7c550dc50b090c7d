"""Decides whether a text file that lacks its final line break was cut off in mid-row."""

from collections.abc import Sequence

from mser_ocr.catalogue.columns import ColumnMapping
from mser_ocr.catalogue.grid import NumberedRow
from mser_ocr.storage.images import IMAGE_PATH
from mser_ocr.text import is_total_row


def check_last_row(rows: Sequence[NumberedRow], mapping: ColumnMapping) -> None:
    """Compare the last row with those before it. Many complete files lack the line break too."""
    number, last_cells = rows[-1]
    if is_total_row(last_cells) or not any(map(str.strip, last_cells)):
        return
    others = [cells for _, cells in rows[:-1] if any(cells)]
    index = len(last_cells) - 1
    values = {cells[index].strip() for cells in others if len(cells) > index}
    fields = {name for name, indices in mapping.indices.items() if index in indices}
    if len(last_cells) < min(map(len, others), default=len(mapping.headers)):
        reason = f"has only {len(last_cells)} of {len(mapping.headers)} cells"
    elif fields and _is_truncated_value(last_cells[index].strip(), values, fields):
        reason = f"its {mapping.headers[index]} looks incomplete beside the other rows'"
    else:
        return
    raise ValueError(
        f"it seems to be cut off: row {number} has no line break, and {reason}. "
        "Export it again, or add a final line break if it is complete"
    )


def _is_truncated_value(value: str, others: set[str], fields: set[str]) -> bool:
    if not others or value in others or fields <= {"title", "size"}:
        return False
    if "uri" in fields:
        if "<" in value:
            return value.rfind("<") > value.rfind(">")
        is_complete = IMAGE_PATH.search(value) or "?" in value or value.endswith(("]", "}"))
        return not is_complete and all(map(IMAGE_PATH.search, others))
    lengths = set(map(len, others))
    has_fixed_width = len(others) > 2 and len(lengths) == 1 and "category" not in fields
    is_prefix = any(other.startswith(value) for other in others)
    return is_prefix or (has_fixed_width and len(value) < min(lengths))
