"""Loose characters through the engine, with the shipped weights."""

import random

import numpy as np
import pytest
from PIL import Image, ImageDraw

from mser_ocr import Engine
from mser_ocr.ocr.detection.text_maps import TextMaps
from mser_ocr.ocr.loose_characters.trigger import find_search_regions
from mser_ocr.ocr.typeface import load_font
from mser_ocr.page import Char, Line
from mser_ocr.settings import OcrSettings
from mser_ocr.training.synthesis.layouts import LAYOUTS, fit_canvas
from mser_ocr.training.synthesis.loose_pages import Glyph, draw_frames, draw_glyphs
from tests.images import draw_text

CLAIM = "全球最先进"
LOOSE_LAYOUTS = [layout for layout in LAYOUTS if layout != "row"]


def render_glyph(char, size):
    mask = Image.new("L", (2 * size, 2 * size))
    ImageDraw.Draw(mask).text((size, 1.38 * size), char, 255, load_font(size), anchor="ms")
    return Glyph(np.asarray(mask), size, (size, size))


def draw_cells(text, cells, is_framed=False):
    """Return white text on navy above an ordinary caption, and the cells in pixels."""
    cells, (width, height) = fit_canvas(cells, 48, 40)
    glyphs = [render_glyph(char, round(side)) for char, side in zip(text, cells[:, 2], strict=True)]
    mask = draw_glyphs((height + 60, width), glyphs, cells)
    image = Image.new("RGB", mask.shape[::-1], "navy")
    mask = draw_frames(mask, cells, random.Random(1)) if is_framed else mask
    image.paste("white", mask=Image.fromarray(mask))
    draw_text(image, "支持货到付款", (20, height), 26, "white")
    return np.asarray(image), cells


def draw_layout(layout, seed=0):
    return draw_cells(CLAIM, LAYOUTS[layout](len(CLAIM), random.Random(seed)), layout == "framed")


@pytest.mark.parametrize("layout", LOOSE_LAYOUTS)
def test_a_loose_phrase_is_one_line_with_a_box_on_each_character(engine, layout):
    pixels, cells = draw_layout(layout)
    phrase, caption = engine.read(pixels).lines
    assert (phrase.text.replace(" ", ""), caption.text) == (CLAIM, "支持货到付款")
    boxes = np.array([char.box for char in phrase.chars])
    assert ((boxes[:, :2] < cells[:, :2]) & (cells[:, :2] < boxes[:, 2:])).all()
    assert phrase.quad[0] < phrase.quad[2]


def test_mser_false_loses_loose_phrases(engine):
    images = [draw_layout(layout, seed)[0] for layout in ("badge", "one_large") for seed in (1, 2)]
    with_mser, without_mser = (
        sum(CLAIM in page.text for page in reader.read_many(images))
        for reader in (engine, Engine(OcrSettings(mser=False)))
    )
    assert with_mser == len(images)
    assert without_mser <= 1


def test_a_large_digit_and_a_bar_are_characters(engine):
    zigzag = np.array([[x, x % 2, 1, 0] for x in range(4)], float)
    large_last = np.array([[0, 0, 1, 0], [1, 0, 1, 0], [2, 0, 1, 0], [3.7, -0.8, 3.2, 0]])
    assert engine.read(draw_cells("销量第一", zigzag)[0]).lines[0].text == "销量第一"
    assert engine.read(draw_cells("全网第1", large_last)[0]).lines[0].text == "全网第1"


def test_separate_phrases_beside_a_large_character_stay_separate(engine):
    image = Image.new("RGB", (520, 220), "white")
    draw_text(image, "赠", (20, 10), 130)
    draw_text(image, "运费保险", (170, 40), 44)
    draw_text(image, "精美礼盒", (170, 105), 44)
    texts = [line.text.removeprefix("赠") for line in engine.read(np.asarray(image)).lines]
    assert sorted(filter(None, texts)) == ["精美礼盒", "运费保险"]


def test_ordinary_text_triggers_no_search(engine):
    image = Image.new("RGB", (500, 260), "white")
    for row, text in enumerate(["正品全国包邮", "到手价¥59.9", "NEW ARRIVAL"]):
        draw_text(image, text, (30, 20 + 70 * row), 48)
    [result] = engine.detect_text([pixels := np.asarray(image)])
    assert find_search_regions(result.text_maps, engine.read(pixels).lines, image.size) == []


def test_the_searched_area_is_bounded_however_much_is_misread():
    lines = []
    for x, y in np.ndindex(5, 40):
        x0, y0, x1, y1 = 200 * x, 100 * y, 200 * x + 120, 100 * y + 40
        chars = [Char(char, 0.5, [x0, y0, x1, y1]) for char in "看不清"]
        lines.append(Line("看不清", 0.5, [x0, y0, x1, y0, x1, y1, x0, y1], 0, chars))
    maps = TextMaps(np.full((1000, 250, 8), -20, np.float32), 1)
    assert len(find_search_regions([maps], lines, (1000, 4000))) == 3 + 8


@pytest.mark.parametrize("corner", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_boxes_stay_inside_an_image_that_cuts_the_phrase(engine, corner):
    pixels, cells = draw_layout("badge")
    x, y = cells[2, :2].astype(int)
    rows, columns = (
        slice(max(0, middle - 60), None) if is_after else slice(middle + 60)
        for middle, is_after in zip((y, x), corner, strict=True)
    )
    page = engine.read(np.ascontiguousarray(pixels[rows, columns]))
    assert page.status == "ok"
    for x0, y0, x1, y1 in (char.box for line in page.lines for char in line.chars):
        assert 0 <= x0 < x1 <= page.width
        assert 0 <= y0 < y1 <= page.height
