"""The shipped weights, end to end."""

import random
import shutil

import numpy as np
import pytest
import zxingcpp
from PIL import Image

from mser_ocr import Engine
from mser_ocr.errors import UserError
from mser_ocr.models.files import DETECTOR, READER, SHIPPED
from mser_ocr.settings import OcrSettings
from tests.images import draw_banner, draw_png, draw_text, encode_image
from tests.support import REPOSITORY


def read_text(engine, image):
    return engine.read(np.asarray(image)).text


def compute_iou(a, b):
    def compute_area(x0, y0, x1, y1):
        return max(0, x1 - x0) * max(0, y1 - y0)

    shared = compute_area(*np.maximum(a, b)[:2], *np.minimum(a, b)[2:])
    return shared / (compute_area(*a) + compute_area(*b) - shared)


def test_a_path_bytes_and_an_array_read_alike(engine, tmp_path):
    (tmp_path / "a").write_bytes(draw_png("全国包邮"))
    page = engine.read(tmp_path / "a")
    assert (page.status, page.text, page.width, page.height) == ("ok", "全国包邮", 240, 140)
    assert (
        page
        == engine.read(draw_png("全国包邮"))
        == engine.read(np.asarray(draw_banner("全国包邮")))
    )
    assert engine.read(tmp_path / "missing").error.code == "not_found"


def test_a_batch_reads_as_its_images_do_alone(engine):
    sources = [*sorted((REPOSITORY / "examples/images").iterdir()), b"junk"]
    batched = [(page.status, page.text) for page in engine.read_many(sources)]
    assert batched == [(page.status, page.text) for page in map(engine.read, sources)]
    assert {status for status, _ in batched} == {"ok", "no_text", "failed"}


@pytest.mark.parametrize(
    "text",
    ["Free Shipping 100% Cotton", "售价¥59", "水温40℃", "尺寸30×20cm", "優質服務"],
)
def test_characters(engine, text):
    assert read_text(engine, draw_banner(text)) == text


@pytest.mark.parametrize("text", ["加薇芯", "全网醉便宜", "蕞好的产品", "销量弟一", "正品保正"])
def test_a_clearly_printed_evasion_is_not_corrected(engine, text):
    assert read_text(engine, draw_banner(text)) == text


@pytest.mark.parametrize("pitch", [56, 112, 156])
@pytest.mark.parametrize("text", ["销量第一", "一件代发", "第一品牌", "厂家直销"])
def test_a_character_with_little_ink_is_kept(engine, text, pitch):
    image = Image.new("RGB", (80 + 4 * pitch, 160), "white")
    for column, char in enumerate(text):
        draw_text(image, char, (40 + pitch * column, 40), size=56)
    assert read_text(engine, image) == text


@pytest.mark.parametrize(
    ("rows", "min_accuracy"), [(range(0xB0, 0xD7), 0.95), (range(0xD8, 0xF8), 0.85)]
)
def test_common_and_rare_characters_with_no_words_to_help(engine, rows, min_accuracy):
    rng = random.Random(0)
    codes = [bytes([rng.choice(rows), rng.randrange(0xA1, 0xFF)]) for _ in range(200)]
    lines = [b"".join(codes[start : start + 8]).decode("gb2312") for start in range(0, 200, 8)]
    correct_count = sum(
        len(set(line) & set(read_text(engine, draw_banner(line)))) for line in lines
    )
    assert correct_count / 200 >= min_accuracy


@pytest.mark.parametrize("degrees", [15, -30, 60, 90, 135, 180, 270])
def test_any_angle(engine, degrees):
    rotated = draw_banner("厂家直销正品").rotate(
        degrees, Image.Resampling.BICUBIC, True, fillcolor="white"
    )
    assert read_text(engine, rotated) == "厂家直销正品"


def test_vertical_lines_are_read_from_the_right(engine):
    image = Image.new("RGB", (300, 300), "white")
    for x, text in ((190, "新款上市"), (80, "全国包邮")):
        for row, char in enumerate(text):
            draw_text(image, char, (x, 40 + 44 * row))
    assert read_text(engine, image) == "新款上市\n全国包邮"


def test_spaced_tiny_and_huge_text(engine):
    image = Image.new("RGB", (760, 760), "white")
    for column, char in enumerate("新款上市"):
        draw_text(image, char, (40 + 110 * column, 20))
    draw_text(image, "支持七天无理由退换", (40, 100), size=13)
    draw_text(image, "赠", (150, 120), size=420)
    assert read_text(engine, image) == "新款上市\n支持七天无理由退换\n赠"


@pytest.mark.parametrize("size", [180, 340, 560])
@pytest.mark.parametrize("text", ["赠", "福", "最低", "包邮"])
def test_a_huge_character_is_not_read_as_its_parts(engine, text, size):
    image = Image.new("RGB", (size * len(text) + 200, 760), "white")
    draw_text(image, text, (70, 40), size)
    assert read_text(engine, image) == text


@pytest.mark.parametrize("size", [11, 13, 16, 20])
def test_a_lone_small_line_is_not_also_read_as_a_huge_stroke(engine, size):
    image = Image.new("RGB", (750, 300), "white")
    draw_text(image, "本店商品支持七天无理由退换", (80, 120), size)
    assert read_text(engine, image) == "本店商品支持七天无理由退换"


def test_each_line_of_a_tall_page_appears_once_and_whole(engine):
    image = Image.new("RGB", (400, 4000), "white")
    lines = [f"产品编号{1000 + 7 * row}" for row in range(105)]
    for row, text in enumerate(lines):
        draw_text(image, text, (30, 20 + 37 * row), size=24)
    assert read_text(engine, image).replace(" ", "").split() == lines


def test_character_boxes_are_tight_with_and_without_mser(engine):
    image = Image.new("RGB", (700, 300), "white")
    expected_boxes = draw_text(image, "买一送二日用品", (30, 30), 56) + draw_text(
        image, "容量500ml,特价", (30, 160), 48
    )

    def compute_mean_iou(reader):
        boxes = [char.box for line in reader.read(np.asarray(image)).lines for char in line.chars]
        return np.mean(
            [max(compute_iou(box, expected) for box in boxes) for expected in expected_boxes]
        )

    assert compute_mean_iou(engine) > 0.9
    assert compute_mean_iou(Engine(OcrSettings(mser=False))) > 0.9
    [(_, [steps])] = engine.trace([np.asarray(image)])
    assert len(steps.kept) >= len(expected_boxes)


def test_an_animation_gives_each_line_once_with_its_frame(engine):
    first, *rest = (draw_banner(text) for text in ("全国包邮", "厂家直销", "全国包邮", "限时特价"))
    page = engine.read(encode_image(first, "GIF", save_all=True, append_images=rest))
    assert [(x.text, x.frame) for x in page.lines] == [
        ("全国包邮", 0),
        ("厂家直销", 1),
        ("限时特价", 3),
    ]


def test_text_of_the_backgrounds_brightness(engine):
    assert read_text(engine, draw_banner("限时特价", (255, 0, 0), (0, 130, 0))) == "限时特价"


def test_qr_codes_are_stored(engine):
    code = zxingcpp.create_barcode("https://example.com/店", zxingcpp.BarcodeFormat.QRCode)
    page = engine.read(np.asarray(code.to_image(scale=4)))
    assert ([detected.text for detected in page.codes], page.text) == (
        ["https://example.com/店"],
        "",
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (300, 300, 3)])
def test_noise_has_no_text(engine, shape):
    assert (
        engine.read(np.random.default_rng(0).integers(0, 256, shape, np.uint8)).status == "no_text"
    )


def test_small_print_keeps_its_boxes_over_many_strips(engine):
    image = Image.new("RGB", (790, 1300), "white")
    text = "本店所售商品均支持七天无理由退换货" * 3
    expected_boxes = [draw_text(image, text, (10, 10 + 40 * row), size=14) for row in range(32)]
    [(page, [steps])] = engine.trace([np.asarray(image)])
    for line, boxes in zip(page.lines, expected_boxes, strict=True):
        assert (
            np.mean([max(compute_iou(c.box, expected) for expected in boxes) for c in line.chars])
            > 0.75
        )
    assert steps.kept[:, 3].max() > expected_boxes[-1][0][1]


def test_a_file_of_another_network_is_named(tmp_path):
    shutil.copytree(SHIPPED, tmp_path, dirs_exist_ok=True)
    shutil.copyfile(SHIPPED / DETECTOR, tmp_path / READER)
    with pytest.raises(UserError, match=r"reader\.safetensors holds another network"):
        Engine(OcrSettings(model=tmp_path))
