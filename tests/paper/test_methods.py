"""The paper's methods through the engine, with the shipped weights."""

import numpy as np
import pytest
from PIL import Image

from mser_ocr import Engine
from mser_ocr.errors import UserError
from mser_ocr.evaluation.box_scores import BoxedText, Comparison, score_boxes
from mser_ocr.models import files
from mser_ocr.ocr.typeface import FONT
from mser_ocr.pipeline.extract.job import run_extract
from mser_ocr.settings import OcrSettings, load_settings
from tests.images import draw_png, draw_text
from tests.support import query_rows, write_file

MIXES = [{"preset": "paper"}, {"detector": "fast-rcnn"}, {"recogniser": "cnn"}]


@pytest.fixture(scope="module")
def paper():
    return Engine(OcrSettings(preset="paper"))


@pytest.mark.parametrize("mix", MIXES)
def test_the_shipped_parts_read_and_box_in_any_mix(mix):
    image = Image.new("RGB", (500, 200), "white")
    boxes = draw_text(image, "正品全国包邮", (30, 20)) + draw_text(image, "加厚5层", (30, 110))
    page = Engine(OcrSettings(**mix)).read(np.asarray(image))
    assert page.text == "正品全国包邮\n加厚5层"
    truth = BoxedText(list(page.text.replace("\n", "")), np.array(boxes, float))
    assert score_boxes([Comparison(truth, BoxedText.from_page(page))])["end_to_end_f1"] > 0.9


def test_large_text_and_text_on_a_seam_appear_once(paper):
    image = Image.new("RGB", (400, 1500), "white")
    draw_text(image, "特价", (30, 30), size=130)
    draw_text(image, "全国包邮", (30, 1188))
    assert paper.read(np.asarray(image)).text == "特价\n全国包邮"


@pytest.mark.parametrize("shape", [(1, 1), (1, 1500), (1500, 2), (120, 120, 3)])
def test_noise_has_no_text(paper, shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert paper.read(noise).status == "no_text"


def test_the_preset_adds_at_most_ten_megabytes():
    assert (
        sum(path.stat().st_size for path in files.list_model_files(OcrSettings(preset="paper")))
        < 10e6
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"recogniser": "ensemble"}, "ensemble does not ship.*mser-ocr train"),
        ({"detector": "lenet", "model": FONT.parent}, "lenet is not in .*font"),
        ({"recogniser": "cnn", "model": FONT.parent}, "detector.safetensors is missing"),
        ({"preset": "paper", "second_reader": "."}, "only with the default recogniser"),
    ],
)
def test_what_cannot_run_says_why(settings, cause):
    with pytest.raises(UserError, match=cause):
        Engine(OcrSettings(**settings))


def test_extract_runs_the_chosen_methods_and_records_their_fingerprint(cluster, tmp_path):
    write_file(tmp_path / "in/a.png", draw_png("全国包邮"))
    settings = load_settings(None, ocr={"preset": "paper"})
    run_extract(str(tmp_path / "in"), str(tmp_path / "out"), settings, cluster)
    rows = query_rows(tmp_path / "out", "SELECT text, model FROM images")
    assert rows == [("全国包邮", files.compute_fingerprint(settings.ocr))]
    assert rows[0][1] != files.compute_fingerprint(OcrSettings())
