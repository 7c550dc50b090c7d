import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mser_ocr.models.bigrams import Bigrams
from mser_ocr.ocr.recognition.language import rescore_with_bigrams
from mser_ocr.ocr.recognition.result import RecognitionResult

BIGRAMS = Bigrams.count(["正品", "止痛", "水晶"] * 20)


def make_result(*rows):
    """Each row is two candidates and the first one's probability."""
    candidates = np.array([[ord(char) for char in pair] for pair, _ in rows], int).reshape(-1, 2)
    probabilities = np.array([(probability, 1 - probability) for _, probability in rows]).reshape(
        -1, 2
    )
    return RecognitionResult(
        None, np.arange(len(rows)), candidates, probabilities, np.zeros(len(rows), bool), None
    )


def test_a_neighbour_changes_an_uncertain_character_but_not_a_confident_one():
    results = [make_result(("正止", 0.99), ("晶品", probability)) for probability in (0.6, 0.98)]
    texts = ["".join(map(chr, r.candidates[:, 0])) for r in rescore_with_bigrams(results, BIGRAMS)]
    assert texts == ["正品", "正晶"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.lists(
            st.tuples(st.sampled_from(["正止", "晶品", "水痛"]), st.floats(0.5, 1)), max_size=5
        )
    )
)
def test_lines_are_rescored_independently(lines):
    results = [make_result(*rows) for rows in lines]
    for one, together in zip(results, rescore_with_bigrams(results, BIGRAMS), strict=True):
        assert np.allclose(
            rescore_with_bigrams([one], BIGRAMS)[0].probabilities, together.probabilities
        )
