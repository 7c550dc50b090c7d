from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

from mser_ocr import Engine
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.recognition.crops import Crop
from mser_ocr.ocr.recognition.result import RecognitionResult
from mser_ocr.ocr.recognition.spans import find_uncertain_span
from tests.images import draw_png

IMAGE = np.zeros((64, 640, 3), np.uint8)
LINE = [LineBox(320, 32, 640, 64, 0)]


def make_result(text, confidences=(), pieces=LINE, image_columns=None):
    """By default, characters are 64 px apart in the image. `confidences` maps indexes to values."""
    crop = Crop.from_image(IMAGE, pieces)
    x = 32 + 64 * np.arange(len(text)) if image_columns is None else np.array(image_columns)
    columns = ((x - pieces[0].x) / pieces[0].length + 0.5) * crop.width
    best = np.array([dict(confidences).get(index, 0.99) for index in range(len(text))])
    candidates = np.array([(ord(char), ord("口")) for char in text], int).reshape(-1, 2)
    probabilities = np.column_stack([best, (1 - best) / 9])
    return RecognitionResult(crop, columns, candidates, probabilities, best < 0, np.zeros(4))


def get_text(result):
    return "".join(map(chr, result.candidates[:, 0]))


@pytest.mark.parametrize(
    ("text", "confidences"),
    [("正品保证", {}), ("SALE", {1: 0.4}), ("正品", {0: 0.1, 1: 0.1}), ("", {})],
    ids=["confident", "latin", "illegible", "empty"],
)
def test_lines_that_get_no_second_pass(text, confidences):
    result = make_result(text, confidences)
    assert find_uncertain_span(result, result) is None


@pytest.mark.parametrize(
    ("second_text", "second_columns", "expected"),
    [
        ("证全国包邮", [224, 288, 352, 416, 480], "正品保证全国包邮到家"),
        ("证全包邮", [224, 288, 416, 480], "正品保证全包邮到家"),
        ("错全国包错", [224, 288, 352, 416, 480], "正品保证全国包邮到家"),
        ("", [], "正品保证全圆包邮到家"),
    ],
    ids=["substitution", "deletion", "context is not replaced", "nothing read"],
)
def test_the_second_pass_replaces_only_the_uncertain_span(second_text, second_columns, expected):
    first = make_result("正品保证全圆包邮到家", {5: 0.4})
    span = find_uncertain_span(first, first)
    pieces = span.get_pieces(1)
    assert pieces[0].x == pytest.approx(352)
    assert 5 * 64 < pieces[0].length < 7 * 64
    merged = span.merge_results([make_result(second_text, {}, pieces, second_columns)], weight=3)
    assert get_text(merged) == expected
    assert merged.crop is first.crop
    assert np.abs(merged.columns[:, None] - first.columns).min(1).max() < 1


def test_the_large_reader_overrides_the_small_one_only_where_that_is_uncertain(engine):
    """The shipped reader stands in for a large one, behind a first pass that misreads 国."""
    reader = engine.recogniser.reader

    class MisreadingReader:
        def read(self, crops):
            results = reader.read(crops)
            for result in chain(*results):
                is_misread = result.candidates[:, 0] == ord("国")
                result.candidates[is_misread, 0], result.probabilities[is_misread, 0] = (
                    ord("圆"),
                    0.5,
                )
            return results

    def read_text(large_reader):
        recogniser = replace(
            engine.recogniser, reader=MisreadingReader(), large_reader=large_reader
        )
        return Engine(recogniser=recogniser).read(draw_png("正品保证全国包邮")).text

    assert (read_text(None), read_text(reader)) == ("正品保证全圆包邮", "正品保证全国包邮")
