"""Groups lines that continue one another into blocks, by their geometry."""

import math
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

from mser_ocr.page import Line

# Gaps are in heights of the smaller line.
_MAX_ROW_GAP = 1.5
_MAX_LINE_GAP = 1.5
_MAX_HEIGHT_RATIO = 2.5
_DIRECTION_COUNT = 24
_BUCKET_HEIGHT = 128
_AXES = [
    (math.cos(math.tau * step / _DIRECTION_COUNT), math.sin(math.tau * step / _DIRECTION_COUNT))
    for step in range(_DIRECTION_COUNT)
]

# Top, bottom, start and end, measured across and along the text, and the indexes of the lines.
# A plain tuple, because one is built for every line of every image.
type _Row = tuple[float, float, float, float, list[int]]


def group_into_blocks(lines: Sequence[Line]) -> list[list[int]]:
    """The indexes of `lines`, grouped into blocks that each read as one text."""
    by_direction: defaultdict[int, list[_Row]] = defaultdict(list)
    for index, line in enumerate(lines):
        x0, y0, x1, y1, x2, y2, x3, y3 = line.quad
        if y0 == y1 and x0 <= x1:
            by_direction[0].append((y0, (y2 + y3) / 2, x0, x2, [index]))
            continue
        angle = math.atan2(y1 - y0, x1 - x0)
        direction = round(angle * _DIRECTION_COUNT / math.tau) % _DIRECTION_COUNT
        cos, sin = _AXES[direction]
        top = ((y0 + y1) * cos - (x0 + x1) * sin) / 2
        bottom = ((y2 + y3) * cos - (x2 + x3) * sin) / 2
        start, end = x0 * cos + y0 * sin, x2 * cos + y2 * sin
        by_direction[direction].append((top, bottom, start, end, [index]))
    return [
        block
        for pieces in by_direction.values()
        for block in (_stack_rows(_join_rows(pieces)) if len(pieces) > 1 else [pieces[0][4]])
    ]


def _join_rows(pieces: list[_Row]) -> list[_Row]:
    """Join pieces that are side by side, as widely spaced characters are."""
    rows: list[_Row] = []
    # Rows by vertical position, so that the cells of a long table are not all compared.
    buckets: defaultdict[float, list[int]] = defaultdict(list)
    for piece in sorted(pieces, key=itemgetter(2)):
        top, bottom, start, end, indexes = piece
        middle = (top + bottom) / 2
        for row_index in buckets[middle // _BUCKET_HEIGHT]:
            row = rows[row_index]
            if row[0] < middle < row[1]:
                height = _get_common_height(row, piece)
                if -height / 2 < start - row[3] < _MAX_ROW_GAP * height:
                    rows[row_index] = (row[0], row[1], row[2], end, row[4] + indexes)
                    break
        else:
            bucket = top // _BUCKET_HEIGHT
            while bucket * _BUCKET_HEIGHT <= bottom:
                buckets[bucket].append(len(rows))
                bucket += 1
            rows.append(piece)
    return rows


def _stack_rows(rows: list[_Row]) -> list[list[int]]:
    """Extend each block with the row directly below its last row."""
    # The last row of each block that a lower row can still extend, by block index.
    last_rows: dict[int, _Row] = {}
    blocks: list[list[int]] = []
    for row in sorted(rows):
        top, _, start, end, indexes = row
        for block_index, above in list(last_rows.items()):
            gap = top - above[1]
            if gap >= _MAX_LINE_GAP * (above[1] - above[0]):
                del last_rows[block_index]
            elif start < above[3] and above[2] < end:
                height = _get_common_height(above, row)
                if -height / 2 < gap < _MAX_LINE_GAP * height:
                    blocks[block_index] += indexes
                    last_rows[block_index] = row
                    break
        else:
            last_rows[len(blocks)] = row
            blocks.append(indexes)
    return blocks


def _get_common_height(first: _Row, second: _Row) -> float:
    """The smaller height, or 0 for a headline and its small print, which never join."""
    small, large = first[1] - first[0], second[1] - second[0]
    if small > large:
        small, large = large, small
    return small if large <= _MAX_HEIGHT_RATIO * small else 0
