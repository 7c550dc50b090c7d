"""Chaining, proposals and the filter on chains, without the engine."""

import random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mser_ocr.models import checkpoint, files
from mser_ocr.models.bigrams import Bigrams
from mser_ocr.models.character_net import CharacterNet, prepare_inference
from mser_ocr.ocr.loose_characters.chaining import is_regular, link_cells
from mser_ocr.ocr.loose_characters.merging import replace_fragments, split_at_clean_lines
from mser_ocr.ocr.loose_characters.pyramid import Pyramid
from mser_ocr.ocr.loose_characters.validation import select_text_cells
from mser_ocr.ocr.recognition.result import RecognitionResult
from mser_ocr.page import Char, Line
from mser_ocr.training.synthesis.layouts import LAYOUTS

seeded = settings(derandomize=True, deadline=None, max_examples=60)
BIGRAMS = Bigrams.count(["全网最低价", "厂家直销", "天地人和"] * 20)


def make_cells(*rows):
    return np.array([(x, y, side, 0) for x, y, side in rows], float)


def make_line(text, cells):
    boxes = np.hstack([cells[:, :2] - cells[:, 2:3] / 2, cells[:, :2] + cells[:, 2:3] / 2])
    (x0, y0), (x1, y1) = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    chars = [Char(char, 1, box) for char, box in zip(text, boxes.tolist(), strict=True)]
    return Line(text, 1, [x0, y0, x1, y0, x1, y1, x0, y1], 0, chars)


@seeded
@given(st.sampled_from(list(LAYOUTS)), st.integers(4, 8), st.integers(0, 10_000))
def test_shuffled_cells_of_any_layout_are_linked_in_reading_order(layout, count, seed):
    cells = LAYOUTS[layout](count, random.Random(seed))
    [chain] = link_cells(np.random.default_rng(seed).permutation(cells))
    assert chain.tolist() == cells.tolist()


@seeded
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), unique=True, max_size=30))
def test_no_cell_is_in_two_chains(centres):
    cells = np.array([(x, y, 1, 0) for x, y in centres], float).reshape(-1, 4)
    linked = [tuple(cell) for chain in link_cells(cells) for cell in chain]
    assert len(linked) == len(set(linked))


def test_a_paragraph_gives_regular_rows_and_no_u_turn():
    chains = link_cells(make_cells(*((x, 1.2 * y, 1) for x, y in np.ndindex(4, 3))))
    assert [len(chain) for chain in chains] == [4, 4, 4]
    assert all(map(is_regular, chains))


@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (255, 0), ((255, 0, 0), (0, 130, 0))])
@pytest.mark.parametrize("expected_side", [24, 40, 100])
def test_mser_proposes_a_blob_and_its_patch_is_centred(ink, ground, expected_side):
    pixels = np.full((300, 400, 3), ground, np.uint8)
    pixels[140:180, 200:240] = ink
    pyramid = Pyramid.from_region(pixels, np.array([60, 50, 380, 290]), expected_side)
    cell = pyramid.propose_cells()[-1]
    assert cell[:3] == pytest.approx((220, 160, 46), abs=7)
    [patch] = pyramid.sample_patches(np.array([[220, 160, 40, 0.5]])).astype(int)
    assert np.argwhere(abs(patch - patch[0, 0]) > 60).mean(0) == pytest.approx(15.5, abs=0.6)


@pytest.mark.parametrize(
    ("text", "confidences", "expected"),
    [
        ("全网最低价", [1, 0.85, 0.85, 1, 0.85], "全网最低价"),
        ("全网最低价", [0.85] * 5, ""),
        ("全网最低一", [1] * 5, "全网最低"),
        ("薇芯领取", [0.99] * 4, "薇芯领取"),
        ("薇芯领取", [0.8] * 4, ""),
        ("丁全网最低(", [0.8, 1, 1, 1, 1, 1], "全网最低"),
        ("全网丁低价", [1, 1, 0.2, 1, 1], "全网丁低价"),
        ("全网&低价", [1] * 5, ""),
        ("全丁最丁价", [1, 0.2, 1, 0.2, 1], ""),
        ("12网34", [1] * 5, ""),
    ],
)
def test_a_chain_must_be_certain_or_supported_by_bigrams(text, confidences, expected):
    codes = np.array([*map(ord, text)])[:, None]
    result = RecognitionResult(None, codes[:, 0], codes, np.array(confidences)[:, None], None, None)
    assert "".join(map(chr, codes[select_text_cells(result, BIGRAMS), 0])) == expected


def test_a_chain_does_not_join_two_ordinary_lines():
    chain = make_cells((20, 40, 40), (60, 40, 40), (95, 45, 30), (125, 45, 30))
    lines = [make_line("厂家", chain[:2]), make_line("直销", chain[2:])]
    assert split_at_clean_lines(chain, lines) == []


@pytest.mark.parametrize(
    ("first", "text", "is_replaced"),
    [("厂", "厂家直销", True), ("天", "天家直销", False), ("厂", "厂家真销", False)],
)
def test_a_large_character_joins_an_ordinary_line_only_in_a_word(first, text, is_replaced):
    chain = make_cells((50, 50, 100), (120, 80, 40), (160, 80, 40), (200, 80, 40))
    other = make_line("天地", make_cells((20, 300, 40), (60, 300, 40)))
    lines = [make_line(first, chain[:1]), make_line("家直销", chain[1:]), other]
    line = make_line(text, chain)
    expected = [other, line] if is_replaced else lines
    assert replace_fragments(lines, line, chain, BIGRAMS) == expected


@torch.inference_mode()
def test_the_matrix_form_of_the_network_gives_the_same_outputs():
    network = checkpoint.load_network(CharacterNet(), files.SHIPPED / files.CHARACTERS).eval()
    patches = 255 * torch.rand(5, 32, 32, generator=torch.Generator().manual_seed(0)) ** 3
    expected = network(patches)
    assert torch.allclose(prepare_inference(network)(patches), expected, atol=1e-3)
