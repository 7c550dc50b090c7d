import numpy as np
import pytest
from PIL import Image, ImageDraw

from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.recognition.crops import Crop
from mser_ocr.ocr.recognition.restoration import restore_crops, select_restored_result
from mser_ocr.ocr.recognition.result import RecognitionResult
from tests.images import draw_banner, draw_text


def make_result(text, confidence, image=None):
    pixels = np.asarray(image or draw_banner(text))
    crop = Crop.from_image(pixels, [LineBox(pixels.shape[1] / 2, 70, pixels.shape[1] - 60, 46, 0)])
    candidates, columns = np.array([[ord(char)] for char in text]), np.arange(len(text))
    probabilities = np.full((len(text), 1), confidence)
    return RecognitionResult(crop, columns, candidates, probabilities, columns < 0, None)


@pytest.mark.parametrize("factor", [2, 2.5, 3])
def test_stretched_text_is_read(engine, factor):
    banner = draw_banner("限时抢购特价")
    stretched = banner.resize((round(banner.width * factor), banner.height))
    assert engine.read(np.asarray(stretched)).text == "限时抢购特价"


def test_text_under_a_red_seal_is_read(engine):
    banner, seal = draw_banner("顶级品质保障"), Image.new("L", (140, 140))
    ImageDraw.Draw(seal).ellipse((4, 4, 136, 136), outline=220, width=4)
    draw_text(seal, "检验专用", (10, 48), size=30, colour=220)
    banner.paste((220, 30, 40), (90, 0), seal.rotate(12))
    assert "顶级品质保障" in engine.read(np.asarray(banner)).text


def test_an_ordinary_uncertain_line_is_not_restored():
    assert restore_crops(make_result("限时抢购特价", 0.5)) == []


def test_removing_red_ink_does_not_drop_red_characters():
    image = draw_banner("满99包邮")
    first, without_red = make_result("满99包邮", 0.9, image), make_result("满包邮", 1, image)
    assert select_restored_result(first, [without_red]) is first
