"""Reading order: rows from the top, each from the left. Vertical lines go from the right."""

from dataclasses import dataclass
from typing import Self

from mser_ocr.page import Line


@dataclass
class _LinePosition:
    line: Line
    x: float
    # The centre and the height of the line's first row of characters.
    y: float
    size: float
    vertical: bool

    @classmethod
    def from_line(cls, line: Line) -> Self:
        xs, ys = line.quad[0::2], line.quad[1::2]
        vertical = abs(ys[1] - ys[0]) > 2 * abs(xs[1] - xs[0])
        size = abs(complex(xs[3] - xs[0], ys[3] - ys[0]))
        y = min(ys) + size / 2 if vertical else sum(ys) / 4
        return cls(line, sum(xs) / 4, y, size, vertical)


def sort_in_reading_order(lines: list[Line]) -> list[Line]:
    rows: list[list[_LinePosition]] = []
    for position in sorted(map(_LinePosition.from_line, lines), key=lambda position: position.y):
        if rows and position.y - rows[-1][0].y < min(position.size, rows[-1][0].size) / 2:
            rows[-1].append(position)
        else:
            rows.append([position])
    for row in rows:
        is_vertical = all(position.vertical for position in row)
        row.sort(key=lambda position: position.x, reverse=is_vertical)
    return [position.line for row in rows for position in row]


def merge_frames(frames: list[list[Line]]) -> list[Line]:
    """Merge the lines of an animation's frames, keeping a repeated line once.

    A repeat is recorded in the first occurrence's `later_frames`. If a frame shows a new
    combination of texts, its moved lines are kept too, so that the audit sees their layout.
    """
    merged: list[Line] = []
    earlier_by_text: dict[str, list[Line]] = {}
    combinations: list[set[str]] = []
    for lines in frames:
        texts = {line.text for line in lines}
        is_new_combination = not any(texts <= combination for combination in combinations)
        combinations.append(texts)
        new_lines = []
        for line in lines:
            earlier = earlier_by_text.get(line.text, [])
            original = next((other for other in earlier if _is_same_position(line, other)), None)
            if original is not None:
                if line.frame not in original.later_frames:
                    original.later_frames.append(line.frame)
            elif is_new_combination:
                new_lines.append(line)
        for line in new_lines:
            earlier_by_text.setdefault(line.text, []).append(line)
        merged += new_lines
    return merged


def _is_same_position(line: Line, other: Line) -> bool:
    """Whether every corner is within half a line height of its counterpart."""
    height = abs(complex(line.quad[6] - line.quad[0], line.quad[7] - line.quad[1]))
    return all(abs(a - b) <= height / 2 for a, b in zip(line.quad, other.quad, strict=True))
