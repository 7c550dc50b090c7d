"""Character cells: rotated squares, as rows of centre x, centre y, side and angle.

The side is the font size in pixels. The angle is in radians, clockwise from the x axis.
"""

import numpy as np

from mser_ocr.models import character_net as net

CENTRE, SIDE, ANGLE = slice(0, 2), 2, 3
NO_CELLS = np.zeros((0, 4))
_QUARTER_TURN = np.pi / 2


def to_complex(points: np.ndarray) -> np.ndarray:
    """Return x + iy for the first two columns, so that a rotation is a multiplication."""
    return points[..., 0] + 1j * points[..., 1]


def snap_angles(angles: np.ndarray, targets: np.ndarray | float) -> np.ndarray:
    """Add to each angle the multiple of a quarter turn that brings it closest to its target."""
    return angles + np.round((targets - angles) / _QUARTER_TURN) * _QUARTER_TURN


def regress_cells(cells: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Apply `CharacterNet` outputs. The resulting angles are within 45° of upright."""
    shifts = to_complex(outputs[:, net.SHIFT]) * cells[:, SIDE] * np.exp(1j * cells[:, ANGLE])
    centres = to_complex(cells) + shifts
    sides = cells[:, SIDE] * np.exp(outputs[:, net.LOG_SCALE].clip(-1, 1))
    angles = cells[:, ANGLE] + np.angle(to_complex(outputs[:, net.QUADRUPLE_ANGLE])) / 4
    return np.column_stack([centres.real, centres.imag, sides, snap_angles(angles, 0)])


def compute_distances(cells: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the matrix of distances between centres, in pixels."""
    distances: np.ndarray = np.abs(to_complex(cells)[:, None] - to_complex(others))
    return distances


def select_greedily(conflicts: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Non-maximum suppression on a boolean matrix. Return the kept indices, best first."""
    suppressed, kept = np.zeros(len(scores), bool), []
    for index in np.argsort(-scores, kind="stable").tolist():
        if not suppressed[index]:
            kept.append(index)
            suppressed |= conflicts[index]
    return np.array(kept, int)
