"""The character classes of a newly trained reader."""

from functools import cache
from pathlib import Path

import opencc

from mser_ocr.text import fold_char, is_han

ASCII = "".join(map(chr, range(0x21, 0x7F)))
SYMBOLS = "。、《》【】「」“”·…¥€£℃°×÷±≤≥≈√→←↑↓★☆●◆■▲♥®©™㎡²³μΩΦ①②③④⑤⑥⑦⑧⑨⑩ⅡⅢéüの"
# Without the letters that look like Latin ones, such as omicron and capital alpha.
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
# Without the obsolete syllables.
HIRAGANA = "".join(c for c in map(chr, range(0x3041, 0x3094)) if c not in "ゎゐゑ")
KATAKANA = "".join(c for c in map(chr, range(0x30A1, 0x30F5)) if c not in "ヮヰヱ") + "ー"
# Rendered, but labelled as their half-width forms.
FULL_WIDTH = "，：；！？（）￥"
# Outside GB 2312, but common in names of shops and goods.
_SHOP_NAME_HAN = "囍喆堃玥珺琍璟祎昇焗啫喱咘啰吋呎镕芈氹峯裏麼冇嘢萬臺妳牠"
_ADDITIONAL_HAN_PATH = Path(__file__).with_name("additional_characters.txt")

# Forms that are indistinguishable in an image share a class.
_SAME_SHAPE = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "￥—–‘’\u3000•・〜Ⅰ", "¥--'' ··~I"
)


def to_classes(text: str) -> str:
    return text.translate(_SAME_SHAPE)


def _decode_han_rows(encoding: str, rows: range, cells: range) -> str:
    codes = (bytes([row, cell]) for row in rows for cell in cells)
    return "".join(filter(is_han, "".join(code.decode(encoding, "ignore") for code in codes)))


@cache
def build_base_alphabet() -> str:
    """Return ASCII, symbols, GB 2312 and its common traditional forms."""
    common = _decode_han_rows("gb2312", range(0xB0, 0xD8), range(0xA1, 0xFF))
    rare = _decode_han_rows("gb2312", range(0xD8, 0xF8), range(0xA1, 0xFF))
    traditional = "".join(filter(is_han, map(opencc.OpenCC("s2tw").convert, common)))
    # Conversion gives one form per character, so 髮 and 製 are found by folding Big5 instead.
    big5 = _decode_han_rows("big5", range(0xA4, 0xC6), range(0x40, 0xFF))
    variants = "".join(char for char in big5 if fold_char(char) in common)
    han = common + rare + traditional + _SHOP_NAME_HAN + variants
    return "".join(dict.fromkeys(ASCII + SYMBOLS + han))


def build_default_alphabet() -> str:
    rows = _ADDITIONAL_HAN_PATH.read_text("utf-8").splitlines()
    han = "".join(row for row in rows if not row.startswith("#"))
    return "".join(dict.fromkeys(build_base_alphabet() + han + GREEK + HIRAGANA + KATAKANA))
