"""An Excel workbook with a thumbnail on each row, in which text is never interpreted."""

import io
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import xlsxwriter

MAX_THUMBNAIL_SIZE = (280, 96)
_PADDING = 4

type Cell = str | float | datetime | None


class Column(NamedTuple):
    title: str
    width: int


class Row(NamedTuple):
    thumbnail: bytes | None
    cells: Sequence[Cell]


def build_workbook(
    title: str, columns: Sequence[Column], rows: Iterable[Row], footnotes: Sequence[str]
) -> bytes:
    """A row's thumbnail covers its first cell. Times are written in their own time zone."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "remove_timezone": True}) as workbook:
        sheet = workbook.add_worksheet(title)
        centred = {"valign": "vcenter"}
        text_format = workbook.add_format(centred | {"num_format": "@", "text_wrap": True})
        number_format = workbook.add_format(centred)
        time_format = workbook.add_format(centred | {"num_format": "yyyy-mm-dd hh:mm"})
        heading_format = workbook.add_format({"bold": True, "bg_color": "#E8ECF2"})
        for column_index, column in enumerate(columns):
            sheet.set_column(column_index, column_index, column.width)
            sheet.write_string(0, column_index, column.title, heading_format)
        sheet.set_column_pixels(0, 0, MAX_THUMBNAIL_SIZE[0] + 5 * _PADDING)
        sheet.freeze_panes(1, 0)

        row_index = 0
        for row_index, row in enumerate(rows, 1):
            sheet.set_row_pixels(row_index, MAX_THUMBNAIL_SIZE[1] + 5 * _PADDING)
            for column_index, cell in enumerate(row.cells):
                if isinstance(cell, str):
                    sheet.write_string(row_index, column_index, _escape_text(cell), text_format)
                else:
                    cell_format = time_format if isinstance(cell, datetime) else number_format
                    sheet.write(row_index, column_index, cell, cell_format)
            if row.thumbnail:
                # Position 1 moves and hides the image with its row.
                layout = {"x_offset": _PADDING, "y_offset": _PADDING, "object_position": 1}
                sheet.insert_image(row_index, 0, io.BytesIO(row.thumbnail), layout)
        sheet.autofilter(0, 0, row_index, len(columns) - 1)
        for footnote_index, footnote in enumerate(footnotes, row_index + 2):
            sheet.write_string(footnote_index, 0, footnote, heading_format)
    return file.getvalue()


def _escape_text(text: str) -> str:
    # XlsxWriter would copy a string of this shape into the file as XML.
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text
