import random

import numpy as np
import pytest

from mser_ocr.models import reader_net
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.typeface import FONT
from mser_ocr.training.alphabet import ASCII, GREEK, HIRAGANA, KATAKANA
from mser_ocr.training.reader_batches import IGNORED, ReaderBatchRenderer
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.corpus import Corpus, load_stock_phrases
from mser_ocr.training.synthesis.fonts import Fonts
from mser_ocr.training.synthesis.line_samples import render_line
from mser_ocr.training.synthesis.page_samples import render_page_sample
from mser_ocr.training.synthesis.real_lines import RealLine, augment_real_line

ALPHABET = "".join(
    dict.fromkeys(ASCII + GREEK + HIRAGANA + KATAKANA + "".join(load_stock_phrases()))
)


@pytest.fixture(scope="module")
def assets(tmp_path_factory):
    fonts = Fonts(FONT.parent, ALPHABET, tmp_path_factory.mktemp("glyphs"), worker_count=1)
    return SynthesisAssets(fonts, Corpus(ALPHABET, [], []), [])


def test_every_rendered_character_has_a_centre_inside_its_crop(assets):
    rng = random.Random(0)
    samples = [render_line(assets, rng) for _ in range(600)]
    for sample in samples:
        height, width = sample.pixels.shape[:2]
        assert (height, width % reader_net.STRIDE) == (reader_net.HEIGHT, 0)
        assert len(sample.centres) == len(sample.text) > 0
        assert 0 < sample.centres.min() <= sample.centres.max() < width
    characters = {char for sample in samples for char in sample.text}
    assert all(characters & set(script) for script in (GREEK, HIRAGANA, KATAKANA))


def test_class_targets_lie_on_centre_marks(assets):
    _, marks, characters = ReaderBatchRenderer(ALPHABET, assets, [], 4).render_batch(
        random.Random(0)
    )
    frames = characters[characters[:, 1] != IGNORED, 0]
    centre_marks = marks[..., reader_net.CENTRE].max(2).ravel()
    assert len(frames) > 150
    assert np.median(centre_marks[frames]) > 0.9
    assert centre_marks[frames].min() > 0.1


def test_a_real_line_is_cropped_to_substrings_with_matching_centres():
    offsets = np.array([-60, -20, 20, 60.0])
    line = RealLine(
        np.zeros((99, 300, 3), np.uint8), LineBox(150, 50, 160, 40, 0), "全国包邮", offsets
    )
    samples = [augment_real_line(line, random.Random(seed)) for seed in range(100)]
    assert {"全国包邮", "国包", "邮"} <= {sample.text for sample in samples}
    for sample in samples:
        even = (np.arange(len(sample.text)) + 0.5) / len(sample.text)
        assert np.abs(sample.centres / sample.pixels.shape[1] - even).max() < 0.17


def test_a_page_depends_only_on_its_seed(assets):
    for seed in range(30):
        first, second = (render_page_sample(assets, 160, random.Random(seed)) for _ in range(2))
        assert first.pixels.shape == (160, 160, 3)
        assert first.lines == second.lines != []
