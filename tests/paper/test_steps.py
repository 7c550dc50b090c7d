import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from mser_ocr.evaluation.box_scores import match_boxes
from mser_ocr.paper.glyphs import compute_hog, cut_glyphs
from mser_ocr.paper.networks import pool_regions
from mser_ocr.paper.projection import split_row
from mser_ocr.paper.proposals import compute_projection_entropy, propose_boxes
from tests.images import draw_text


def draw_line(text, colour="black", background="white"):
    image = Image.new("RGB", (300, 70), background)
    boxes = np.array(draw_text(image, text, (20, 5), colour=colour), float)
    return image, boxes


# The last pair has one intensity, so only the colour channels see it.
@pytest.mark.parametrize("colours", [("black", "white"), ("white", "navy"), ("red", "blue")])
def test_characters_of_several_parts_are_proposed_whole(colours):
    image, truth = draw_line("品加码普A7", *colours)
    assert len(match_boxes(truth, propose_boxes(np.asarray(image)))) == 6


@pytest.mark.parametrize("colours", [("black", "white"), ("white", "black")])
def test_projection_offers_each_character_in_either_polarity(colours):
    image, truth = draw_line("加川州50", *colours)
    assert len(match_boxes(truth, split_row(np.asarray(image.convert("L"))))) == 5


def test_a_tables_cell_has_no_entropy():
    image, [char] = draw_line("品")
    ImageDraw.Draw(image).rectangle((100, 10, 200, 40), outline="black")
    boxes = np.array([char, (101, 11, 200, 40)])
    text, cell = compute_projection_entropy(np.asarray(image.convert("L")), boxes)
    assert cell < 0.25 < text


def test_glyphs_are_light_on_dark_whatever_their_colours():
    dark, boxes = draw_line("洗国一A")
    light = draw_line("洗国一A", "yellow", "teal")[0]
    a, b = (cut_glyphs(np.asarray(image), boxes) for image in (dark, light))
    assert a.shape == (4, 28, 28)
    assert a[:, 0].mean() < 10
    assert np.abs(a.astype(int) - b).mean() < 3
    assert np.linalg.norm(compute_hog(a), axis=1) == pytest.approx(1, abs=1e-3)


def test_pooling_sees_its_own_region_the_right_way_up():
    features = torch.zeros(1, 1, 40, 80)
    features[0, 0, 10:13, 57:60] = 1
    pooled = pool_regions(features, torch.tensor([[[50.0, 10, 60, 20], [10, 10, 20, 20]]]))
    assert (pooled[0, 0, 1, 4], pooled[0, 0, 4, 1], pooled[1].max()) == (1, 0, 0)
