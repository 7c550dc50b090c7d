"""Rotated rectangles. Coordinates are continuous: pixel (0, 0) covers the square from 0 to 1."""

import math
from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True, slots=True)
class LineBox:
    """A line of text. It runs along `angle`, in radians clockwise from the x axis."""

    x: float
    y: float
    length: float
    height: float
    angle: float

    @classmethod
    def from_quad(cls, quad: np.ndarray) -> LineBox:
        """The box that runs along a quadrilateral's longer axis, however its corners wind."""
        a, b, c, d = quad
        along, across = (b + c - a - d) / 2, (c + d - a - b) / 2
        if math.hypot(*along) < math.hypot(*across):
            along, across = across, along
        length = max(math.hypot(*along), 1e-6)
        height = abs(along[0] * across[1] - along[1] * across[0]) / length
        x, y = quad.mean(0)
        angle = normalise_direction(math.atan2(along[1], along[0]))
        return cls(float(x), float(y), length, float(height), angle)

    @property
    def axes(self) -> np.ndarray:
        """Unit vectors along the line and down across it, as rows."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.array([[cos, sin], [-sin, cos]])

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """From (along, across) offsets about the centre to image coordinates."""
        return points @ self.axes + (self.x, self.y)

    def from_image(self, points: np.ndarray) -> np.ndarray:
        return (points - (self.x, self.y)) @ self.axes.T

    def get_corners(self) -> np.ndarray:
        """Clockwise, from the top of the line's start."""
        return self.to_image(CORNER_SIGNS * (self.length / 2, self.height / 2))

    @property
    def area(self) -> float:
        return self.length * self.height

    def compute_intersection(self, other: LineBox) -> float:
        max_distance = (self.length + self.height + other.length + other.height) / 2
        if math.hypot(self.x - other.x, self.y - other.y) > max_distance:
            return 0
        corners, other_corners = (box.get_corners().astype(np.float32) for box in (self, other))
        return float(cv2.intersectConvexConvex(corners, other_corners)[0])

    def add_margin(self, along: float, across: float) -> LineBox:
        """Return the box with a margin on each side, in line heights."""
        length, height = self.length + 2 * along * self.height, self.height * (1 + 2 * across)
        return LineBox(self.x, self.y, length, height, self.angle)

    def scale_and_shift(self, scale: float, dx: float = 0, dy: float = 0) -> LineBox:
        x, y = self.x * scale + dx, self.y * scale + dy
        return LineBox(x, y, self.length * scale, self.height * scale, self.angle)

    def rotate_quarters(self, quarters: int) -> LineBox:
        """Return the same rectangle with its direction rotated clockwise by `quarters`."""
        sides = (self.height, self.length) if quarters % 2 else (self.length, self.height)
        return LineBox(self.x, self.y, *sides, self.angle + quarters * math.pi / 2)


CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def normalise_direction(angle: float) -> float:
    """Return the likelier reading direction along an axis: rightwards, or down if it is steep."""
    steepest_rise = math.radians(70)
    return (angle + steepest_rise) % math.pi - steepest_rise
