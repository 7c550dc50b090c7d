"""The two notations of a rule: brace templates for words, and RE2 for patterns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any

import re2

from mser_ocr.text import fold_text

type Lists = Mapping[str, Sequence[str]]
type Regex = Any  # re2 ships no types

_MAX_EXPANSIONS = 20_000
_BRACES = re.compile(r"\{([^{}]*)\}")
_LIST_REFERENCE = re.compile(r"\{(@\w+(?:,@\w+)*)\}")


def expand_template(template: str, lists: Lists) -> list[str]:
    """`最{好,佳}` expands to 最好 and 最佳. `@name` inside braces expands to a named list."""
    parts = _BRACES.split(template)
    if any(brace in literal for literal in parts[::2] for brace in "{}"):
        raise ValueError(f"unbalanced braces in {template!r}")
    choices = [
        _expand_choices(part, lists) if index % 2 else [part] for index, part in enumerate(parts)
    ]
    if prod(map(len, choices)) > _MAX_EXPANSIONS:
        raise ValueError(f"{template!r} stands for more than {_MAX_EXPANSIONS} words")
    return ["".join(words) for words in product(*choices)]


def _expand_choices(group: str, lists: Lists) -> list[str]:
    return [
        word
        for choice in re.split("[,，]", group)
        for word in (_get_list(choice[1:], lists) if choice.startswith("@") else [choice])
    ]


def _get_list(name: str, lists: Lists) -> Sequence[str]:
    if name not in lists:
        raise ValueError(f"there is no list named {name!r}")
    return lists[name]


def expand_pattern(pattern: str, lists: Lists) -> str:
    """Fold the non-ASCII literals of `pattern`, and expand `{@a,@b}` to any word of the lists."""
    folded = "".join(c if c.isascii() else re.escape(fold_text(c)) for c in pattern)
    return _LIST_REFERENCE.sub(
        lambda reference: join_words(tuple(_expand_choices(reference[1], lists))), folded
    )


@lru_cache(maxsize=256)
def join_words(words: tuple[str, ...]) -> str:
    """A pattern that matches any of `words`, and prefers the longest."""
    # Reverse order puts a word before its prefixes, and lets RE2 factor out shared prefixes.
    folded = sorted(set(map(fold_text, words)), reverse=True)
    return "(?:" + "|".join(map(re.escape, folded)) + ")"


def join_patterns(patterns: Iterable[str]) -> str:
    return "(?:" + "|".join(f"(?:{pattern})" for pattern in patterns) + ")"


def _make_options() -> Any:
    options = re2.Options()
    options.case_sensitive = False
    options.log_errors = False
    options.never_capture = True  # named groups still capture
    options.max_mem = 64 << 20
    return options


def compile_regex_set(patterns: Iterable[str]) -> Regex:
    """Its `Match` lists the indexes of the patterns that match, much faster than a search."""
    regex_set = re2.Set.SearchSet(_make_options())
    for pattern in patterns:
        regex_set.Add(f"(?m){pattern}")
    regex_set.Compile()
    return regex_set


def compile_regex(pattern: str) -> Regex:
    """RE2 runs in time linear in the text, so no pattern can hang a job."""
    try:
        return re2.compile(pattern, _make_options())
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(f"bad pattern ({cause}); patterns use RE2's syntax") from None
