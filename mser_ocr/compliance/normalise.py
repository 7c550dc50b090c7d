"""Normalised views of a text, each of which maps a span back to the original characters."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from itertools import accumulate

from pypinyin.constants import PINYIN_DICT
from pypinyin.contrib.tone_convert import to_normal

from mser_ocr.text import HAN, fold_char, is_han

LINE_BREAK = "\n"  # between neighbouring lines: a match may span it
BLOCK_BREAK = "\f"  # between distant lines: no match spans it

has_han = re.compile(f"[{HAN[0]}-{HAN[1]}]").search

_DIGITS = dict(
    zip("零〇一壹幺二贰三叁四肆五伍六陆七柒八捌九玖", "001112233445566778899", strict=True)
)
_DIGIT_SYLLABLES = ("ling", "yi", "er", "san", "si", "wu", "liu", "qi", "ba", "jiu")
# Cyrillic and Greek letters, small capitals and symbols. They are looked up before case folding,
# because Greek Ν resembles N while its lower case ν resembles v.
_LATIN_HOMOGLYPHS = {
    "a": "АаΑαᴀɑ", "b": "ВвΒЬьʙ", "c": "СсϹϲᴄ", "d": "Ԁԁᴅ", "e": "ЕеЁёΕεᴇ", "g": "Ԍɡɢ",
    "h": "НнҺһΗʜ", "i": "ІіЇїӀΙιɪı", "j": "Јјᴊ", "k": "КкΚκᴋ", "l": "ӏʟ", "m": "МмΜᴍ",
    "n": "ΝηИиПпɴ", "o": "ОоΟοσᴏ", "p": "РрΡρᴘ", "q": "Ԛԛ", "r": "гʀ", "s": "Ѕѕꜱ",
    "t": "ТтΤτᴛ", "u": "υᴜ", "v": "Ѵѵνᴠ∨", "w": "ԜԝѠѡωᴡ", "x": "ХхΧχ×✖", "y": "УуҮүΥγʏ",
    "z": "Ζᴢ", "3": "Зз", "6": "б",
}  # fmt: skip
_HOMOGLYPHS = {char: latin for latin, chars in _LATIN_HOMOGLYPHS.items() for char in chars}
_HOMOGLYPHS |= {"💯": "100%", "➕": "+", "🐧": "qq", "🛰": "微信", "🥇": "第一"}
_INVISIBLE_CATEGORIES = ("Cf", "Cs", "Mn", "Me")
# Hangul fillers and the blank Braille pattern: letters or symbols that render as nothing.
_INVISIBLE_FILLERS = "\u115f\u1160\u3164\uffa0\u2800"
# Strokes and kana that Unicode classifies as letters, but that sellers use as separators.
_DECORATIONS = "丶丨丿灬乀丷のゝゞヽヾー〆"
_CLAUSE_MARKS = ",。;!?"
_remove_tone = cache(to_normal)


class CharTable(dict[int, str]):
    """A `str.translate` table that converts each character on first use."""

    def __init__(self, convert: Callable[[str], str], block_break: str = "\n\f\n") -> None:
        # The default `block_break` lets a pattern's ^ and $ match at the edges of a block.
        super().__init__({ord(BLOCK_BREAK): block_break})
        self._convert = convert

    def __missing__(self, code: int) -> str:
        self[code] = converted = self._convert(chr(code))
        return converted


def _to_folded(char: str) -> str:
    if (digit := unicodedata.digit(char, None)) is not None:
        return str(digit)
    if char in _INVISIBLE_FILLERS or unicodedata.category(char) in _INVISIBLE_CATEGORIES:
        return ""
    folded = _HOMOGLYPHS.get(char) or "".join(_HOMOGLYPHS.get(c, c) for c in fold_char(char))
    # Only Latin letters lose their diacritics, which removes the tones of pinyin.
    return "".join(unicodedata.normalize("NFD", c)[0] if c < "\u0250" else c for c in folded)


def _is_significant(char: str) -> bool:
    return (char.isalnum() or char == "%") and char not in _DECORATIONS


def _to_bare(char: str) -> str:
    return "".join(filter(_is_significant, char.translate(FOLDED)))


def _to_skeleton(char: str) -> str:
    return "".join(_DIGITS.get(c, c) for c in char.translate(BARE))


def _to_syllable(char: str) -> str:
    if char in "0123456789":
        return _DIGIT_SYLLABLES[int(char)]
    readings = PINYIN_DICT.get(ord(char)) if is_han(char) else None
    return _remove_tone(readings.partition(",")[0]) if readings else char


def _to_wording(char: str) -> str:
    return "".join(
        "," if c in _CLAUSE_MARKS else c if _is_significant(c) or c in ":、+\n" else " "
        for c in char.translate(FOLDED)
    )


# Width, case, traditional forms, diacritics and homoglyphs folded; symbols kept.
FOLDED = CharTable(_to_folded)
# The original characters, without spaces and invisible characters.
COMPACT = CharTable(lambda char: char if char.translate(FOLDED).strip(" ") else "", BLOCK_BREAK)
# FOLDED without symbols and spaces.
BARE = CharTable(_to_bare)
# BARE with Chinese numerals as digits. Two spellings of a term have the same skeleton.
SKELETON = CharTable(_to_skeleton)
# SKELETON in toneless pinyin, in which a word, its pinyin and its homophones are equal.
SOUND = CharTable(lambda char: "".join(map(_to_syllable, char.translate(SKELETON))))
# The input of conditions: a clause mark is a comma, and any other symbol but : 、 + is a space.
WORDING = CharTable(_to_wording)
# WORDING with exactly one character for each input character, so that indexes are unchanged.
ALIGNED = CharTable(lambda char: char.translate(WORDING)[:1] or " ", BLOCK_BREAK)


class View:
    """`source` translated by `table`."""

    __slots__ = ("_ends", "_source", "_table", "text")

    def __init__(self, source: str, table: CharTable) -> None:
        self.text = source.translate(table)
        self._source = source
        self._table = table
        self._ends: list[int] = []

    def get_source_span(self, start: int, end: int) -> tuple[int, int]:
        """The span of the source that `text[start:end]` was translated from."""
        if not self._ends:
            pieces = map(self._table.__getitem__, map(ord, self._source))
            self._ends = list(accumulate(map(len, pieces)))
        return bisect_right(self._ends, start), bisect_right(self._ends, end - 1) + 1
