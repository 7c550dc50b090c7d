"""Arrangements of characters that form no straight line, as cells in units of the font size."""

import random
from collections.abc import Callable

import numpy as np

from mser_ocr.ocr.loose_characters.cells import ANGLE, CENTRE, SIDE


def _make_row(sides: np.ndarray, gap: float, alignment: float = 0) -> np.ndarray:
    """A row. `alignment` is 0 for a common centre line and 0.5 for a common bottom edge."""
    x = np.cumsum(sides + gap) - sides / 2
    return np.column_stack([x, -alignment * sides, sides, np.zeros(len(sides))])


def sample_row(count: int, rng: random.Random) -> np.ndarray:
    return _make_row(np.ones(count), rng.choice((0, rng.uniform(-0.04, 0.4))))


def _bend_row(count: int, step: float, rng: random.Random) -> np.ndarray:
    """An arc that turns by `step` radians per character, up or down."""
    radius = (rng.uniform(0.98, 1.3) / step + 0.2) * rng.choice((-1, 1))
    angles = (np.arange(count) - (count - 1) / 2) * step * np.sign(radius)
    rotations = angles if rng.random() < 0.88 else np.zeros(count)
    return np.column_stack(
        [radius * np.sin(angles), -radius * np.cos(angles), np.ones(count), rotations]
    )


def sample_arc(count: int, rng: random.Random) -> np.ndarray:
    return _bend_row(count, np.radians(rng.uniform(40, 110)) / count, rng)


def sample_badge(count: int, rng: random.Random) -> np.ndarray:
    return _bend_row(count, np.radians(min(45, rng.uniform(120, 260) / count)), rng)


def sample_tilted(count: int, rng: random.Random) -> np.ndarray:
    cells = _make_row(np.ones(count), rng.uniform(0, 0.3))
    if rng.random() < 0.5:
        signs = (-1) ** (np.arange(count) + rng.randrange(2))
    else:
        signs = np.array(rng.choices((-1, 1), k=count))
    cells[:, ANGLE] = signs * np.radians([rng.uniform(10, 40) for _ in range(count)])
    return cells


def sample_steps(count: int, rng: random.Random) -> np.ndarray:
    cells = _make_row(np.ones(count), rng.uniform(-0.02, 0.25))
    indices, rise = np.arange(count), rng.uniform(0.4, 1.1) * rng.choice((-1, 1))
    wave = np.sin(indices * rng.uniform(0.8, 1.6) + rng.uniform(0, 6))
    cells[:, 1] = rise * rng.choice((indices % 2, indices % 2, 0.7 * indices, 0.8 * wave))
    return cells


def sample_mixed_sizes(count: int, rng: random.Random) -> np.ndarray:
    is_large = (np.arange(count) + rng.randrange(2)) % 2 == 0
    if rng.random() < 0.3:
        is_large[:] = rng.sample(is_large.tolist(), count)
    sides = np.where(is_large, rng.uniform(1.5, 2.4), 1) * 0.75
    return _make_row(sides, rng.uniform(0, 0.12), rng.choice((0, 0.38, 0.5)))


def sample_one_large(count: int, rng: random.Random) -> np.ndarray:
    sides = np.ones(count)
    sides[rng.randrange(count)] = rng.uniform(2.2, 4.5)
    return _make_row(sides * 0.8, rng.uniform(0, 0.12), rng.choice((0, 0.38, 0.38, 0.5)))


def sample_framed(count: int, rng: random.Random) -> np.ndarray:
    """A row with room for a frame around each character."""
    return _make_row(np.ones(count), rng.uniform(0.4, 0.85))


LAYOUTS: dict[str, Callable[[int, random.Random], np.ndarray]] = {
    "row": sample_row,
    "arc": sample_arc,
    "badge": sample_badge,
    "tilted": sample_tilted,
    "steps": sample_steps,
    "mixed_sizes": sample_mixed_sizes,
    "one_large": sample_one_large,
    "framed": sample_framed,
}


def fit_canvas(cells: np.ndarray, font_size: float, margin: float) -> tuple[np.ndarray, list[int]]:
    """Scale `cells` to pixels. Return them with the width and height of a canvas around them."""
    cells = cells * (font_size, font_size, font_size, 1)
    radii = 0.7 * cells[:, SIDE, None]
    cells[:, CENTRE] += margin - (cells[:, CENTRE] - radii).min(0)
    return cells, ((cells[:, CENTRE] + radii).max(0) + margin).astype(int).tolist()
