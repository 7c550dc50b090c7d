from types import SimpleNamespace

import numpy as np
import pytest

from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.lines import filter_lines, to_line
from mser_ocr.ocr.recognition.recogniser import RecognisedLine
from mser_ocr.ocr.recognition.result import RecognitionResult


def test_low_confidence_gives_alternatives_and_very_low_confidence_gives_a_placeholder():
    candidates = np.array([[ord(char) for char in row] for row in ("正止", "品晶", "保堡")])
    probabilities = np.array([[0.95, 0.05], [0.6, 0.3], [0.2, 0.1]])
    result = RecognitionResult(
        None, np.array([9, 39, 69]), candidates, probabilities, np.zeros(3, bool), None
    )
    read = RecognisedLine(None, LineBox(50, 20, 90, 30, 0), result)
    line = to_line(read, np.zeros((3, 4)), frame=0, size=(100, 40))
    assert line.text == "正品□"
    assert [[other.text for other in c.alternatives] for c in line.chars] == [
        [],
        ["晶"],
        ["保", "堡"],
    ]


@pytest.mark.parametrize(
    ("text", "probability", "kept"),
    [("000", 0.55, False), ("000", 0.65, True), ("0包邮", 0.55, True)],
)
def test_a_line_with_no_chinese_needs_a_higher_confidence(text, probability, kept):
    candidates, probabilities = (
        np.array([[ord(char)] for char in text]),
        np.full((3, 1), probability),
    )
    result = RecognitionResult(
        None, np.array([9, 39, 69]), candidates, probabilities, np.zeros(3, bool), None
    )
    detection = SimpleNamespace(maps=SimpleNamespace(scale=1))
    assert (
        bool(filter_lines([RecognisedLine(detection, LineBox(50, 20, 90, 30, 0), result)])) == kept
    )
