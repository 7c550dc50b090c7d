"""Corrects kana, which the readers confuse with Chinese characters and can mark twice."""

import re
from dataclasses import replace

import numpy as np

from mser_ocr.models.reader_net import HEIGHT
from mser_ocr.ocr.recognition.result import RecognitionResult
from mser_ocr.text import is_han

# Pairs that look the same.
_KATAKANA, _HAN = "ーエカタトニヌハロ", "一工力夕卜二又八口"
_TO_HAN, _TO_KATAKANA = str.maketrans(_KATAKANA, _HAN), str.maketrans(_HAN, _KATAKANA)
_AMBIGUOUS_RUN = re.compile(f"[{_KATAKANA}{_HAN}]+")
_KANA, _ANY_KATAKANA = re.compile("[ぁ-ー]"), re.compile("[ァ-ー]")
# Two marks closer than this, in columns, are the two halves of a kana such as リ.
_MIN_PITCH = 0.45 * HEIGHT
# The prior of kana, relative to the reader's own, in a line where no two are adjacent.
_LONE_KANA_PRIOR = 0.003
# Syllables whose second kana is nearly always the small form, one code point below the large.
_DIGRAPH = re.compile(
    "(?<=[キシチニヒミリギジビピ])[ヤユヨ]|(?<=[フヴ])[アイエオ]|(?<=[シジチウ])エ"
)
_KANA_PAIR = re.compile("[ぁ-ー]{2}")


def correct_kana(result: RecognitionResult) -> RecognitionResult:
    if not _KANA.search(_get_text(result)):
        return result
    result = _penalise_lone_kana(result.select_characters(~_find_split_halves(result)))
    text, candidates = _get_text(result), result.candidates.copy()
    for run in _AMBIGUOUS_RUN.finditer(text):
        neighbours = text[: run.start()][-1:] + text[run.end() :][:1]
        if not _KANA.search(neighbours):
            corrected = run[0].translate(_TO_HAN)
        elif _ANY_KATAKANA.search(neighbours) and not any(map(is_han, neighbours)):
            corrected = run[0].translate(_TO_KATAKANA)
        else:
            continue
        candidates[run.start() : run.end(), 0] = [*map(ord, corrected)]
    for digraph in _DIGRAPH.finditer("".join(map(chr, candidates[:, 0].tolist()))):
        row = candidates[digraph.start()]
        if (small := ord(digraph[0]) - 1) in row:
            row[0] = small
    # The other form is often a candidate too, so its probability is added.
    is_best = candidates == candidates[:, :1]
    probabilities = np.where(is_best, 0, result.probabilities)
    probabilities[:, 0] = (result.probabilities * is_best).sum(1)
    return replace(result, candidates=candidates, probabilities=probabilities)


def _penalise_lone_kana(result: RecognitionResult) -> RecognitionResult:
    if _KANA_PAIR.search(_get_text(result).translate(_TO_KATAKANA)):
        return result
    codes = result.candidates
    is_kana = (
        (codes >= ord("ぁ")) & (codes <= ord("ー")) & (codes != ord("の"))
    )  # の is Chinese too
    is_kana &= ~np.isin(codes, [*map(ord, _KATAKANA)])
    weighted = result.probabilities * np.where(is_kana, _LONE_KANA_PRIOR, 1)
    weighted *= result.probabilities.sum(1, keepdims=True) / weighted.sum(1, keepdims=True)
    order = np.argsort(-weighted, 1)
    return replace(
        result,
        candidates=np.take_along_axis(codes, order, 1),
        probabilities=np.take_along_axis(weighted, order, 1),
    )


def _get_text(result: RecognitionResult) -> str:
    return "".join(map(chr, result.candidates[:, 0].tolist()))


def _find_split_halves(result: RecognitionResult) -> np.ndarray:
    """Return a mask of the less confident character of each close pair in which one is a kana."""
    text, confidences = _get_text(result), result.probabilities[:, 0]
    is_half = np.zeros(len(text), bool)
    for left in np.flatnonzero(np.diff(result.columns) < _MIN_PITCH).tolist():
        weaker, stronger = sorted((left, left + 1), key=lambda index: confidences[index])
        is_half[weaker] |= bool(_KANA.match(text[stronger]))
    return is_half
