"""Finds terms in any spelling, with one Aho-Corasick automaton over the text's pinyin."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from ahocorasick_rs import AhoCorasick
from pypinyin import Style, pinyin

from mser_ocr.compliance.matching.lexicon import COMMON_CHARS, STAND_INS
from mser_ocr.compliance.normalise import ALIGNED, BARE, SKELETON, SOUND, View
from mser_ocr.text import is_han

type Obfuscation = Literal["none", "pinyin", "stand_in", "homophone"]
type _Spelling = tuple[str, Obfuscation, str]  # the last three fields of a CandidateMatch


class CandidateMatch(NamedTuple):
    """A span of the text that spells `term`, before its context is evaluated."""

    start: int
    end: int
    term: str
    obfuscation: Obfuscation = "none"
    substitutes: str = ""  # the characters of the text that replace characters of `term`


class TermIndex:
    def __init__(self, terms: Iterable[str]) -> None:
        by_sound: dict[str, list[tuple[str, str]]] = {}
        # A one-character term has no other spellings, and its pinyin would match everywhere.
        self._by_char: dict[str, list[str]] = {}
        for term in terms:
            if len(bare := term.translate(BARE)) == 1:
                self._by_char.setdefault(bare, []).append(term)
                continue
            for spelling in _generate_spellings(bare):
                by_sound.setdefault(spelling.translate(SOUND), []).append((term, spelling))
        chars = re.escape("".join(self._by_char) or "\0")
        self._isolated_char = re.compile(f"[{chars}](?<![a-z][a-z])(?!(?<=[a-z])[a-z])")
        self._automaton = AhoCorasick(list(by_sound))
        self._spellings = list(by_sound.values())
        self._get_spellings = lru_cache(maxsize=1 << 16)(self._classify_spellings)

    def find_terms(self, text: str) -> Iterator[CandidateMatch]:
        sounds = View(text, SOUND)
        for index, start, end in self._automaton.find_matches_as_indexes(sounds.text, True):
            start, end = sounds.get_source_span(start, end)
            for spelling in self._get_spellings(index, text[start:end]):
                yield CandidateMatch(start, end, *spelling)
        if self._by_char:
            for match in self._isolated_char.finditer(text.translate(ALIGNED)):
                if text[match.start()].translate(BARE) == match[0]:
                    for term in self._by_char[match[0]]:
                        yield CandidateMatch(*match.span(), term)

    def _classify_spellings(self, index: int, matched_text: str) -> list[_Spelling]:
        bare = matched_text.translate(BARE)
        results = [_classify_spelling(bare, *entry) for entry in self._spellings[index]]
        # Several spellings of one term can sound alike. The first is the least obfuscated.
        return list({result[0]: result for result in reversed(results) if result}.values())


def _generate_spellings(term: str) -> Iterator[str]:
    yield term
    allows_initial = 3 <= len(term) <= 4 and all(map(is_han, term))
    for index, char in enumerate(term):
        stand_ins = STAND_INS.get(char, [])
        if allows_initial:
            stand_ins = [*stand_ins, char.translate(SOUND)[0]]  # 降x压
        for stand_in in stand_ins:
            yield term[:index] + stand_in + term[index + 1 :]


def _classify_spelling(text: str, term: str, spelling: str) -> _Spelling | None:
    """How `text`, which sounds like `spelling`, differs from `term`; None for a coincidence."""
    bare = term.translate(BARE)
    if text.translate(SKELETON) == bare.translate(SKELETON):
        return term, "none", ""
    if (pairs := _align_homophones(text, spelling)) is None:
        return None
    homophones = [pair for pair in pairs if pair[0] not in STAND_INS.get(pair[1], ())]
    substitutes = "".join(char for char in text if is_han(char) and char not in bare)
    if not homophones:
        if spelling != bare and not any(char in bare for char in text if is_han(char)):
            return None  # a stand-in needs at least one unchanged character of the term
        return term, "stand_in" if substitutes or spelling != bare else "pinyin", substitutes
    if spelling != bare or len(homophones) > len(bare) // 2 or not any(c in bare for c in text):
        return None
    if len(bare) <= 4 and any(actual in COMMON_CHARS for actual, _ in homophones):
        return None
    if len(bare) == 2 and any(_get_tone(a) != _get_tone(b) for a, b in homophones):
        return None
    return term, "homophone", substitutes


def _align_homophones(text: str, spelling: str) -> list[tuple[str, str]] | None:
    """The (actual, expected) pairs of homophones, or None if the syllables do not align."""
    pairs = []
    for expected in spelling:
        sound, actual = expected.translate(SOUND), text[:1]
        if actual.translate(SKELETON) == expected.translate(SKELETON):
            text = text[1:]
        elif is_han(expected) and text.startswith(sound):
            text = text[len(sound) :]
        elif is_han(expected) and is_han(actual) and actual.translate(SOUND) == sound:
            pairs.append((actual, expected))
            text = text[1:]
        else:
            return None
    return None if text else pairs


@cache
def _get_tone(char: str) -> str:
    return pinyin(char, Style.TONE3)[0][0]
