"""Rejects a candidate whose characters belong to other words: 消炎 in 打消炎热."""

import re
from typing import NamedTuple

import rjieba

from mser_ocr.compliance.matching.terms import CandidateMatch
from mser_ocr.compliance.normalise import ALIGNED, BARE, FOLDED, LINE_BREAK, WORDING
from mser_ocr.text import is_han

_CONTEXT_SIZE = 6  # characters on each side that can change the segmentation of a span
_LONG_TERM = 4  # from this length, one edge inside another word is a segmentation error
# In these patterns \0 marks an edge of the span.
_CONTINUES_TOKEN = re.compile(r"[a-z]\0[a-z]|[0-9]\0\.?[0-9]|[0-9]\.\0[0-9]")
_MODEL_NUMBER = re.compile(r"[0-9]\0[a-z][^a-z]")
_ROMANISED_NAME = re.compile(r"(\(|[a-z] )\0|\0 [a-z]+\)")


class _Word(NamedTuple):
    """`start` and `end` are relative to the start of the span."""

    start: int
    end: int
    text: str


def violates_word_boundary(text: str, candidate: CandidateMatch) -> bool:
    start, end = candidate.start, candidate.end
    if is_inside_latin_or_number(text, start, end):
        return True
    term = candidate.term.translate(BARE)
    if not any(map(is_han, term)):
        return False
    before, matched = text[max(start - _CONTEXT_SIZE, 0) : start], text[start:end]
    after = text[end : end + _CONTEXT_SIZE]
    if candidate.obfuscation != "none" and _is_name_or_model(before, matched, after, len(term)):
        return True
    left, span, right = (part.translate(WORDING) for part in (before, matched, after))
    has_separator = len(span) > len(matched.translate(BARE))
    if has_separator and candidate.obfuscation == "homophone" and len(term) < _LONG_TERM:
        return True  # two obfuscations in a short term match too much ordinary text
    if candidate.substitutes or (has_separator and len(term) == 2):
        words = _segment_span(left, span, right)
        if _is_part_of_ordinary_words(words, len(span), candidate, len(term)):
            return True
    return _crosses_words(left.replace(LINE_BREAK, ""), term, right.replace(LINE_BREAK, ""))


def is_inside_latin_or_number(text: str, start: int, end: int) -> bool:
    """TOP1 in TOP10 or LAPTOP1, and a phone number in a barcode."""
    head = f"{text[max(start - 2, 0) : start]}\0{text[start : start + 2]}"
    tail = f"{text[max(end - 2, 0) : end]}\0{text[end : end + 2]}"
    return _CONTINUES_TOKEN.search(f"{head} {tail}".translate(FOLDED)) is not None


def expand_to_words(clause: str, start: int, end: int) -> tuple[int, int]:
    """The span of the dictionary words that overlap a span, without symbols at its edges."""
    aligned = clause.translate(ALIGNED)
    left, right = aligned[max(start - _CONTEXT_SIZE, 0) : start], aligned[end : end + _CONTEXT_SIZE]
    words = [w for w in _segment_span(left, aligned[start:end], right) if w.text.translate(BARE)]
    return (start + words[0].start, start + words[-1].end) if words else (start, start)


def _segment_span(left: str, span: str, right: str) -> list[_Word]:
    """The dictionary words that overlap `span`."""
    words = []
    start = -len(left)
    # hmm=False: the statistical model would invent words around any obfuscation.
    for word in rjieba.cut(left + span + right, False):
        end = start + len(word)
        if end > 0 and start < len(span):
            words.append(_Word(start, end, word))
        start = end
    return words


def _is_name_or_model(before: str, matched: str, after: str, term_length: int) -> bool:
    """Letters that only resemble pinyin: the model 5z全包, the romanised brand 栀语(zhiyu)."""
    before, matched, after = (part.translate(FOLDED) for part in (before, matched, after))
    if _MODEL_NUMBER.search(f"{before}\0{matched}"):
        return True
    is_romanised = _ROMANISED_NAME.search(f"{before}\0{after}") is not None
    return term_length == 2 and matched.isascii() and is_romanised


def _crosses_words(left: str, term: str, right: str) -> bool:
    words = _segment_span(left, term, right)
    if len(term) == 1:
        return len(words[0].text) > 1
    # The segmenter reads 小象牙刷 as 小/象牙/刷, although 小象/牙刷 leaves no character over.
    if len(term) == 2 and is_word(left[-1:] + term[0]) and is_word(term[1] + right[:1]):
        neighbours = _segment_span(left[:-1], left[-1] + term + right[0], right[1:])
        if [len(word.text) for word in neighbours] == [1, 2, 1]:
            return True
    # A word that contains the whole term (消炎药) crosses neither edge.
    crossing_count = sum(
        (word.start < 0) != (word.end > len(term))
        for word in words
        if is_han(word.text[0]) and not (word.start <= 0 and word.end >= len(term))
    )
    return crossing_count >= (2 if len(term) >= _LONG_TERM else 1)


def is_word(pair: str) -> bool:
    return len(pair) == 2 and all(map(is_han, pair)) and len(rjieba.cut(pair, False)) == 1


def _is_part_of_ordinary_words(
    words: list[_Word], span_length: int, candidate: CandidateMatch, term_length: int
) -> bool:
    """Whether an obfuscated or split span, read literally, belongs to dictionary words."""
    for start, end, word in words:
        if len(word) < 2 or not all(map(is_han, word)):
            continue
        has_substitute = any(char in word for char in candidate.substitutes)
        if (start < 0 or end > span_length) and (has_substitute or term_length == 2):
            return True
        if candidate.obfuscation == "homophone" and has_substitute:
            is_all_substitutes = all(char in candidate.substitutes for char in word)
            if term_length < _LONG_TERM or is_all_substitutes:
                return True
    return False
