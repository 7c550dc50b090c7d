"""The paper's trainers, for a fixed number of steps on pages with a small alphabet."""

import random

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from mser_ocr import Engine
from mser_ocr.cli.main import app
from mser_ocr.evaluation.box_scores import BoxedText
from mser_ocr.models import files
from mser_ocr.models.device import Device
from mser_ocr.ocr.typeface import FONT
from mser_ocr.paper.classifiers import NetworkEnsemble
from mser_ocr.paper.detector import propose_tiles
from mser_ocr.paper.filters import FILTERS
from mser_ocr.paper.networks import IS_CHARACTER
from mser_ocr.settings import OcrSettings
from mser_ocr.training.loop import Budget
from mser_ocr.training.paper.filter_trainers import train_filters
from mser_ocr.training.paper.recogniser_trainers import train_recognisers
from mser_ocr.training.paper.samples import CHARACTER, Glyphs, LabelledTile, sample_balanced
from mser_ocr.training.paper.trainer import Trainer
from mser_ocr.training.synthesis.boxed_pages import BoxedPage
from mser_ocr.training.synthesis.fonts import Fonts
from tests.images import draw_png, draw_text
from tests.support import write_file

ALPHABET = "全国包邮正品"
CPU = Device(torch.device("cpu"), torch.float32)
NETWORK_RECOGNISERS = ("cnn", "ensemble", "double", "transfer")


def draw_page(seed):
    rng, image = random.Random(seed), Image.new("RGB", (330, 140), "white")
    texts = ["".join(rng.sample(ALPHABET, len(ALPHABET))) for _ in range(2)]
    boxes = [
        draw_text(image, text, (rng.randint(10, 30), 10 + 60 * row), rng.randint(30, 44))
        for row, text in enumerate(texts)
    ]
    return BoxedPage(np.asarray(image), BoxedText([*"".join(texts)], np.vstack(boxes) * 1.0))


def build_samples(seeds):
    rng, pages = np.random.default_rng(0), [*map(draw_page, seeds)]
    tiles = [LabelledTile.from_tile(next(propose_tiles(page.pixels)), page) for page in pages]
    return tiles, [Glyphs.from_boxes(p.pixels, p.chars.boxes, p.chars.texts, rng) for p in pages]


@pytest.fixture(scope="module")
def directories(tmp_path_factory):
    """Model directories after one step of each network, and after a full budget."""
    tiles, glyphs = build_samples(range(10))
    fonts = Fonts(FONT.parent, ALPHABET, tmp_path_factory.mktemp("glyphs"))
    result = []
    for filter_steps, recogniser_steps in ((1, 1), (400, 300)):
        torch.manual_seed(0)
        result.append(directory := tmp_path_factory.mktemp("paper"))
        rng = np.random.default_rng(0)
        train_filters(tiles, Trainer(directory, Budget(steps=filter_steps), CPU, rng, 32))
        trainer = Trainer(directory, Budget(steps=recogniser_steps), CPU, rng, 16)
        train_recognisers(glyphs, fonts, trainer)
    return result


@pytest.fixture(scope="module")
def held_out():
    return build_samples(range(100, 104))


@torch.inference_mode()
def measure_filter(name, directory, tiles):
    character_filter = FILTERS[name](directory / files.get_paper_file_name(name), CPU)
    outputs = np.vstack([character_filter.score_boxes(tile.pixels, tile.boxes) for tile in tiles])
    overlaps = np.concatenate([tile.targets[:, 0] for tile in tiles])
    indices = sample_balanced(overlaps, 1000, np.random.default_rng(0))
    return np.mean((outputs[indices, IS_CHARACTER] > 0) == (overlaps[indices] >= CHARACTER))


@torch.inference_mode()
def measure_recogniser(name, directory, glyphs):
    classifier = NetworkEnsemble(directory / files.get_paper_file_name(name), CPU)
    return np.mean(classifier.classify_glyphs(glyphs.pixels)[0][:, 0] == glyphs.codes)


@pytest.mark.parametrize("name", ["lenet", "fast-rcnn"])
def test_training_improves_a_filters_accuracy(directories, held_out, name):
    before, after = (measure_filter(name, directory, held_out[0]) for directory in directories)
    assert after >= max(0.85, before + 0.15)


@pytest.mark.parametrize("name", NETWORK_RECOGNISERS)
def test_training_improves_a_recognisers_accuracy(directories, held_out, name):
    glyphs = Glyphs.from_parts(held_out[1])
    before, after = (measure_recogniser(name, directory, glyphs) for directory in directories)
    assert after >= max(0.6, before + 0.2)


@pytest.mark.parametrize(
    ("detector", "recogniser"),
    [("hog-svm", "cnn-hog"), ("lenet", "cnn"), ("fast-rcnn", "transfer")],
)
def test_the_trained_methods_read_an_image(directories, detector, recogniser):
    settings = OcrSettings(model=directories[1], detector=detector, recogniser=recogniser)
    assert Engine(settings).read(draw_png("全国包邮")).text == "全国包邮"


def test_the_command_trains_every_method_and_prints_the_tables(tmp_path):
    write_file(tmp_path / "real/a.png", draw_png("全国包邮"))
    write_file(tmp_path / "real/a.txt", "38,48,202,48,202,92,38,92,全国包邮")
    flags = [f"--{name}={tmp_path / 'real'}" for name in ("labelled", "test-labelled")]
    arguments = ["train", str(tmp_path), "--preset=paper", "--minutes=0.001", "--seed=1", *flags]
    output = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert all(f"### {title}" in output for title in ("Table 1", "Table 4", "Recognisers"))
    for name in (*FILTERS, *NETWORK_RECOGNISERS, "cnn-hog"):
        assert (tmp_path / files.get_paper_file_name(name)).is_file()
        assert f"| {name}" in output
