"""Evaluates a candidate's context: exceptions, conditions, negation and exemptions."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from mser_ocr.compliance.expressions import Regex, compile_regex_set, join_words
from mser_ocr.compliance.matching.lexicon import NEGATION
from mser_ocr.compliance.normalise import BARE, BLOCK_BREAK, LINE_BREAK, WORDING
from mser_ocr.compliance.rule import Level, Rule

_CONTEXT_SIZE = 40
_SPACES = re.compile(" +")
_ANY_MATCH = "<[^>]*>"


def get_adjacent_text(text: str, start: int, end: int, size: int) -> tuple[str, str]:
    """Up to `size` characters before and after a span, within its block."""
    before = text[max(start - size, 0) : start].rpartition(BLOCK_BREAK)[2]
    return before, text[end : end + size].partition(BLOCK_BREAK)[0]


class MatchContext:
    """The text around a candidate, with the term in its plain spelling."""

    def __init__(self, text: str, start: int, end: int, term: str) -> None:
        self.term = term.translate(BARE)
        # In text that is s p a c e d out, a space does not end a phrase.
        space = "" if _is_spaced_out(text[start:end].translate(WORDING), self.term) else " "
        before, after = get_adjacent_text(text, start, end, _CONTEXT_SIZE)
        before = _SPACES.sub(space, before.translate(WORDING))
        after = _SPACES.sub(space, after.translate(WORDING))
        self._before, self._after = before.replace(LINE_BREAK, ""), after.replace(LINE_BREAK, "")
        marked = f"{before}<{self.term}>{after}"
        # A line break may end a phrase or fall inside one, so conditions see both variants.
        variants = {marked.replace(LINE_BREAK, ""), marked.replace(LINE_BREAK, " ")}
        self._marked = "\n".join(variants).encode()

    def satisfies_condition(self, condition: Regex | None) -> bool:
        return condition is not None and bool(condition.Match(self._marked))

    def is_inside_phrase(self, phrases: PhraseIndex) -> bool:
        return bool(phrases) and any(
            self._before.endswith(prefix) and self._after.startswith(suffix)
            for prefix, suffix in phrases.get_affixes(self.term)
        )


def _is_spaced_out(matched_text: str, term: str) -> bool:
    return not term.isascii() and len(matched_text.split(" ")) >= max(len(term), 2)


class PhraseIndex:
    """Longer phrases in which a term has another meaning. Each covers only its own span."""

    def __init__(self, phrases: Sequence[str]) -> None:
        self._by_char: dict[str, set[str]] = {}
        for phrase in (phrase.translate(BARE) for phrase in phrases):
            for char in phrase:
                self._by_char.setdefault(char, set()).add(phrase)

    def __bool__(self) -> bool:
        return bool(self._by_char)

    def get_affixes(self, term: str) -> list[tuple[str, str]]:
        """The prefix and suffix around `term` in each phrase that contains it."""
        return [
            (phrase[:index], phrase[index + len(term) :])
            for phrase in self._by_char.get(term[:1], ())
            if term in phrase
            for index in range(len(phrase))
            if phrase.startswith(term, index)
        ]


@cache
def _compile_condition(patterns: tuple[str, ...]) -> Regex | None:
    if not patterns:
        return None
    return compile_regex_set(p.replace("\\~", "~").replace("~", _ANY_MATCH) for p in patterns)


class RuleEvaluator:
    def __init__(self, rule: Rule) -> None:
        self._level = rule.level
        self._exceptions = PhraseIndex(rule.exceptions)
        self._unless = _compile_condition(rule.unless)
        required = map(_compile_condition, (rule.when, _make_near_patterns(rule)))
        self._required = [condition for condition in required if condition]
        self._negation = _compile_condition((NEGATION,) if rule.negatable else ())
        self._exemptions = [
            (exemption, PhraseIndex(exemption.phrases), _compile_condition(exemption.when))
            for exemption in rule.exemptions
        ]

    def decide_level(
        self, context: MatchContext, is_small_print: Callable[[], bool]
    ) -> tuple[Level | None, str | None] | None:
        """The level and its reason; (None, None) for an exception; None if a condition fails."""
        if not all(map(context.satisfies_condition, self._required)):
            return None
        if context.is_inside_phrase(self._exceptions):
            return None, None
        if context.satisfies_condition(self._unless):
            return None
        for exemption, phrases, condition in self._exemptions:
            if (
                (exemption.small_print and is_small_print())
                or context.is_inside_phrase(phrases)
                or context.satisfies_condition(condition)
            ):
                return exemption.level, exemption.reason
        if context.satisfies_condition(self._negation):
            return "exempt", "negated"
        return self._level, None


def _make_near_patterns(rule: Rule) -> tuple[str, ...]:
    if not rule.near:
        return ()
    word = join_words(tuple(word.translate(WORDING) for word in rule.near))
    gap = f".{{0,{rule.near_distance}}}"
    return f"{word}{gap}~", f"~{gap}{word}"
