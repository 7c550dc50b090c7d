"""Joins the boxes of one line: widely spaced characters, and fragments of a band."""

import math

import numpy as np

from mser_ocr.ocr.geometry import LineBox

# In line heights.
_MAX_CHARACTER_LENGTH = 1.4
_MAX_CHARACTER_GAP = 3.2
_MAX_FRAGMENT_GAP = 0.25
_MAX_LINE_LENGTH = 200


def chain_boxes(boxes: list[LineBox]) -> list[LineBox]:
    boxes = sorted(boxes, key=lambda box: box.y)
    table = np.array([(b.x, b.y, b.length, b.height, b.angle) for b in boxes]).reshape(-1, 5)
    parent = list(range(len(boxes)))

    def find_root(index: int) -> int:
        while parent[index] != index:
            parent[index] = parent[parent[index]]
            index = parent[index]
        return index

    for index, box in enumerate(boxes):
        radius = (box.length + _MAX_CHARACTER_GAP * box.height) * abs(
            math.sin(box.angle)
        ) + box.height
        first, last = np.searchsorted(table[:, 1], (box.y - radius, box.y + radius))
        if last - first > 1:
            for other in first + _find_continuations(box, table[first:last]):
                parent[find_root(other)] = find_root(index)
    groups: dict[int, list[LineBox]] = {}
    for index, box in enumerate(boxes):
        groups.setdefault(find_root(index), []).append(box)
    return [part for group in groups.values() for part in _split_long_box(_join_boxes(group))]


def _split_long_box(box: LineBox) -> list[LineBox]:
    """Split a very long line, because later steps are quadratic in a line's length."""
    count = math.ceil(box.length / box.height / _MAX_LINE_LENGTH)
    if count == 1:
        return [box]
    along = (np.arange(count) + 0.5 - count / 2) * box.length / count
    centres = box.to_image(np.column_stack([along, np.zeros(count)]))
    return [LineBox(x, y, box.length / count, box.height, box.angle) for x, y in centres]


def _find_continuations(box: LineBox, others: np.ndarray) -> np.ndarray:
    along, across = np.abs(box.from_image(others[:, :2])).T
    length, height, angle = others[:, 2:].T
    is_character = (length < _MAX_CHARACTER_LENGTH * height) & (
        box.length < _MAX_CHARACTER_LENGTH * box.height
    )
    gap = (along - (length + box.length) / 2) / box.height
    return np.flatnonzero(
        (gap < np.where(is_character, _MAX_CHARACTER_GAP, _MAX_FRAGMENT_GAP))
        & (across < 0.22 * box.height)
        & (np.abs(np.log(height / box.height)) < 0.22)
        & (np.abs(np.sin(angle - box.angle)) < 0.15)
    )


def _join_boxes(group: list[LineBox]) -> LineBox:
    if len(group) == 1:
        return group[0]
    longest = max(group, key=lambda box: box.length)
    ends = np.concatenate([b.to_image(np.array([[-0.5, 0], [0.5, 0]]) * b.length) for b in group])
    along, across = longest.from_image(ends).T
    slope, offset = np.polyfit(along, across, 1)
    middle = (along.min() + along.max()) / 2
    x, y = longest.to_image(np.array([middle, offset + slope * middle]))
    height = np.average([box.height for box in group], weights=[box.length for box in group])
    return LineBox(x, y, float(np.ptp(along)), float(height), longest.angle + math.atan(slope))
