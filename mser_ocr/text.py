"""Folding of width, case and traditional forms, so that one search finds every spelling."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import opencc

HAN = "\u4e00", "\u9fff"
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|[合总總小共][计計])([:：] ?\d*| ?\d+ ?[条个项])?")
_NUMBER = re.compile(r"[\d.,\s]+")


def is_han(char: str) -> bool:
    return HAN[0] <= char <= HAN[1]


@cache
def _get_simplifier() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")


@cache
def fold_char(char: str) -> str:
    """One character's folded form, which can be longer: ℃ becomes °c."""
    normalised = unicodedata.normalize("NFKC", char).lower()
    return "".join(_get_simplifier().convert(c) if is_han(c) else c for c in normalised)


def fold_text(text: str) -> str:
    # Character by character, so that a word folds the same in any context.
    return "".join(map(fold_char, text))


def is_total_row(cells: Iterable[str]) -> bool:
    """Whether `cells` are a label such as 合计 followed only by numbers."""
    filled = filter(None, map(str.strip, cells))
    return bool(_TOTAL.fullmatch(next(filled, ""))) and all(map(_NUMBER.fullmatch, filled))
