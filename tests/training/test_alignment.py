import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mser_ocr.models import checkpoint, files
from mser_ocr.models.device import Device
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.training.alignment import align_characters, align_real_lines
from mser_ocr.training.synthesis.assets import Photo
from tests.images import draw_text


@settings(derandomize=True, deadline=None)
@given(st.text("正品il8", min_size=1, max_size=12), st.randoms())
def test_alignment_finds_clear_peaks_in_order(text, rng):
    peaks = np.cumsum([rng.randint(11, 14) for _ in text]) - 3
    scores = np.full((len(text), peaks[-1] + 10), -99.0)
    scores[np.arange(len(text)), peaks] = 0
    assert np.abs(align_characters(text, scores, margin=4) - peaks).max() < 4


def test_an_outlier_is_snapped_to_the_pitch():
    scores = np.full((5, 80), -99.0)
    scores[np.arange(5), [10, 25, 44, 55, 70]] = 0
    assert abs(align_characters("全国包邮价", scores, margin=3)[2] - 40) < 1


def test_labelled_lines_are_aligned_to_their_glyphs():
    image, texts = Image.new("RGB", (500, 200), "white"), ("满38元包邮", "Size尺码XL")
    glyphs = [np.array(draw_text(image, text, (30, 20 + 80 * i))) for i, text in enumerate(texts)]
    lines = []
    for text, boxes in zip(texts, glyphs, strict=True):
        start, end = boxes[:, :2].min(0), boxes[:, 2:].max(0)
        lines.append((LineBox(*(start + end) / 2, *(end - start + 4), 0), text))
    photo = Photo(np.asarray(image), lines, [], np.asarray(image))
    device = Device(torch.device("cpu"), torch.float32)
    aligned = align_real_lines([photo], checkpoint.load_reader(files.SHIPPED), device)
    for line, boxes in zip(aligned, glyphs, strict=True):
        assert np.abs(line.box.x + line.offsets - boxes[:, ::2].mean(1)).max() < 5
