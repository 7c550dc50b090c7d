"""Quadrilaterals as the record and the labels hold them: four corners, winding either way."""

import numpy as np
from numpy.typing import ArrayLike


def to_upright_boxes(quads: ArrayLike) -> np.ndarray:
    corners = np.reshape(quads, (-1, 4, 2)).astype(float)
    return np.hstack([corners.min(1), corners.max(1)])


def to_quad(box: np.ndarray) -> np.ndarray:
    return box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)


def contains_points(quads: ArrayLike, points: ArrayLike) -> np.ndarray:
    """Whether each point (a row) is inside each quad (a column), by the even-odd rule."""
    starts = np.reshape(quads, (-1, 4, 2)).astype(float)
    (x1, y1), (x2, y2) = starts.transpose(2, 0, 1), np.roll(starts, -1, 1).transpose(2, 0, 1)
    x, y = np.reshape(points, (-1, 2)).T[:, :, None, None]
    with np.errstate(all="ignore"):  # a level edge is never crossed
        crossed = ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
    return crossed.sum(2) % 2 == 1


def contains_centres(quads: ArrayLike, lines: ArrayLike) -> np.ndarray:
    """Return `contains_points` for the centres of the quads in `lines`."""
    return contains_points(quads, np.reshape(lines, (-1, 4, 2)).mean(1))
