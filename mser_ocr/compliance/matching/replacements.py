"""Restores characters that are split into components (禾急) or drawn as pictographs (💊)."""

from collections import defaultdict
from collections.abc import Iterator, Set

from ahocorasick_rs import AhoCorasick

from mser_ocr.compliance.matching.edits import FILLER, Edit
from mser_ocr.compliance.matching.lexicon import REPLACEMENTS
from mser_ocr.compliance.normalise import has_han

_AUTOMATON = AhoCorasick(list(REPLACEMENTS))
_READINGS = list(REPLACEMENTS.values())


def find_replacements(text: str, aligned: str, bigrams: Set[str]) -> Iterator[Edit]:
    """The readings that form one of `bigrams` with a neighbour, or with a neighbour's reading."""
    # A lone surrogate cannot be encoded for the automaton.
    encodable = text.encode(errors="replace").decode()
    spans = [
        (start, end + text.startswith("\ufe0f", end), _READINGS[index])
        for index, start, end in _AUTOMATON.find_matches_as_indexes(encodable, True)
    ]
    if not spans:
        return
    ending_at, starting_at = defaultdict[int, str](str), defaultdict[int, str](str)
    for start, end, readings in spans:
        starting_at[start] += readings
        ending_at[end] += readings
    candidates = []
    for start, end, readings in spans:
        lefts = ending_at[start] + aligned[max(start - 2, 0) : start].rstrip()[-1:]
        rights = starting_at[end] + aligned[end : end + 2].lstrip()[:1]
        for rank, char in enumerate(readings):
            joins_left = any(left + char in bigrams for left in lefts)
            bigram_count = joins_left + any(char + right in bigrams for right in rights)
            # 最 makes a claim of any adjective, and an emoji's first reading is its usual one.
            is_pictograph = rank == 0 and not aligned[start].strip() and has_han(lefts + rights)
            if bigram_count or is_pictograph or char == "最":
                candidates.append((-bigram_count, start - end, rank, start, end, char))
    covered: set[int] = set()
    for *_, start, end, char in sorted(candidates):
        if covered.isdisjoint(range(start, end)):
            covered.update(range(start, end))
            yield Edit(start, char.ljust(end - start, FILLER))
