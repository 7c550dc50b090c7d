"""Pools several results for one line."""

from dataclasses import replace

import numpy as np

from mser_ocr.models.reader_net import HEIGHT
from mser_ocr.ocr.recognition.result import RecognitionResult

_MAX_COLUMN_DISTANCE = HEIGHT / 5


def pool_results(results: list[RecognitionResult], weights: list[float]) -> RecognitionResult:
    """Return the characters of the result with the highest weighted confidence.

    Each character's probabilities are averaged over the results that have a character at its
    column, weighted by their confidence in it. All columns must refer to one crop.
    """
    weighted = [pair for pair in zip(results, weights, strict=True) if len(pair[0].columns)]
    lead, _ = max(weighted, key=lambda pair: pair[0].confidence * pair[1])
    candidates, probabilities, total_weights = [], [], np.zeros(len(lead.columns))
    for result, weight in weighted:
        distances = np.abs(lead.columns[:, None] - result.columns)
        nearest = distances.argmin(1)
        is_matched = distances.min(1) < _MAX_COLUMN_DISTANCE
        character_weights = weight * is_matched * result.probabilities[nearest, 0]
        candidates.append(result.candidates[nearest])
        probabilities.append(result.probabilities[nearest] * character_weights[:, None])
        total_weights += character_weights
    codes = np.hstack(candidates)
    is_same = codes[:, :, None] == codes[:, None, :]
    pooled = (is_same * np.hstack(probabilities)[:, None, :]).sum(2) / total_weights[:, None]
    pooled[np.tril(is_same, -1).any(2)] = 0  # each candidate once
    best = np.argsort(-pooled, 1)[:, : lead.candidates.shape[1]]
    return replace(
        lead,
        candidates=np.take_along_axis(codes, best, 1),
        probabilities=np.take_along_axis(pooled, best, 1),
    )
