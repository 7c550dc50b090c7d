"""The paper's .box format: a character, then its lower-left and upper-right corners.

The origin is the bottom left, as in Tesseract.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from mser_ocr.errors import InputError, read_utf8
from mser_ocr.evaluation.box_scores import BoxedText
from mser_ocr.ocr.boxes import get_areas

_MAX_COORDINATE = 1e9


def invert_y_axis(chars: BoxedText, height: int) -> BoxedText:
    """Convert between a top-left and a bottom-left origin."""
    return BoxedText(chars.texts, chars.boxes[:, [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, height) * 2)


def format_box_rows(chars: BoxedText, height: int) -> list[str]:
    corners = invert_y_axis(chars, height).boxes.round().astype(int).tolist()
    return [
        " ".join(map(str, [text, *box])) for text, box in zip(chars.texts, corners, strict=True)
    ]


def read_box_file(path: Path, dropped: Counter[str]) -> BoxedText | None:
    """Clean the rows as the paper did, counting in `dropped`. Return None for an empty file."""
    texts, corners = [], []
    for number, row in enumerate(read_utf8(path).splitlines(), 1):
        if not row.strip():
            continue
        text, *fields = row.split()
        try:
            values = [float(field) for field in fields]
        except ValueError:
            values = []
        if len(values) not in (4, 5) or not all(abs(value) < _MAX_COORDINATE for value in values):
            raise InputError(
                f"{path}, row {number}: expected a character and then left, bottom, right and top, "
                f"with spaces between; found {row[:60]!r}"
            )
        texts.append(text)
        corners.append(values[:4])
        dropped["fifth_numbers"] += len(values) == 5
    if not texts:
        dropped["empty_files"] += 1
        return None
    boxes = np.array(corners)
    is_negative = (boxes < 0).any(1)
    is_empty = ~is_negative & ((get_areas(boxes) <= 0) | (boxes[:, 2] < boxes[:, 0]))
    dropped.update(negative_rows=int(is_negative.sum()), rows_without_area=int(is_empty.sum()))
    kept = np.flatnonzero(~is_negative & ~is_empty)
    return BoxedText([texts[index] for index in kept], boxes[kept])
