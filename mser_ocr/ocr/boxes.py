"""Upright boxes, as rows of x0, y0, x1, y1."""

from collections.abc import Sequence

import numpy as np

NO_BOXES = np.zeros((0, 4))


def get_sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def get_centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] + boxes[:, :2]) / 2


def get_areas(boxes: np.ndarray) -> np.ndarray:
    return get_sizes(boxes).prod(1)


def from_centres(centres: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return np.hstack([centres - sides / 2, centres + sides / 2])


def round_to_pixels(boxes: np.ndarray) -> np.ndarray:
    """The size is rounded first: two edges rounded apart can be a pixel off in a narrow box."""
    sides = np.maximum(1, get_sizes(boxes).round())
    top_left = (get_centres(boxes) - sides / 2).round()
    return np.hstack([top_left, top_left + sides])


def compute_intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the intersection area of each row of `a` with the same row of `b`."""
    return (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).clip(0).prod(1)


def compute_hull(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2].min(0), boxes[:, 2:].max(0)])


def from_corner_and_size(rectangles: Sequence[Sequence[int]]) -> np.ndarray:
    """From OpenCV's x, y, width, height."""
    boxes = np.array(rectangles, float).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def expand_ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate ranges, and return each element's range index and value."""
    indexes = np.repeat(np.arange(len(counts)), counts)
    return indexes, np.arange(len(indexes)) + (starts - counts.cumsum() + counts)[indexes]


def find_overlaps(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices of each pair that shares some area, in `a`'s order.

    Only boxes in the same cell of a grid are compared.
    """
    if not len(a) or not len(b):
        return np.zeros(0, int), np.zeros(0, int)
    both = np.vstack([a, b])
    sides = get_sizes(both).max(1)
    cell, origin = max(1, np.median(sides), sides.max() / 16), both.min()
    a, b = (a - origin) / cell, (b - origin) / cell
    (a_indexes, a_cells), (b_indexes, b_cells) = _list_cells(a), _list_cells(b)
    order = b_cells.argsort()
    first, last = (b_cells[order].searchsorted(a_cells, side) for side in ("left", "right"))
    entries, matches = expand_ranges(first, last - first)
    i, j = a_indexes[entries], b_indexes[order[matches]]
    # A pair can share several cells. It counts in the one where its overlap begins.
    is_first_cell = (
        _make_cell_key(*(np.maximum(a[i, k], b[j, k]) for k in (0, 1))) == a_cells[entries]
    )
    i, j = i[is_first_cell], j[is_first_cell]
    has_area = compute_intersections(a[i], b[j]) > 1e-12
    return i[has_area], j[has_area]


def _make_cell_key(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return y.astype(np.int64) << 32 | x.astype(np.int64)


def _list_cells(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first = boxes[:, :2].astype(int)
    counts = boxes[:, 2:].astype(int) - first + 1
    indexes, offsets = expand_ranges(np.zeros(len(boxes), int), counts.prod(1))
    down, across = np.divmod(offsets, counts[indexes, 0])
    return indexes, _make_cell_key(first[indexes, 0] + across, first[indexes, 1] + down)


def find_best_overlaps(boxes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each box's best match in `others` by IoU, and that IoU; two zeros if none."""
    i, j = find_overlaps(boxes, others)
    shared = compute_intersections(boxes[i], others[j])
    ratios = shared / (get_areas(boxes[i]) + get_areas(others[j]) - shared)
    best_first = np.argsort(-ratios, kind="stable")
    best = best_first[np.unique(i[best_first], return_index=True)[1]]
    nearest, overlaps = np.zeros(len(boxes), int), np.zeros(len(boxes))
    nearest[i[best]], overlaps[i[best]] = j[best], ratios[best]
    return nearest, overlaps
