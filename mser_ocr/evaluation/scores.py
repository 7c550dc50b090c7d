"""Per-image text scores, which model a word search.

A term is a distinct pair of adjacent Chinese characters. Characters are Chinese characters, letters
and digits, counted with repeats. Width, case and spaces are ignored.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress, pairwise

from mser_ocr.evaluation.labels import Label
from mser_ocr.ocr.quads import contains_centres
from mser_ocr.page import Line
from mser_ocr.text import is_han


def _normalise_text(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).lower().split())


def extract_terms(texts: Iterable[str]) -> Counter[str]:
    pairs = (pair for text in texts for pair in pairwise(_normalise_text(text)))
    return Counter({a + b for a, b in pairs if is_han(a) and is_han(b)})


def extract_characters(texts: Iterable[str]) -> Counter[str]:
    return Counter(
        c for c in _normalise_text("".join(texts)) if is_han(c) or (c.isascii() and c.isalnum())
    )


@dataclass
class MatchCounts:
    expected: int = 0
    correct: int = 0
    incorrect: int = 0

    def __add__(self, other: MatchCounts) -> MatchCounts:
        return MatchCounts(
            self.expected + other.expected,
            self.correct + other.correct,
            self.incorrect + other.incorrect,
        )

    def compute_scores(self) -> dict[str, float]:
        precision = self.correct / max(1, self.correct + self.incorrect)
        recall = self.correct / max(1, self.expected)
        f1 = 2 * precision * recall / ((precision + recall) or 1)
        return {"precision": precision, "recall": recall, "f1": f1}


def select_scored_lines(lines: list[Line], labels: list[Label]) -> list[Line]:
    """Remove the lines whose centres lie only on text that is labelled illegible."""
    is_inside = contains_centres([label.quad for label in labels], [line.quad for line in lines])
    is_excused = is_inside.any(1) & ~is_inside[:, [label.legible for label in labels]].any(1)
    return list(compress(lines, (~is_excused).flat))


def score_images(images: Iterable[tuple[list[Label], list[Line]]]) -> dict[str, float]:
    """A line on illegible text can count as correct, but never as incorrect."""
    all_counts = {"term": MatchCounts(), "char": MatchCounts()}
    for labels, lines in images:
        texts = [line.text for line in select_scored_lines(lines, labels)]
        for counts, extract_units in zip(
            all_counts.values(), (extract_terms, extract_characters), strict=True
        ):
            expected = extract_units(label.text for label in labels if label.legible)
            counts.expected += expected.total()
            counts.correct += (expected & extract_units(line.text for line in lines)).total()
            counts.incorrect += (extract_units(texts) - expected).total()
    return {
        f"{unit}_{name}": round(value, 4)
        for unit, counts in all_counts.items()
        for name, value in counts.compute_scores().items()
    }


def compute_sure_precision(
    images: Iterable[tuple[list[Label], list[Line]]], min_confidence: float = 0.9
) -> float:
    """Return the share of characters above `min_confidence` that are in their image's labels."""
    correct = confident = 0
    for labels, lines in images:
        chars = (char for line in select_scored_lines(lines, labels) for char in line.chars)
        predicted = extract_characters(
            char.text for char in chars if char.confidence > min_confidence
        )
        correct += (predicted & extract_characters(label.text for label in labels)).total()
        confident += predicted.total()
    return round(correct / max(1, confident), 4)
