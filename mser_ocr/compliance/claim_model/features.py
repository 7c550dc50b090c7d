"""Hashed features for each character of a text: character n-grams and word classes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from ahocorasick_rs import AhoCorasick, MatchKind
from numpy.typing import NDArray

from mser_ocr.compliance.normalise import ALIGNED, CharTable
from mser_ocr.text import is_han

HASH_BITS = 19
CLAUSE_BREAK = "\n"
# Word classes generalise better than n-grams, so their features count for more.
CLASS_FEATURE_VALUE = 1.1

_MAX_CLASS_PAIR_GAP = 4
_A, _B, _C, _D, _E = 0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F, 0x165667B1
# Multiply-shift hashing of (previous, current, next). The columns are the unigram, the left and
# right bigrams, the trigram and the skip-gram.
_MULTIPLIERS = np.array([[0, _B, 0, _D, _E], [_A, _C, _D, _E, 0], [0, 0, _B, _A, _C]], np.uint32)
_SHIFT = np.uint32(32 - HASH_BITS)
_MASK = (1 << HASH_BITS) - 1


def _to_model_char(char: str) -> str:
    aligned = char.translate(ALIGNED)
    if aligned in ":、+":
        return " "
    if aligned == ",":
        return CLAUSE_BREAK
    return (
        "0" if aligned.isdigit() else "a" if aligned.isalpha() and not is_han(aligned) else aligned
    )


# One character for each input character. Digits are 0, letters are a, and a clause mark is a
# line break.
MODEL_INPUT = CharTable(_to_model_char, CLAUSE_BREAK)


class Features(NamedTuple):
    """`ngrams` has a row of weight indexes for each character. Class features are sparse."""

    is_break: NDArray[np.bool_]
    ngrams: NDArray[np.uint32]
    class_positions: NDArray[np.intp]
    class_indexes: NDArray[np.intp]

    def list_span_indexes(self, start: int, end: int) -> NDArray[np.intp]:
        is_inside = (start <= self.class_positions) & (self.class_positions < end)
        return np.concatenate([self.ngrams[start:end].ravel(), self.class_indexes[is_inside]])


class FeatureExtractor:
    def __init__(self, word_classes: Mapping[str, Sequence[str]]) -> None:
        class_by_word: dict[str, int] = {}
        for class_index, words in enumerate(word_classes.values(), 1):
            for word in (word.translate(MODEL_INPUT) for word in words):
                if "a" in word:
                    continue  # it would match any Latin letters
                # A one-character word is weaker evidence, so it gets a separate class.
                class_id = 2 * class_index + (len(word) > 1)
                class_by_word.setdefault(word, class_id)
        self._automaton = AhoCorasick(list(class_by_word), MatchKind.LeftmostLongest)
        self._class_hashes = [(class_id * _A >> 7) & _MASK for class_id in class_by_word.values()]

    def extract_features(self, text: str) -> Features:
        """`text` is translated by MODEL_INPUT, and starts and ends with CLAUSE_BREAK."""
        buffer = f" {text} ".encode("utf-32-le")
        windows: NDArray[np.uint32] = np.ndarray((len(text), 3), "<u4", buffer, strides=(4, 4))
        positions: list[int] = []
        hashes: list[int] = []
        previous_hash, previous_end = 0, -_MAX_CLASS_PAIR_GAP
        for index, start, end in self._automaton.find_matches_as_indexes(text):
            class_hash = self._class_hashes[index]
            # The class alone at both ends of the word, and with each neighbouring character.
            positions += start, end - 1, start, end - 1
            left, right = ord(text[start - 1]) * 7919, ord(text[end]) * 5081
            hashes += class_hash, class_hash, class_hash + left, class_hash + right
            gap = start - previous_end
            if gap <= _MAX_CLASS_PAIR_GAP and CLAUSE_BREAK not in text[previous_end:start]:
                positions += previous_end - 1, start
                hashes += [previous_hash * 31 + class_hash] * 2
            previous_hash, previous_end = class_hash, end
        return Features(
            windows[:, 1] == ord(CLAUSE_BREAK),
            (windows @ _MULTIPLIERS) >> _SHIFT,
            np.array(positions, np.intp),
            np.array(hashes, np.intp) & _MASK,
        )
