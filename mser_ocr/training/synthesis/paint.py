"""Paints a text mask in the styles of listing designs."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from mser_ocr.training.synthesis.colours import (
    BLACK,
    WHITE,
    Colour,
    blend_ink,
    compute_luma,
    fill_flat,
    fill_gradient,
    fill_texture,
    sample_colour,
    sample_contrasting_colour,
)


@dataclass
class _Painter:
    """Each `paint_*` method paints one style on `canvas`. `size` is the text height in pixels."""

    canvas: np.ndarray
    mask: np.ndarray
    size: float
    rng: random.Random

    def __post_init__(self) -> None:
        mean, deviation = (values.ravel().tolist() for values in cv2.meanStdDev(self.canvas))
        self.background, self.clutter = tuple(mean), min(60, max(deviation))
        min_contrast = self.rng.choice((42, 42, 42, 22)) + self.clutter
        self.ink = sample_contrasting_colour(self.background, min_contrast, self.rng)
        self.edge = sample_contrasting_colour(self.ink, 90, self.rng)

    def paint_plain(self, opacity: float = 1) -> None:
        roll, shape, rng = self.rng.random(), self.mask.shape, self.rng
        fill: np.ndarray | Colour = self.ink
        if roll < 0.14:
            end = tuple(min(255, max(0, value + rng.uniform(-110, 110))) for value in self.ink)
            fill = fill_gradient(self.ink, end, shape, rng)
        elif roll < 0.18:
            fill = fill_texture(self.ink, shape, rng)
        blend_ink(self.canvas, self.mask, fill, opacity)

    def paint_outline(self) -> None:
        if self.rng.random() < 0.5:
            self.ink, self.edge = self.edge, self.ink
        radius = self.size * self.rng.uniform(0.02, self.rng.choice((0.07, 0.16)))
        if self.rng.random() < 0.3:
            outer = _dilate_mask(self.mask, radius + self.size * self.rng.uniform(0.03, 0.1))
            if self.rng.random() < 0.4:
                outer = _shift_mask(outer, *self._sample_offset(0.02, 0.08))
            blend_ink(self.canvas, outer, sample_contrasting_colour(self.edge, 70, self.rng))
        blend_ink(self.canvas, _dilate_mask(self.mask, radius), self.edge)
        if self.rng.random() < 0.25 and cv2.mean(self.mask)[0] > 80:  # a centred stroke
            self.mask = cv2.convertScaleAbs(_blur_mask(self.mask, 0.6).clip(90) - 90, alpha=1.7)
        self.paint_plain()

    def paint_shadow(self, opacity: float = 1) -> None:
        shadow = _shift_mask(self.mask, *self._sample_offset(0.03, 0.1))
        blend_ink(self.canvas, _blur_mask(shadow, self.rng.uniform(0.3, 1.3)), self.edge, opacity)
        self.paint_plain(opacity)

    def paint_glow(self) -> None:
        halo = _blur_mask(self.mask, self.size * self.rng.uniform(0.05, 0.14))
        blend_ink(self.canvas, cv2.convertScaleAbs(halo, alpha=self.rng.uniform(1.5, 3)), self.edge)
        self.paint_plain()

    def paint_extrusion(self) -> None:
        face = _dilate_mask(self.mask, self.size * 0.03) if self.rng.random() < 0.5 else self.mask
        (dx, dy), body = self._sample_offset(0.08, 0.22), face
        for step in (0.25, 0.5, 0.75, 1):
            body = cv2.max(body, _shift_mask(face, dx * step, dy * step))
        shaded = tuple(value * 0.45 for value in self.ink)
        side = shaded if compute_luma(self.ink) > 130 and self.rng.random() < 0.5 else self.edge
        blend_ink(self.canvas, body, side)
        self.paint_plain()

    def paint_watermark(self) -> None:
        """The colour ignores the background, so some strokes vanish in it."""
        rng = self.rng
        self.ink = rng.choice((WHITE, WHITE, (rng.uniform(90, 220),) * 3, sample_colour(rng)))
        self.edge = BLACK if compute_luma(self.ink) > 128 else WHITE
        opacity = rng.uniform(0.2 + self.clutter / 400, 0.85)
        grey = cv2.cvtColor(self.canvas, cv2.COLOR_RGB2GRAY)
        contrast = cv2.absdiff(grey, np.full_like(grey, round(compute_luma(self.ink))))
        cell_count = max(1, round(grey.shape[1] / self.size))
        weakest = cv2.resize(contrast, (cell_count, 1), interpolation=cv2.INTER_AREA).min()
        # An edge keeps a character visible where its whole cell matches the ink.
        if weakest * opacity < 8 + self.clutter / 6 or rng.random() < 0.15:
            edge = rng.choice((_dilate_mask, _blur_mask))(self.mask, self.size * 0.045)
            edge = _shift_mask(edge, *self._sample_offset(0, 0.06))
            blend_ink(self.canvas, cv2.subtract(edge, self.mask), self.edge, opacity * 0.7)
        blend_ink(self.canvas, self.mask, self.ink, opacity)

    def paint_translucent(self) -> None:
        opacity = self.rng.uniform(0.3 + self.clutter / 250, 0.75)
        self.rng.choice((self.paint_plain, self.paint_shadow))(opacity)

    def paint_emboss(self) -> None:
        opacity = self.rng.uniform(0.25 + self.clutter / 250, 0.75)
        shifted = _shift_mask(self.mask, *self._sample_offset(0.04, 0.07))
        blend_ink(self.canvas, cv2.subtract(shifted, self.mask), BLACK, opacity)
        blend_ink(self.canvas, cv2.subtract(self.mask, shifted), WHITE, opacity)
        self.paint_plain(opacity * self.rng.uniform(0, 0.6))

    def paint_hollow(self) -> None:
        if self.size > 16:
            outer = _dilate_mask(self.mask, self.size * self.rng.uniform(0.02, 0.05))
            self.mask = cv2.subtract(outer, self.mask)
        self.paint_plain(self.rng.choice((1, self.rng.uniform(0.5, 1))))

    def paint_multicolour(self) -> None:
        """Give each character its own colour, sometimes on a tile or a disc."""
        is_gap = self.mask.max(0) < 128
        bounds = [0]
        for column in np.flatnonzero(is_gap[1:] & ~is_gap[:-1]).tolist():
            if column - bounds[-1] > 0.6 * self.size:
                bounds.append(column + 2)
        fill, rng = fill_flat(self.ink, self.mask.shape), self.rng
        backing = rng.choice(("none", "none", "outline", "tile", "disc"))
        if backing == "outline":
            blend_ink(self.canvas, _dilate_mask(self.mask, self.size * 0.07), self.edge)
        for left, right in pairwise([*bounds, self.mask.shape[1]]):
            behind = self.edge if backing == "outline" else self.background
            x, y, width, height = cv2.boundingRect(self.mask[:, left:right].copy())
            if backing in ("tile", "disc") and width:
                behind = self.ink if rng.random() < 0.7 else sample_colour(rng)
                centre = left + x + width // 2, y + height // 2
                axes = round(width * 0.62) + 1, round(height * 0.64) + 1
                corners = [(centre[0] + s * axes[0], centre[1] + s * axes[1]) for s in (-1, 1)]
                if backing == "disc":
                    cv2.ellipse(self.canvas, centre, axes, 0, 0, 360, behind, -1, cv2.LINE_AA)
                else:
                    cv2.rectangle(self.canvas, corners[0], corners[1], behind, -1)
            fill[:, left:right] = sample_contrasting_colour(behind, 42 + self.clutter, rng)
        blend_ink(self.canvas, self.mask, fill)

    def _sample_offset(self, min_distance: float, max_distance: float) -> tuple[float, float]:
        distance = self.size * self.rng.uniform(min_distance, max_distance)
        return distance * self.rng.uniform(-0.6, 1), distance * self.rng.uniform(0.4, 1)


_STYLE_WEIGHTS: dict[Callable[[_Painter], None], float] = {
    _Painter.paint_plain: 36,
    _Painter.paint_outline: 18,
    _Painter.paint_shadow: 6,
    _Painter.paint_glow: 5,
    _Painter.paint_extrusion: 4,
    _Painter.paint_watermark: 16,
    _Painter.paint_translucent: 5,
    _Painter.paint_emboss: 4,
    _Painter.paint_hollow: 3,
    _Painter.paint_multicolour: 3,
}


def paint_text(
    canvas: np.ndarray, mask: np.ndarray, size: float, rng: random.Random, *, plain: bool = False
) -> None:
    """Paint `mask` on `canvas` in place, in a random style. `size` is the text height in pixels."""
    [style] = rng.choices(list(_STYLE_WEIGHTS), list(_STYLE_WEIGHTS.values()))
    (_Painter.paint_plain if plain else style)(_Painter(canvas, mask, size, rng))


def _shift_mask(mask: np.ndarray, dx: float, dy: float) -> np.ndarray:
    return cv2.warpAffine(mask, np.array([[1.0, 0, dx], [0, 1, dy]]), mask.shape[::-1])


def _blur_mask(mask: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(mask, (0, 0), max(0.3, sigma))


def _dilate_mask(mask: np.ndarray, radius: float) -> np.ndarray:
    if radius > 2:
        diameter = 2 * int(radius - 1) + 1
        kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))
        mask, radius = cv2.dilate(mask, kernel), radius - int(radius - 1)
    return cv2.convertScaleAbs(_blur_mask(mask, max(0.5, radius * 0.7)), alpha=6)
