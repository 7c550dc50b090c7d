"""Language data that applies to every rule: substitutes for characters, and negation."""

import tomllib
from importlib.resources import files
from itertools import product

from mser_ocr.compliance.expressions import expand_pattern, join_patterns

SOURCE = files(__package__).joinpath("lexicon.toml").read_text("utf-8")
_LEXICON = tomllib.loads(SOURCE)
_LISTS = {name: words.split() for name, words in _LEXICON["lists"].items()}

STAND_INS: dict[str, list[str]] = {
    char: spellings.split() for char, spellings in _LEXICON["stand_ins"].items()
}
COMMON_CHARS = frozenset("".join(_LEXICON["common_characters"].split()))
MEASURE_WORDS = frozenset(_LEXICON["measure_words"])
NEGATION = join_patterns(expand_pattern(pattern, _LISTS) for pattern in _LEXICON["negation"])


def _list_replacements() -> dict[str, str]:
    forms = {group[0]: group for group in _LEXICON["component_forms"].split()}
    readings: dict[str, str] = {}
    for entry in f"{_LEXICON['components']} {_LEXICON['pictographs']}".split():
        for parts in product(*(forms.get(part, part) for part in entry[1:])):
            spelling = "".join(parts)
            readings[spelling] = readings.get(spelling, "") + entry[0]
    return readings


# Maps components (禾急) or a pictograph (💊) to the characters that they can be read as.
REPLACEMENTS = _list_replacements()
