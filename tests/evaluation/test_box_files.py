from collections import Counter

import numpy as np
import pytest

from mser_ocr.errors import UserError
from mser_ocr.evaluation.box_files import format_box_rows, invert_y_axis, read_box_file
from mser_ocr.evaluation.box_scores import BoxedText, Comparison, match_boxes, score_boxes
from mser_ocr.evaluation.results import LabelledDirectory
from tests.support import write_file

CLEAN = "正 10 20 40 50\n1 45 20 55 50\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace("\n", " 0 \n"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    write_file(tmp_path / "a.box", saved)
    chars = invert_y_axis(read_box_file(tmp_path / "a.box", Counter()), 60)
    assert chars.boxes.tolist() == [[10, 10, 40, 40], [45, 10, 55, 40]]
    assert format_box_rows(chars, 60) == CLEAN.splitlines()


def test_the_papers_cleaning_is_counted(tmp_path):
    for name, text in {
        "a.BOX": CLEAN + "品 -1 2 3 4\n口 1 2 3 4 0\n一 5 5 9 5",
        "b.box": " \n",
    }.items():
        write_file(tmp_path / name, text)
        write_file((tmp_path / name).with_suffix(".jpg"), "")
    directory = LabelledDirectory(tmp_path)
    assert [chars.texts for chars in directory.truth.values()] == [["正", "1", "口"]]
    assert directory.dropped == Counter(
        empty_files=1, fifth_numbers=1, negative_rows=1, rows_without_area=1
    )


@pytest.mark.parametrize("row", ["正,1,2,3,4", "正 1 2 3", "正 1 2 3 nan", "正 1 2 3 4 5 6"])
def test_a_bad_row_is_named(tmp_path, row):
    write_file(tmp_path / "a.box", CLEAN + row)
    with pytest.raises(UserError, match=r"a\.box, row 3"):
        read_box_file(tmp_path / "a.box", Counter())


@pytest.mark.parametrize(
    ("true", "found", "matches"),
    [
        ((0, 0, 100, 100), (10, 10, 110, 110), True),
        ((0, 0, 100, 100), (11, 11, 111, 111), False),
        ((0, 0, 100, 100), (9, 0, 90, 100), True),
        ((0, 0, 100, 100), (10, 0, 90, 100), False),
        ((0, 0, 100, 100), (0, 10, 100, 90), False),
        ((0, 0, 100, 4), (0, 10, 100, 14), True),
    ],
)
def test_the_box_criterion(true, found, matches):
    assert bool(match_boxes(np.array([true], float), np.array([found], float))) == matches


def test_the_papers_scores():
    a, b, c = ([x, 0, x + 20, 20] for x in (0, 30, 60))
    first = Comparison(
        BoxedText(list("正，品"), np.array([a, b, c])),
        BoxedText(list("正正,晶"), np.array([a, a, b, c])),
    )
    second = Comparison(BoxedText(["一"], np.array([a])), BoxedText([], np.zeros((0, 4))))
    scores = score_boxes([first, second])
    assert (scores["detection_f1"], scores["end_to_end_f1"]) == (0.75, 0.5)
    assert scores["recognition_rate"] == round(2 / 3, 4)
    assert scores["end_to_end_mean_f1"] == round(4 / 7 / 2, 4)
