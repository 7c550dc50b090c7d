import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from mser_ocr import Engine
from mser_ocr.errors import UserError
from mser_ocr.ocr.recognition import second_reader
from mser_ocr.settings import OcrSettings
from tests.images import draw_text, encode_image
from tests.support import query_rows, run_cli, write_file


def make_model_directory(directory):
    """The hub's layout, from the copy of the model in the rapidocr package."""
    sys.modules.setdefault("openvino_telemetry", None)
    import openvino

    packaged = Path(find_spec("rapidocr").origin).parent / "models/PP-OCRv6_rec_small.onnx"
    shutil.copyfile(packaged, directory / "inference.onnx")
    characters = openvino.Core().read_model(packaged).get_rt_info(["framework", "character"])
    config = {"PostProcess": {"character_dict": characters.astype(str).rstrip("\n").split("\n")}}
    (directory / "inference.yml").write_text(yaml.dump(config, Dumper=yaml.CDumper))
    return str(directory)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return make_model_directory(tmp_path_factory.mktemp("second"))


def test_its_result_replaces_a_low_confidence_one_and_keeps_the_boxes(
    engine, directory, monkeypatch
):
    monkeypatch.setattr(second_reader, "_MIN_CHARACTER_CONFIDENCE", 2)  # send every line
    image = Image.new("RGB", (400, 140), "white")
    truth = draw_text(image, "正品，全国包邮", (40, 40), size=28)
    # Our reader has no class for the full-width comma.
    assert "，" not in engine.read(np.asarray(image)).text
    [line] = Engine(OcrSettings(second_reader=directory)).read(np.asarray(image)).lines
    assert line.text == "正品，全国包邮"
    assert np.abs(np.subtract([char.box for char in line.chars], truth)[3:]).max() <= 4


def test_it_is_shipped_to_executors_and_is_part_of_the_fingerprint(engine, directory, tmp_path):
    image = Image.new("RGB", (300, 140), "white")
    draw_text(image, "全国包邮", (40, 40))
    write_file(tmp_path / "in/a.png", encode_image(image))
    run_cli("extract", tmp_path / "in", tmp_path / "out", "--second-reader", directory)
    [(text, model)] = query_rows(tmp_path / "out", "SELECT text, model FROM images")
    assert text == "全国包邮"
    assert model != engine.fingerprint


def test_a_wrong_directory_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"inference\.onnx is missing"):
        Engine(OcrSettings(second_reader=str(tmp_path)))
    with pytest.raises(UserError, match="neither a directory nor a hub name"):
        Engine(OcrSettings(second_reader=str(tmp_path / "mistyped")))
