"""The trainers of the box regression and of the loose-character filter."""

import random
import string

import numpy as np
import pytest
import torch

from mser_ocr import Engine
from mser_ocr.evaluation.box_scores import BoxedText, Comparison, score_boxes
from mser_ocr.models import checkpoint, files
from mser_ocr.models.character_net import CharacterNet
from mser_ocr.ocr.typeface import FONT
from mser_ocr.settings import OcrSettings
from mser_ocr.training.alphabet import build_default_alphabet
from mser_ocr.training.box_trainer import train_boxes
from mser_ocr.training.character_trainer import compute_losses, render_example, train_characters
from mser_ocr.training.loop import Budget
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.boxed_pages import render_page
from mser_ocr.training.synthesis.corpus import Corpus
from mser_ocr.training.synthesis.fonts import Fonts
from tests.images import draw_png


@pytest.fixture(scope="module")
def assets(tmp_path_factory):
    alphabet = build_default_alphabet()[:1500] + string.ascii_letters
    fonts = Fonts(FONT.parent, alphabet, tmp_path_factory.mktemp("glyphs"))
    return SynthesisAssets(fonts, Corpus(alphabet, [], []), [])


def test_the_shipped_box_regression_fits_rendered_characters(assets):
    rng = random.Random(0)
    pages = [render_page(assets, rng) for _ in range(3)]
    pairs = zip(pages, Engine().read_many(page.pixels for page in pages), strict=True)
    comparisons = [Comparison(page.chars, BoxedText.from_page(read)) for page, read in pairs]
    assert score_boxes(comparisons)["end_to_end_f1"] >= 0.88


def test_a_model_directory_uses_its_trained_box_regression(assets, tmp_path):
    for name in (files.DETECTOR, files.READER, files.BIGRAMS):
        (tmp_path / name).symlink_to(files.SHIPPED / name)
    before = files.compute_fingerprint(OcrSettings(model=tmp_path))
    train_boxes(tmp_path, assets, 0.005, seed=0)
    retrained = Engine(OcrSettings(model=tmp_path))
    assert retrained.fingerprint != before
    assert retrained.read(draw_png("全国包邮")).text == "全国包邮"


def test_training_lowers_the_character_filters_error_on_other_pages(assets, tmp_path):
    rng = random.Random(99)
    held_out = [render_example(assets, rng) for _ in range(32)]

    @torch.inference_mode()
    def measure_error(directory):
        network = checkpoint.load_network(CharacterNet(), directory / files.CHARACTERS).eval()
        losses = compute_losses(network, held_out, np.random.default_rng(0))
        return float(losses["cell"] + losses["angle"])

    errors = []
    for steps in (1, 60):
        train_characters(tmp_path, assets, Budget(steps=steps), seed=0)
        errors.append(measure_error(tmp_path))
    assert measure_error(files.SHIPPED) < errors[1] < 0.85 * errors[0]
