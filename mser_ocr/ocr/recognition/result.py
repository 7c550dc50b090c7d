"""A reader's output for one crop."""

from dataclasses import dataclass, replace

import numpy as np

from mser_ocr.models.bigrams import is_han_array
from mser_ocr.ocr.recognition.crops import Crop


@dataclass
class RecognitionResult:
    """Arrays other than `turns` have a row per character, with the likeliest candidate first."""

    crop: Crop
    columns: np.ndarray
    candidates: np.ndarray  # code points
    probabilities: np.ndarray
    space_before: np.ndarray
    turns: np.ndarray  # the probability of each number of quarter turns

    @property
    def confidence(self) -> float:
        return sum(self.probabilities[:, 0].tolist()) / max(1, len(self.columns))

    @property
    def chinese_probabilities(self) -> np.ndarray:
        return self.probabilities[is_han_array(self.candidates[:, 0]), 0]

    def select_characters(self, mask: np.ndarray) -> RecognitionResult:
        return replace(
            self,
            columns=self.columns[mask],
            candidates=self.candidates[mask],
            probabilities=self.probabilities[mask],
            space_before=self.space_before[mask],
        )
