"""Selects the patterns that can match a text, by the literal words that each one requires.

RE2 builds its automaton lazily. One automaton for patterns that hold whole word classes never
fits its cache, which makes it ten times slower on new text than on text that it has seen.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from ahocorasick_rs import AhoCorasick

from mser_ocr.compliance.normalise import BARE

# A match contains at least one word of each set.
type Requirements = list[frozenset[str]]

_TOKEN = re.compile(
    r"""(?sx)
    (?: (?P<literal> [^\\\[()|*+?{.^$]+ )
      | (?P<open> \( (?: \?P?<\w+> | \?: )? )
      | \[ (?P<han_class> [一-鿿]+ ) \]
      | \[ \^? \]? (?: \[:\^?\w+:\] | \\. | [^\]] )* \]
      | \\[pP] (?: \{[^}]*\} | . ) | \\. | . )
    (?: (?P<optional> [*?] | \{0\d*(?:,\d*)?\} ) | \+ | \{\d+(?:,\d*)?\} )? \??"""
)
# Quoting, character codes and flags, which `_TOKEN` does not parse.
_UNSUPPORTED_SYNTAX = re.compile(r"\\[Qx0-7]|\(\?[^:P<]")


def extract_requirements(pattern: str) -> list[Requirements]:
    """Words in the BARE view, for each top-level branch. One with none can match any text."""
    if _UNSUPPORTED_SYNTAX.search(pattern):
        return [[]]
    groups: list[list[Requirements]] = [[[]]]  # the branches of each open group
    for token in _TOKEN.finditer(pattern):
        requirements: Requirements = []
        if token["open"]:
            groups.append([[]])
        elif token[0] == "|":
            groups[-1].append([])
        elif token[0].startswith(")"):
            requirements = _merge_branches(groups.pop())
        elif token["han_class"]:
            requirements = _make_requirement(list(token["han_class"]))
        elif literal := token["literal"]:
            # A quantifier applies to the last character only.
            groups[-1][-1] += _make_requirement([literal[:-1] if token["optional"] else literal])
        if not token["optional"]:
            groups[-1][-1] += requirements
    return groups.pop()


def _make_requirement(literals: list[str]) -> Requirements:
    words = frozenset(literal.translate(BARE) for literal in literals)
    # A single letter or digit is in nearly every text.
    is_selective = all(len(word) > 1 or word == "%" or not word.isascii() for word in words)
    return [words] if is_selective else []


def _merge_branches(branches: list[Requirements]) -> Requirements:
    if len(branches) == 1:
        return branches[0]
    if not all(branches):
        return []
    return [frozenset().union(*map(_select_rarest, branches))]


def _select_rarest(requirements: Requirements) -> frozenset[str]:
    return max(requirements, key=lambda words: min(map(len, words)))


class Prefilter:
    """`unfiltered` lists the patterns that `select_patterns` omits.

    They require no word, or are all ASCII, and are small enough to share one automaton.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self.unfiltered: list[str] = []
        bits: dict[frozenset[str], int] = {}
        # By word: the branches to test when it is present, as their pattern and required bits.
        branches_by_word: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
        for pattern in patterns:
            branches = extract_requirements(pattern)
            if not all(branches) or pattern.isascii():
                self.unfiltered.append(pattern)
                continue
            for branch in branches:
                required = sum(bits.setdefault(words, 1 << len(bits)) for words in set(branch))
                for word in _select_rarest(branch):
                    branches_by_word[word].append((pattern, required))
        bits_by_word: defaultdict[str, int] = defaultdict(int)
        for words, bit in bits.items():
            for word in words:
                bits_by_word[word] |= bit
        self._automaton = AhoCorasick(list(bits_by_word))
        self._entries = [(value, branches_by_word[word]) for word, value in bits_by_word.items()]

    def select_patterns(self, bare_text: str) -> list[str]:
        present = 0
        branches: list[tuple[str, int]] = []
        for index, _, _ in self._automaton.find_matches_as_indexes(bare_text, True):
            word_bits, word_branches = self._entries[index]
            present |= word_bits
            branches += word_branches
        return list({pattern: None for pattern, bits in branches if bits & present == bits})
