"""One frame's lines as one string, and the mapping from a span of it to pixels."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from mser_ocr.compliance.matching.layout import group_into_blocks
from mser_ocr.compliance.normalise import BLOCK_BREAK, LINE_BREAK, has_han
from mser_ocr.page import UNREADABLE, Alternative, Char, Line

_TYPED_CHAR_SIZE = 10
_MAX_SMALL_PRINT_HEIGHT = 18


class Transcript:
    def __init__(self, lines: Sequence[Line]) -> None:
        blocks = [[lines[index] for index in block] for block in group_into_blocks(lines)]
        self.text = BLOCK_BREAK.join(
            [LINE_BREAK.join([line.text for line in block]) for block in blocks]
        )
        self._lines = [line for block in blocks for line in block]
        self._offsets = [0, *accumulate([len(line.text) + 1 for line in self._lines])]

    def collect_alternatives(self) -> dict[int, list[Alternative]]:
        """The recogniser's alternatives by character index, for lines that hold Chinese."""
        return {
            index: char.alternatives
            for offset, line in zip(self._offsets, self._lines, strict=False)
            if has_han(line.text)
            for index, char in _enumerate_chars(offset, line)
            if char.alternatives
        }

    def locate_span(self, start: int, end: int) -> tuple[list[int], float]:
        """A span's box, and the lowest confidence of its readable characters."""
        lines = self._get_lines(start, end)
        chars = [char for offset, line in lines for char in _slice_chars(offset, line, start, end)]
        corners = [char.box for char in chars] or [line.quad for _, line in lines]
        confidences = (char.confidence for char in chars if char.text != UNREADABLE)
        box = compute_bounding_box([value for corner in corners for value in corner])
        return box, min(confidences, default=lines[0][1].confidence)

    def is_small_print(self, start: int, end: int) -> bool:
        """Whether a span's first line is tiny, both in pixels and beside the frame's other text."""
        height = _measure_height(self._get_lines(start, end)[0][1])
        return height < min(_MAX_SMALL_PRINT_HEIGHT, self._max_height / 2)

    @cached_property
    def _max_height(self) -> float:
        return max(map(_measure_height, self._lines))

    def _get_lines(self, start: int, end: int) -> list[tuple[int, Line]]:
        # A span that starts on a line break belongs to the next line.
        lines = slice(bisect_right(self._offsets, start + 1) - 1, bisect_left(self._offsets, end))
        return list(zip(self._offsets[lines], self._lines[lines], strict=False))


def _measure_height(line: Line) -> float:
    return math.dist(line.quad[2:4], line.quad[4:6])


def _slice_chars(offset: int, line: Line, start: int, end: int) -> list[Char]:
    first, last = max(start - offset, 0), end - offset
    return line.chars[first - line.text.count(" ", 0, first) : last - line.text.count(" ", 0, last)]


def _enumerate_chars(offset: int, line: Line) -> Iterator[tuple[int, Char]]:
    if " " not in line.text:
        return enumerate(line.chars, offset)
    indexes = [index for index, char in enumerate(line.text, offset) if char != " "]
    return zip(indexes, line.chars, strict=False)


def compute_bounding_box(points: Sequence[int]) -> list[int]:
    xs, ys = points[0::2], points[1::2]
    return [min(xs), min(ys), max(xs), max(ys)]


def lay_out_lines(texts: Sequence[str]) -> list[Line]:
    """Lay out text that comes from no image as consecutive lines of one paragraph."""
    size = _TYPED_CHAR_SIZE
    lines = []
    for row, text in enumerate(filter(str.strip, texts)):
        top, bottom, right = row * size, (row + 1) * size, len(text) * size
        chars = [
            Char(char, 1.0, [column * size, top, (column + 1) * size, bottom])
            for column, char in enumerate(text)
            if char != " "
        ]
        lines.append(Line(text, 1.0, [0, top, right, top, right, bottom, 0, bottom], 0, chars))
    return lines
