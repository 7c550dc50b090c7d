"""Finds the rules' patterns in the folded text, and in the text without its symbols."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from mser_ocr.compliance.expressions import Regex, compile_regex, compile_regex_set
from mser_ocr.compliance.matching.boundaries import is_inside_latin_or_number
from mser_ocr.compliance.matching.prefilter import Prefilter
from mser_ocr.compliance.normalise import BARE, BLOCK_BREAK, FOLDED, View

_TWO_NUMBERS = re.compile(r"\d\W+\d")
_DECIMAL_POINT = re.compile(r"(?<=\d)[.．](?=\d)")
_MATCH_GROUP = "match"


class PatternIndex:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._prefilter = Prefilter(list(patterns))
        self._unfiltered = compile_regex_set(self._prefilter.unfiltered)
        self._compile_pattern = cache(_compile_pattern)

    def find_patterns(self, text: str) -> list[tuple[str, int, int]]:
        """Each pattern that matches, with the span of the match."""
        folded, bare = View(text, FOLDED), View(text, BARE)
        selected = self._prefilter.select_patterns(bare.text)
        matches = []
        for view in (folded, bare):
            encoded = view.text.encode()
            indexes = sorted(self._unfiltered.Match(encoded) or ())
            patterns = [self._prefilter.unfiltered[index] for index in indexes]
            patterns += [p for p in selected if self._compile_pattern(p)[0].Match(encoded)]
            for pattern in patterns:
                for start, end in _find_spans(self._compile_pattern(pattern)[1], view):
                    # Without its symbols, a row of sizes would read as one long number.
                    joins_numbers = view is bare and _TWO_NUMBERS.search(text, start, end)
                    if not joins_numbers and not is_inside_latin_or_number(text, start, end):
                        matches.append((pattern, start, end))
        return list(dict.fromkeys(matches))


def _compile_pattern(pattern: str) -> tuple[Regex, Regex]:
    """A set of one, which tests for a match quickly, and a regex, which finds its span."""
    return compile_regex_set([pattern]), compile_regex(f"(?m){pattern}")


def _find_spans(regex: Regex, view: View) -> Iterator[tuple[int, int]]:
    group = regex.groupindex.get(_MATCH_GROUP, 0)
    for match in regex.finditer(view.text):
        if BLOCK_BREAK not in match[0] and (match[group] or "").translate(BARE):
            yield view.get_source_span(*match.span(group))


def to_term(matched_text: str) -> str:
    """`matched_text` without its symbols, except for a decimal point."""
    return ".".join(part.translate(BARE) for part in _DECIMAL_POINT.split(matched_text))
