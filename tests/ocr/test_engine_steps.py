"""The engine's steps, its record of frames, and its handling of failures."""

import numpy as np
import pytest
import zxingcpp
from PIL import Image

from mser_ocr import Engine
from mser_ocr.ocr.detection.detector import DetectionResult
from mser_ocr.ocr.order import merge_frames
from mser_ocr.page import Line, group_by_frame
from tests.images import draw_banner, draw_png, draw_text, encode_image


class MemoryLimitedDetector:
    """Finds nothing, and fails to allocate for a batch wider than 500 pixels in all."""

    def detect_text(self, images):
        if sum(image.shape[1] for image in images) > 500:
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")
        return [DetectionResult([]) for _ in images]


class EmptyRecogniser:
    def read(self, images, detections):
        return [[] for _ in images]


def draw_code(text):
    code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode)
    return Image.fromarray(np.asarray(code.to_image(scale=4)))


def encode_gif(first, *rest):
    return encode_image(first, "GIF", save_all=True, append_images=rest)


def make_line(text, frame, y):
    return Line(text, 1, [0, y, 80, y, 80, y + 20, 0, y + 20], frame, [])


def get_texts_by_frame(lines):
    return {
        frame: [line.text for line in visible] for frame, visible in group_by_frame(lines).items()
    }


def test_the_steps_can_be_called_one_by_one(engine):
    data = draw_png("全国包邮")
    [frame] = engine.decode_image(data).frames
    results = engine.detect_text([frame.pixels])
    [detection] = results[0].detections
    assert (detection.box.x, detection.box.y) == pytest.approx((120, 71), abs=4)
    [boxes] = engine.locate_characters(engine.recognise_lines([frame.pixels], results))
    [line] = engine.read(data).lines
    assert boxes.by_line[0].tolist() == [char.box for char in line.chars]


def test_only_an_image_that_runs_out_of_memory_alone_fails():
    engine = Engine(detector=MemoryLimitedDetector(), recogniser=EmptyRecogniser())
    sources = [np.zeros((50, width), np.uint8) for width in (300, 600, 300)]
    outcomes = [
        page.error.code if page.error else page.status for page in engine.read_many([*sources, b""])
    ]
    assert outcomes == ["no_text", "out_of_memory", "no_text", "empty"]


def test_half_a_jpeg_keeps_its_text_and_is_partial(engine):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (500, 240, 3), np.uint8))
    image.paste(draw_banner("全国包邮"))
    data = encode_image(image, "JPEG")
    page = engine.read(data[: len(data) // 2] + b"\xff\xd9")
    assert (page.status, page.text, page.partial) == ("ok", "全国包邮", True)


def test_a_line_that_stays_is_visible_with_a_later_one(engine):
    first = Image.new("RGB", (300, 200), "white")
    draw_text(first, "全网销量", (40, 30))
    second = first.copy()
    draw_text(second, "第一品牌", (40, 90))
    page = engine.read(encode_gif(first, second))
    assert page.text == "全网销量\n第一品牌"
    assert get_texts_by_frame(page.lines) == {0: ["全网销量"], 1: ["全网销量", "第一品牌"]}


def test_a_moving_line_is_repeated_only_beside_new_text():
    frames = [
        [make_line("a", 0, 0)],
        [make_line("a", 1, 40)],
        [make_line("a", 2, 80), make_line("b", 2, 100)],
    ]
    lines = merge_frames(frames)
    assert [(line.text, line.quad[1]) for line in lines] == [("a", 0), ("a", 80), ("b", 100)]
    assert get_texts_by_frame(lines) == {0: ["a"], 2: ["a", "b"]}


def test_a_code_has_the_first_frame_that_shows_it(engine):
    frames = [Image.new("RGB", (300, 200), "white") for _ in range(3)]
    for frame, x in zip(frames[1:], (10, 150), strict=True):
        frame.paste(draw_code("https://example.com"), (x, 10))
    [code] = engine.read(encode_gif(*frames)).codes
    assert code.frame == 1
    assert code.quad[0] < 50


def test_text_and_codes_are_read_beyond_65535_rows(engine):
    image = Image.new("L", (400, 66_000), "white")
    draw_text(image, "全国包邮", (40, 65_700))
    for text, y in (("seam", 30_660), ("end", 65_800)):
        image.paste(draw_code(text), (20, y))
    page = engine.read(encode_image(image, compress_level=1))
    assert (page.text, [code.text for code in page.codes]) == ("全国包邮", ["seam", "end"])
    assert [code.quad[1] for code in page.codes] == pytest.approx([30_676, 65_816], abs=2)
