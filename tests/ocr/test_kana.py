import numpy as np
import pytest

from mser_ocr.ocr.recognition.kana import correct_kana
from mser_ocr.ocr.recognition.result import RecognitionResult
from tests.images import draw_png


def correct_text(text, columns=None, confidences=None):
    columns = np.array(columns or range(0, 30 * len(text), 30))
    probabilities = np.array(confidences or [0.9] * len(text))[:, None]
    candidates = np.array([[ord(char)] for char in text])
    result = RecognitionResult(None, columns, candidates, probabilities, columns < 0, None)
    return "".join(map(chr, correct_kana(result).candidates[:, 0]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("销量第ー", "销量第一"),
        ("进ロ强カ", "进口强力"),
        ("口一ション", "ローション"),
        ("サポ一タ一", "サポーター"),
        ("セット一式", "セット一式"),
        ("洗浄力アップ", "洗浄力アップ"),
        ("第2天ヌ回来", "第2天又回来"),
        ("第一の店", "第一の店"),
    ],
)
def test_a_lookalike_takes_the_script_of_its_neighbours(text, expected):
    assert correct_text(text) == expected


def test_the_second_mark_of_a_kana_is_dropped_but_narrow_letters_stay():
    assert correct_text("クリlムil", [0, 25, 36, 60, 85, 92], [1, 1, 0.6, 1, 1, 1]) == "クリムil"


@pytest.mark.parametrize(("first", "expected"), [("领", "领世"), ("ま", "ませ")])
def test_a_lone_kana_yields_to_a_less_likely_chinese_candidate(first, expected):
    candidates = np.array([[ord(first), ord("x")], [ord("せ"), ord("世")]])
    probabilities, columns = np.array([[1, 0], [0.9, 0.1]]), np.array([0, 30])
    result = RecognitionResult(None, columns, candidates, probabilities, columns < 0, None)
    assert "".join(map(chr, correct_kana(result).candidates[:, 0])) == expected


@pytest.mark.parametrize(("first", "expected"), [("シ", "ショ"), ("マ", "マヨ")])
def test_a_digraph_takes_the_small_kana_if_it_is_a_candidate(first, expected):
    candidates = np.array([[ord(first), ord("x")], [ord("ヨ"), ord("ョ")]])
    probabilities, columns = np.array([[1, 0], [0.7, 0.3]]), np.array([0, 30])
    result = RecognitionResult(None, columns, candidates, probabilities, columns < 0, None)
    assert "".join(map(chr, correct_kana(result).candidates[:, 0])) == expected


@pytest.mark.parametrize("text", ["β葡聚糖精华", "藠头腊肉", "ひざサポーター", "销量第一又一年"])
def test_the_shipped_reader_reads_greek_rare_characters_and_kana(engine, text):
    assert engine.read(draw_png(text)).text == text
