import random

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from mser_ocr import Engine
from mser_ocr.cli.main import app
from mser_ocr.evaluation.labels import load_labelled_images
from mser_ocr.evaluation.scores import score_images
from mser_ocr.models import checkpoint, files
from mser_ocr.models.line_net import LineNet
from mser_ocr.models.reader_net import ReaderNet, ReaderSize
from mser_ocr.ocr.typeface import FONT
from mser_ocr.settings import OcrSettings
from mser_ocr.training.alphabet import FULL_WIDTH, build_default_alphabet
from mser_ocr.training.detector_trainer import compute_detector_losses, render_detector_batch
from mser_ocr.training.reader_batches import ReaderBatchRenderer
from mser_ocr.training.reader_trainer import compute_reader_losses
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.corpus import Corpus
from mser_ocr.training.synthesis.fonts import Fonts
from tests.images import draw_png, draw_text


@pytest.fixture(scope="module")
def glyph_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("glyphs")


@pytest.fixture(scope="module")
def assets(glyph_cache):
    alphabet = build_default_alphabet()
    fonts = Fonts(FONT.parent, alphabet + FULL_WIDTH, glyph_cache)
    return SynthesisAssets(fonts, Corpus(alphabet, [], []), [])


@pytest.fixture
def run_train(tmp_path, glyph_cache):
    """Runs `train` in this process, and returns the model directory."""

    def run_command(*options):
        model = tmp_path / "model"
        model.mkdir()
        (model / "glyph-cache").symlink_to(glyph_cache)
        arguments = ["train", model, "--seed", 1, "--device", "cpu", *options]
        result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return model

    return run_command


def write_labelled_images(directory, sizes, text, printed_text):
    directory.mkdir()
    for size in sizes:
        image = Image.new("RGB", (320, 140), "white")
        boxes = np.array(draw_text(image, printed_text, (40, 30), size))
        (left, top), (right, bottom) = boxes[:, :2].min(0) - 2, boxes[:, 2:].max(0) + 2
        image.save(directory / f"{size}.png")
        row = (left, top, right, top, right, bottom, left, bottom, text)
        (directory / f"{size}.txt").write_text(",".join(map(str, row)), "utf-8")
    return directory


def measure_recall(model, directory):
    engine = Engine(OcrSettings(model=model, device="cpu"))
    images = load_labelled_images(directory)
    return score_images((labels, engine.read(path).lines) for path, labels in images)["term_recall"]


def test_fine_tuning_learns_a_shops_private_glyphs(run_train, tmp_path):
    # This shop's typeface draws 国 as 囍.
    train = write_labelled_images(tmp_path / "train", (30, 38, 46), "全国包邮", "全囍包邮")
    test = write_labelled_images(tmp_path / "test", (34, 42), "全国包邮", "全囍包邮")
    steps = "--detector-steps", 0, "--reader-steps", 14, "--batch-size", 1
    model = run_train("--labelled", train, "--no-large-reader", *steps)
    assert measure_recall(files.SHIPPED, test) < 0.4
    assert measure_recall(model, test) == 1
    assert Engine(OcrSettings(model=model)).read(draw_png("厂家直销")).text == "厂家直销"


def test_weights_that_score_worse_on_held_out_images_are_rejected(run_train, tmp_path):
    labelled = write_labelled_images(tmp_path / "train", range(30, 40), "全国包邮", "全国包邮")
    steps = "--detector-steps", 0, "--reader-steps", 2, "--batch-size", 1
    model = run_train("--labelled", labelled, "--rate", 50, "--large-reader", *steps)
    assert (model / files.READER).read_bytes() == (files.SHIPPED / files.READER).read_bytes()
    assert not (model / files.LARGE_READER).exists()
    assert len(list(model.glob("*reader-rejected.safetensors"))) == 2


def test_training_from_scratch_lowers_the_detectors_validation_loss(run_train, assets):
    model = run_train("--scratch", "--detector-steps", 16, "--reader-steps", 0, "--batch-size", 2)
    torch.manual_seed(1)  # the same initial weights
    batch = [*map(torch.from_numpy, render_detector_batch(assets, 4, random.Random(0)))]
    with torch.no_grad():
        before, after = (
            sum(compute_detector_losses(network, batch).values())
            for network in (LineNet(), checkpoint.load_detector(model))
        )
    assert after < 0.9 * before


def test_distillation_flows_only_from_a_better_large_reader(assets):
    trained = checkpoint.load_reader(files.SHIPPED)
    untrained = ReaderNet(trained.alphabet, ReaderSize((8, 8, 8, 8), (0, 0), (), 8, 8, 64))
    arrays = ReaderBatchRenderer(trained.alphabet, assets, [], 1).render_batch(random.Random(0))
    batch = [*map(torch.from_numpy, arrays)]
    with torch.no_grad():
        assert compute_reader_losses(trained, untrained, batch)["distillation"] == 0
    distillation = compute_reader_losses(untrained, trained, batch)["distillation"]
    distillation.backward()
    assert distillation > 1
    assert untrained.class_head.weight.grad.any()
    assert trained.class_head.weight.grad is None
