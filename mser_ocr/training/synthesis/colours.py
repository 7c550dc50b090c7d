"""Random colours, fills and alpha blending."""

import random

import cv2
import numpy as np

type Colour = tuple[float, ...]
WHITE, BLACK = (255, 255, 255), (0, 0, 0)
_COMMON_COLOURS = (WHITE, BLACK, WHITE, (40, 40, 40), (225, 15, 20), (255, 235, 0))


def sample_colour(rng: random.Random) -> Colour:
    roll = rng.random()
    if roll < 0.45:
        return rng.choice(_COMMON_COLOURS)
    if roll < 0.6:
        return (rng.uniform(0, 255),) * 3
    return tuple(rng.uniform(0, 255) for _ in range(3))


def compute_luma(colour: Colour) -> float:
    return 0.3 * colour[0] + 0.59 * colour[1] + 0.11 * colour[2]


def sample_contrasting_colour(other: Colour, min_contrast: float, rng: random.Random) -> Colour:
    # Mostly a difference of luma, since JPEG keeps little of a small glyph's chroma.
    chroma_weight = 0.3 if rng.random() < 0.25 else 0.08
    while True:
        colour = sample_colour(rng)
        red, green, blue = (a - b for a, b in zip(colour, other, strict=False))
        luma = compute_luma((red, green, blue))
        if abs(luma) + chroma_weight * (abs(red - luma) + abs(blue - luma)) >= min_contrast:
            return colour


def fill_gradient(
    start: Colour, end: Colour, shape: tuple[int, ...], rng: random.Random
) -> np.ndarray:
    stops = np.array([start, end, start, end, start][: rng.choice((2, 2, 3, 3, 5))], np.uint8)
    ramp = stops[:, None] if rng.random() < 0.7 else stops[None]
    return cv2.resize(ramp, (shape[1], shape[0]))


def fill_texture(colour: Colour, shape: tuple[int, ...], rng: random.Random) -> np.ndarray:
    """Return `colour` with mottled brightness, like foil, stone or a photo fill."""
    cell_size = rng.uniform(1.5, 8)
    grid_shape = (*(int(side / cell_size) + 2 for side in shape[:2]), rng.choice((1, 1, 3)))
    noise = np.random.default_rng(rng.getrandbits(32)).standard_normal(grid_shape)
    grid = (noise * rng.uniform(15, 50) + colour).clip(0, 255).astype(np.uint8)
    return cv2.resize(grid, (shape[1], shape[0]))


def fill_flat(colour: Colour, shape: tuple[int, ...]) -> np.ndarray:
    canvas = np.empty((shape[0], shape[1], 3), np.uint8)
    return cv2.rectangle(canvas, (0, 0), (shape[1], shape[0]), colour, cv2.FILLED)


def blend_ink(
    canvas: np.ndarray, mask: np.ndarray, ink: np.ndarray | Colour, opacity: float = 1
) -> None:
    """Composite an image or a colour onto `canvas` through `mask`, in place."""
    layer = ink if isinstance(ink, np.ndarray) else fill_flat(ink, mask.shape)
    alpha = mask * np.float32(opacity / 255)
    canvas[:] = cv2.blendLinear(layer, canvas, alpha, 1 - alpha)
