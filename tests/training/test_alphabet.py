from fontTools.ttLib import TTFont

from mser_ocr.models import files
from mser_ocr.ocr.typeface import FONT
from mser_ocr.training.alphabet import build_default_alphabet


def test_the_alphabet_covers_gb2312_rare_characters_greek_and_kana():
    alphabet = build_default_alphabet()
    assert sum(0xB0 <= char.encode("gb2312", "replace")[0] <= 0xF7 for char in alphabet) == 6763
    assert set("瞭藠齁㸆αβπΔあんアンー") <= set(alphabet)
    assert len(set(alphabet)) == len(alphabet)


def test_the_packaged_font_can_render_every_class():
    assert set(map(ord, build_default_alphabet())) <= TTFont(FONT).getBestCmap().keys()


def test_the_shipped_reader_has_the_default_alphabet():
    assert files.read_metadata(files.SHIPPED / files.READER)["alphabet"] == build_default_alphabet()
