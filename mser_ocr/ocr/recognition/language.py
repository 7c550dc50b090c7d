"""Rescores uncertain characters by their neighbours. A confidently read one never changes."""

from dataclasses import replace

import numpy as np

from mser_ocr.models.bigrams import Bigrams
from mser_ocr.ocr.recognition.result import RecognitionResult

_MIN_FIXED_CONFIDENCE = 0.97
_BIGRAM_WEIGHT = 0.8
# How many characters to either side influence a character.
_CONTEXT_SIZE = 4


def rescore_with_bigrams(
    results: list[RecognitionResult], bigrams: Bigrams
) -> list[RecognitionResult]:
    """Order each character's candidates by their probability given its neighbours."""
    if not results:
        return []
    probabilities = np.concatenate([result.probabilities for result in results])
    candidates = np.concatenate([result.candidates for result in results])
    ends = np.cumsum([len(result.probabilities) for result in results])
    is_joined = ~np.concatenate([result.space_before for result in results])
    is_joined[ends[ends < len(is_joined)]] = False
    is_fixed = probabilities[:, 0] >= _MIN_FIXED_CONFIDENCE
    likelihoods = np.where(
        is_fixed[:, None], np.arange(probabilities.shape[1]) == 0, probabilities
    ).astype(np.float32)
    left = np.flatnonzero(is_joined[1:] & ~(is_fixed[1:] & is_fixed[:-1]))
    right = left + 1
    links = np.exp(
        _BIGRAM_WEIGHT * bigrams.get_lifts(candidates[left, :, None], candidates[right, None, :])
    )
    forward, backward = np.ones_like(likelihoods), np.ones_like(likelihoods)
    for _ in range(_CONTEXT_SIZE):
        from_left = np.einsum("ni,nij->nj", forward[left] * likelihoods[left], links)
        from_right = np.einsum("nij,nj->ni", links, backward[right] * likelihoods[right])
        forward[right] = from_left / from_left.sum(1, keepdims=True)
        backward[left] = from_right / from_right.sum(1, keepdims=True)
    support = forward * backward
    support /= (likelihoods * support).sum(1, keepdims=True) / likelihoods.sum(1, keepdims=True)
    rescored = np.where(is_fixed[:, None], probabilities, likelihoods * support)
    order = np.argsort(-rescored, 1)
    rescored, candidates = (np.take_along_axis(table, order, 1) for table in (rescored, candidates))
    return [
        replace(result, probabilities=rescored[start:end], candidates=candidates[start:end])
        for result, start, end in zip(results, [0, *ends], ends, strict=False)
    ]
