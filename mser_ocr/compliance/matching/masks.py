"""Restores one character of a term that a symbol replaces: 降*压, 起💀回生."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from mser_ocr.compliance.matching.edits import EDIT_SCORE, FILLER, Edit, Rewrite, apply_edits

EMOJI = re.compile("[\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f170-\U0001faff]\ufe0f?")

_WEAK_MASK_SCORE = 0.5
_LONG_TERM = 4
_STRONG_MASKS = frozenset("*＊xX×□○Oo@●↓⬇")
# Honest text puts these between any two words, so they are no evidence of a hidden character.
_NON_MASKS = frozenset(",，。.;；!！?？、·•/|｜丨+＋&-—–_~～()（）[]【】《》“”\"'%123456789")
_HAN_WORD = re.compile("[一-鿿]{2}")


class MaskIndex:
    def __init__(self, terms: Iterable[str]) -> None:
        # A term and an index in it, by that character's two neighbours. An edge has one.
        self._entries: defaultdict[tuple[str, str], list[tuple[str, int]]] = defaultdict(list)
        for term in terms:
            margin = 0 if len(term) >= _LONG_TERM else 1
            for index in range(margin, len(term) - margin):
                neighbours = term[max(index - 1, 0) : index], term[index + 1 : index + 2]
                self._entries[neighbours].append((term, index))

    def has_neighbours(self, left: str, right: str) -> bool:
        return (left, right) in self._entries

    def fill_mask(
        self, text: str, aligned: str, start: int, end: int, mask: str
    ) -> Iterator[Rewrite]:
        """Only an emoji can mask a term's first or last character."""
        if not _NON_MASKS.isdisjoint(mask):
            return
        left, right = aligned[max(start - 1, 0) : start], aligned[end : end + 1]
        is_emoji = EMOJI.fullmatch(mask) is not None
        is_strong = _STRONG_MASKS.issuperset(mask)
        keys = {(left, right), ("", right), (left, "")} if is_emoji else {(left, right)}
        fillings = [
            (len(term), term[index])
            for key in keys
            if is_emoji or all(key)
            for term, index in self._entries.get(key, ())
            if aligned.endswith(term[:index], 0, start)
            and aligned.startswith(term[index + 1 :], end)
            if is_strong or is_emoji or len(term) >= _LONG_TERM
            # 性价比:高 is complete as it is.
            if is_strong or term[index] != "最" or _HAN_WORD.match(aligned, end)
            # An emoji before a phrase is usually a bullet: ⚠️副作用 does not say 无副作用.
            if index or term[0] not in "最无不零没"
        ]
        if fillings:
            _, char = max(fillings)
            edit = Edit(start, char.ljust(end - start, FILLER))
            yield apply_edits(text, [edit], EDIT_SCORE if is_strong else _WEAK_MASK_SCORE)
