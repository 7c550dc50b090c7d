import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mser_ocr.compliance.expressions import compile_regex
from mser_ocr.compliance.matching.prefilter import Prefilter, extract_requirements
from mser_ocr.compliance.normalise import BARE

ATOMS = [
    "最",
    "最好",
    "好价",
    "AB",
    "价-最",
    "[最价]",
    "[^最]",
    "[]|(最]",
    r"\(",
    r"\p{Han}",
    r"\d",
    ".",
]
QUANTIFIERS = st.sampled_from(["", "", "", "?", "*", "+", "??", "{0,2}?", "{2}", "{1,}"])
PATTERNS = st.recursive(
    st.builds("{}{}".format, st.sampled_from(ATOMS), QUANTIFIERS),
    lambda parts: (
        st.builds("{}{}".format, parts, parts)
        | st.builds("{}|{}".format, parts, parts)
        | st.builds("{}{}){}".format, st.sampled_from(["(", "(?:"]), parts, QUANTIFIERS)
    ),
    max_leaves=6,
)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"(?:预防|治好)\p{Han}{0,4}?[炎癌]了?", [[{"预防", "治好"}, {"炎", "癌"}]]),
        (r"电话\W*(?P<match>\d+)|热线", [[{"电话"}], [{"热线"}]]),
        (r"(电话|热线)\d", [[{"电话", "热线"}]]),
        (r"电话|\d+", [[{"电话"}], []]),
        (r"\x{6700}好", [[]]),
        (r"(?i)\Q(\E最好", [[]]),
    ],
)
def test_required_words(pattern, expected):
    assert extract_requirements(pattern) == expected


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(PATTERNS, st.lists(st.text("最好价ab-(1", max_size=6), min_size=5, max_size=10))
def test_a_pattern_that_matches_is_never_filtered_out(pattern, texts):
    prefilter, regex = Prefilter([pattern]), compile_regex(pattern)
    for text in filter(regex.search, texts):
        assert prefilter.unfiltered + prefilter.select_patterns(text.translate(BARE)) == [pattern]
