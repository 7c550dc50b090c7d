import pytest

from mser_ocr.errors import UserError
from mser_ocr.evaluation.labels import read_labels
from mser_ocr.evaluation.scores import compute_sure_precision, score_images
from mser_ocr.page import Char, Line


def test_terms_characters_and_illegible_text(tmp_path):
    labels = tmp_path / "a.txt"
    labels.write_text("\ufeff0,0,9,0,9,9,0,9,全国包邮,Ａ1\r\n\r\n0,20,9,20,9,29,0,29,###\r\n")
    read = [Line("全国包由 a1", 1, [0, 0, 9, 0, 9, 9, 0, 9], 0, [])]
    read.append(Line("看不清", 1, [0, 20, 9, 20, 9, 29, 0, 29], 0, []))
    scores = score_images([(read_labels(labels), read)])
    assert scores["term_recall"] == scores["term_precision"] == round(2 / 3, 4)
    assert scores["char_f1"] == round(5 / 6, 4)
    read[0].chars = [Char("全", 0.95, []), Char("由", 0.95, []), Char("错", 0.5, [])]
    assert compute_sure_precision([(read_labels(labels), read)]) == 0.5


def test_a_bad_label_is_named_by_row(tmp_path):
    (tmp_path / "a.txt").write_text("\n1,2,3,正品")
    with pytest.raises(UserError, match=r"a\.txt, row 2"):
        read_labels(tmp_path / "a.txt")


@pytest.mark.parametrize(("separator", "quote"), [(",", ""), (";", ""), ("\t", ""), (",", '"')])
def test_labels_as_a_spreadsheet_saves_them(tmp_path, separator, quote):
    row = separator.join(f"{quote}{cell}{quote}" for cell in [*range(8), "正品,包邮;"])
    (tmp_path / "a.txt").write_text(f"{separator * 8}\n{row}\n")
    [label] = read_labels(tmp_path / "a.txt")
    assert (label.quad.ravel().tolist(), label.text) == ([*range(8)], "正品,包邮;")
