"""Tiling, packing and batching, with a fake network whose output is its input."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mser_ocr.models import line_net as net
from mser_ocr.models.device import Device
from mser_ocr.ocr.detection.canvases import MEDIUM_SIDE, CanvasRunner, Tile, pack_tiles
from mser_ocr.ocr.detection.refinement import compute_cells, refine_cells
from mser_ocr.ocr.detection.text_maps import BLANK_LOGIT, get_cell_shape
from mser_ocr.ocr.windows import Window

seeded = settings(derandomize=True, deadline=None, max_examples=25)
CPU = Device(torch.device("cpu"), torch.float32)
SIDE = MEDIUM_SIDE // net.STRIDE


class SamplingNetwork(torch.nn.Module):
    """Every channel of a cell is the red value of its first pixel."""

    def __init__(self):
        super().__init__()
        self.shapes = []

    def forward(self, pixels):
        self.shapes.append(tuple(pixels.shape))
        return pixels[:, :1, :: net.STRIDE, :: net.STRIDE].expand(-1, net.CHANNELS, -1, -1)


def draw_noise(height, width):
    return np.random.default_rng(height).integers(0, 256, (height, width, 3), np.uint8)


def sample_red(image):
    return image[:: net.STRIDE, :: net.STRIDE, 0]


@seeded
@given(st.lists(st.tuples(st.integers(1, SIDE), st.integers(1, SIDE)), max_size=40))
def test_packed_tiles_are_inside_their_canvas_and_do_not_overlap(sizes):
    tiles = [Tile(Window(0, h, 0, h), Window(0, w, 0, w)) for h, w in sizes]
    groups = pack_tiles(tiles, SIDE)
    assert sorted(id(tile) for group, _ in groups for tile in group) == sorted(map(id, tiles))
    for group, height in groups:
        assert all(t.top + t.height <= height <= SIDE and t.left + t.width <= SIDE for t in group)
        for a, b in combinations(group, 2):
            rows_overlap = a.top < b.top + b.height and b.top < a.top + a.height
            assert not (rows_overlap and a.left < b.left + b.width and b.left < a.left + a.width)


@seeded
@given(st.lists(st.tuples(st.integers(7, 1500), st.integers(7, 1100)), max_size=3), st.booleans())
def test_each_cell_gets_the_result_of_its_own_pixels(sizes, fixed_shapes):
    images = [draw_noise(*size) for size in sizes]
    runner = CanvasRunner(SamplingNetwork(), replace(CPU, fixed_shapes=fixed_shapes))
    for image, cells in zip(images, compute_cells(runner, images), strict=True):
        assert np.array_equal(cells[..., 0], sample_red(image))


@seeded
@given(st.integers(7, 900), st.integers(7, 900), st.sampled_from([0.002, 0.03, 1]))
def test_every_hint_of_small_text_is_refined(height, width, density):
    image = draw_noise(height, width)
    rows, columns = get_cell_shape(image)
    has_hint = np.random.default_rng(0).random((-(-rows // 2), -(-columns // 2))) < density
    coarse = np.full((*has_hint.shape, net.CHANNELS), BLANK_LOGIT, np.float32)
    coarse[has_hint, net.BODY] = 0
    [cells] = refine_cells(CanvasRunner(SamplingNetwork(), CPU), [image], [coarse])
    is_refined = cells[..., 0] != BLANK_LOGIT
    assert is_refined[has_hint.repeat(2, 0).repeat(2, 1)[:rows, :columns]].all()
    assert np.array_equal(cells[is_refined, 0], sample_red(image)[is_refined])


def test_uniform_texture_is_refined_only_where_a_hint_stands_out():
    coarse = np.full((100, 100, net.CHANNELS), BLANK_LOGIT, np.float32)
    coarse[..., net.BODY] = -3.4
    coarse[50, 50, net.BODY] = -0.1
    [cells] = refine_cells(CanvasRunner(SamplingNetwork(), CPU), [draw_noise(800, 800)], [coarse])
    is_refined = cells[..., 0] != BLANK_LOGIT
    assert is_refined[100, 100]
    assert is_refined.mean() < 0.01


def test_blank_tiles_are_skipped_but_faint_marks_are_not():
    network, page = SamplingNetwork(), np.full((4000, 400, 3), 250, np.uint8)
    page[3001, 7] = 245
    compute_cells(CanvasRunner(network, CPU), [page])
    assert [shape[0] for shape in network.shapes] == [1]


@pytest.mark.parametrize("fixed_shapes", [False, True])
def test_images_share_calls(fixed_shapes):
    network = SamplingNetwork()
    runner = CanvasRunner(network, replace(CPU, fixed_shapes=fixed_shapes))
    compute_cells(runner, [draw_noise(200, 200)] * 8)
    assert len(network.shapes) == 1


def test_a_gpu_sees_three_shapes():
    network = SamplingNetwork()
    runner = CanvasRunner(network, replace(CPU, fixed_shapes=True))
    compute_cells(runner, [draw_noise(side, 1300 - side) for side in range(10, 1300, 97)])
    compute_cells(runner, [draw_noise(side, side) for side in range(10, 400, 37)])
    assert len(set(network.shapes)) == 3
