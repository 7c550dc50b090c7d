"""Runs the line network on tiles of many images, in batches of a few shapes.

A canvas is one input of the network. It holds tiles of one image only, so that an image's text
does not depend on the other images in its batch. Positions and sizes are in cells.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product, starmap

import cv2
import numpy as np
import torch

from mser_ocr.models import line_net as net
from mser_ocr.models.device import Device
from mser_ocr.ocr.windows import Window, split_windows

# Canvas sides in pixels. The first is for thumbnails, the second for most images and for patches.
SMALL_SIDE, MEDIUM_SIDE, LARGE_SIDE = 128, 448, 1024
# A CPU compiles kernels for each new shape, so sides are rounded up to these. 384 and 416 are for
# the usual images of 750 and 800 px.
_SIDES = (64, SMALL_SIDE, 192, 256, 320, 384, 416, MEDIUM_SIDE, 512, 640, 768, 896, LARGE_SIDE)
_FIXED_SIDES = (SMALL_SIDE, MEDIUM_SIDE, LARGE_SIDE)
# Batch sizes in pixels. Larger batches on a CPU would overflow its cache.
_BATCH_PIXELS, _FIXED_BATCH_PIXELS = 700_000, 3_300_000
_MAX_BATCH_SIZE = 16


@dataclass
class Tile:
    rows: Window
    columns: Window
    # The position in the canvas.
    top: int = 0
    left: int = 0

    @property
    def height(self) -> int:
        return self.rows.end - self.rows.start

    @property
    def width(self) -> int:
        return self.columns.end - self.columns.start

    def get_pixels(self, image: np.ndarray) -> np.ndarray:
        rows, columns = (
            slice(w.start * net.STRIDE, w.end * net.STRIDE) for w in (self.rows, self.columns)
        )
        return image[rows, columns]


@dataclass
class Canvas:
    """Tiles of `image`. Their results are written to `cells`, except where `is_final` is true."""

    image: np.ndarray
    cells: np.ndarray
    height: int
    width: int
    tiles: list[Tile] = field(default_factory=list)
    is_final: np.ndarray | None = None

    def draw_tiles(self, target: np.ndarray) -> None:
        for tile in self.tiles:
            pixels = tile.get_pixels(self.image)
            area = target[tile.top * net.STRIDE :, tile.left * net.STRIDE :]
            if len(self.tiles) == 1:
                below, beside = np.subtract(area.shape[:2], pixels.shape[:2])
                cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REPLICATE, dst=area)
            else:
                area[: pixels.shape[0], : pixels.shape[1]] = pixels

    def store_results(self, output: np.ndarray) -> None:
        for tile in self.tiles:
            rows, columns = tile.rows, tile.columns
            top, left = tile.top - rows.start, tile.left - columns.start
            result = output[
                top + rows.first : top + rows.last, left + columns.first : left + columns.last
            ]
            area = np.s_[rows.first : rows.last, columns.first : columns.last]
            if self.is_final is None or not self.is_final[area].any():
                self.cells[area] = result
            else:
                np.copyto(self.cells[area], result, where=~self.is_final[area][..., None])


def split_tiles(rows: Window, columns: Window, side: int, halo: int) -> Iterator[Tile]:
    """Split an area into tiles of at most `side` pixels that overlap by twice `halo` pixels."""
    parts = (_split_window(w, side // net.STRIDE, halo // net.STRIDE) for w in (rows, columns))
    return starmap(Tile, product(*parts))


def _split_window(window: Window, size: int, halo: int) -> Iterator[Window]:
    for part in split_windows(window.end - window.start, size, halo):
        start, end, first, last = (window.start + offset for offset in part)
        yield Window(start, end, max(first, window.first), min(last, window.last))


def pack_tiles(tiles: Iterable[Tile], width: int) -> list[tuple[list[Tile], int]]:
    """Position tiles in canvases `width` cells wide, and return each one's tiles and height.

    Skyline packing: each tile, tallest first, goes to the highest free position.
    """
    max_height = MEDIUM_SIDE // net.STRIDE
    groups: list[tuple[list[Tile], np.ndarray]] = []
    for tile in sorted(tiles, key=lambda tile: -tile.height):
        # Trying only the latest canvases keeps the time linear.
        groups.append(([], np.zeros((1, width), np.uint8)))
        for group, skyline in groups[-5:]:
            kernel = np.ones((1, tile.width), np.uint8)
            tops = cv2.dilate(skyline, kernel, anchor=(0, 0))[0, : width - tile.width + 1]
            tile.left = int(tops.argmin())
            tile.top = int(tops[tile.left])
            if tile.top + tile.height <= max_height:
                skyline[0, tile.left : tile.left + tile.width] = tile.top + tile.height
                group.append(tile)
                break
        if not groups[-1][0]:
            groups.pop()
    return [(group, int(skyline.max())) for group, skyline in groups]


def _round_up(length: int, sides: tuple[int, ...]) -> int:
    return next(side for side in sides if side >= length)


class CanvasRunner:
    def __init__(self, network: net.LineNet, device: Device) -> None:
        self._network, self._device = device.prepare_int8_inference(network), device

    def run_canvases(self, canvases: Iterable[Canvas]) -> None:
        by_shape: dict[tuple[int, int], list[Canvas]] = defaultdict(list)
        for canvas in canvases:
            by_shape[self._get_input_shape(canvas)].append(canvas)
        for shape, group in by_shape.items():
            while group:
                batch_size = self._get_batch_size(shape, len(group))
                self._run_batch(group[:batch_size], shape, batch_size)
                del group[:batch_size]

    def _get_input_shape(self, canvas: Canvas) -> tuple[int, int]:
        height, width = canvas.height * net.STRIDE, canvas.width * net.STRIDE
        if self._device.fixed_shapes or max(height, width) <= SMALL_SIDE:
            side = _round_up(max(height, width), _FIXED_SIDES)
            return side, side
        return _round_up(height, _SIDES), _round_up(width, _SIDES)

    def _get_batch_size(self, shape: tuple[int, int], canvas_count: int) -> int:
        area = shape[0] * shape[1]
        if self._device.fixed_shapes:
            return min(_MAX_BATCH_SIZE, _FIXED_BATCH_PIXELS // area)
        limit = min(_MAX_BATCH_SIZE, max(1, _BATCH_PIXELS // area), canvas_count)
        return 1 << (limit.bit_length() - 1)

    def _run_batch(self, canvases: list[Canvas], shape: tuple[int, int], batch_size: int) -> None:
        pixels = np.full((len(canvases), *shape, 3), 128, np.uint8)
        for canvas, target in zip(canvases, pixels, strict=True):
            canvas.draw_tiles(target)
        inputs = self._device.upload_raw_images(pixels)
        if len(canvases) < batch_size:
            inputs = inputs[torch.arange(batch_size, device=inputs.device) % len(canvases)]
        outputs = self._network(inputs)[: len(canvases)].permute(0, 2, 3, 1).float().cpu().numpy()
        for canvas, output in zip(canvases, outputs, strict=True):
            canvas.store_results(output)
