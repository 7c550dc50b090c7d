"""The paper's scores: its box criterion, detection F1, recognition rate and end-to-end score."""

import unicodedata
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from mser_ocr.evaluation.scores import MatchCounts
from mser_ocr.ocr.boxes import find_overlaps, get_centres, get_sizes
from mser_ocr.page import Page

_MAX_DISTANCE = 0.15
_MIN_SIDE_RATIO = 0.8


@dataclass
class BoxedText:
    """Pieces of text, with a row of x0, y0, x1, y1 for each."""

    texts: list[str]
    boxes: np.ndarray

    @classmethod
    def from_page(cls, page: Page) -> BoxedText:
        chars = [char for line in page.lines for char in line.chars]
        return cls([c.text for c in chars], np.array([c.box for c in chars], float).reshape(-1, 4))


def match_boxes(truth: np.ndarray, predicted: np.ndarray) -> dict[int, int]:
    """Map the index of each detected true box to that of a predicted box, one to one.

    The distance between the centres must be below 0.15 of the two boxes' longest side, and the
    ratios of their widths and of their heights must both exceed 0.8.
    """
    # A thin box can meet the criterion without touching the true one.
    radius = _MAX_DISTANCE / _MIN_SIDE_RATIO * get_sizes(truth).max(1, keepdims=True)
    i, j = find_overlaps(truth + radius * (-1, -1, 1, 1), predicted)
    sides = np.stack([get_sizes(truth)[i], get_sizes(predicted)[j]])
    distances = np.linalg.norm(get_centres(truth)[i] - get_centres(predicted)[j], axis=1)
    is_near = distances / sides.max((0, 2)) < _MAX_DISTANCE
    is_similar = (sides.min(0) / sides.max(0) > _MIN_SIDE_RATIO).all(1)
    pairs = np.column_stack([i, j])[is_near & is_similar][
        distances[is_near & is_similar].argsort(kind="stable")
    ]
    matched: dict[int, int] = {}
    used = set()
    for true_index, candidate in pairs.tolist():
        if true_index not in matched and candidate not in used:
            matched[true_index] = candidate
            used.add(candidate)
    return matched


def _normalise_text(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split())


@dataclass
class Comparison:
    truth: BoxedText
    predicted: BoxedText

    def __post_init__(self) -> None:
        matched = match_boxes(self.truth.boxes, self.predicted.boxes)
        # Indices into `predicted`.
        self.detected = list(matched.values())
        self.correct = [
            j
            for i, j in matched.items()
            if _normalise_text(self.truth.texts[i]) == _normalise_text(self.predicted.texts[j])
        ]

    def count_matches(self, hits: list[int]) -> MatchCounts:
        return MatchCounts(len(self.truth.texts), len(hits), len(self.predicted.texts) - len(hits))


def score_boxes(images: list[Comparison]) -> dict[str, float]:
    """Return scores pooled over all boxes and, as in the paper, the mean per-image F1."""
    kinds = {
        "detection": [image.count_matches(image.detected) for image in images],
        "end_to_end": [image.count_matches(image.correct) for image in images],
    }
    scores: dict[str, float] = {}
    for kind, all_counts in kinds.items():
        scores |= {
            f"{kind}_{name}": value
            for name, value in sum(all_counts, MatchCounts()).compute_scores().items()
        }
        image_scores = [
            counts.compute_scores()["f1"]
            for counts in all_counts
            if counts.expected or counts.incorrect
        ]
        scores[f"{kind}_mean_f1"] = fmean(image_scores or [0])
    detected, correct = (
        sum(counts.correct for counts in all_counts) for all_counts in kinds.values()
    )
    scores["recognition_rate"] = correct / max(1, detected)
    return {name: round(value, 4) for name, value in scores.items()}
