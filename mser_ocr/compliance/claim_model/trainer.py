"""Fits the claim model to labelled lines, from scratch or starting from an existing model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mser_ocr.compliance.claim_model.examples import Example, read_packaged_examples
from mser_ocr.compliance.claim_model.features import CLAUSE_BREAK, HASH_BITS, MODEL_INPUT
from mser_ocr.compliance.claim_model.model import (
    BIAS,
    CATEGORY_TABLE_SIZE,
    ClaimModel,
    Floats,
    compute_weight_gradient,
    score_spans,
)
from mser_ocr.compliance.word_classes import WORD_CLASSES

_STEP_COUNT = 60
_LEARNING_RATE = 0.2
_L2_PENALTY = 0.8
_THRESHOLD = 0.7  # the `min_probability` of the default pack
_SPAN_BONUS = 0.6
_PACKAGED_EXAMPLE_WEIGHT = 3.0
# When an existing model is adapted, a few examples have to outweigh what it learned before.
_MAX_ADAPTATION_WEIGHT = 8.0
# The target probability and the weight of each label.
_TARGETS = {"clear": (1.0, 1.0), "borderline": (0.9, 1.0), "clean": (0.0, 1.0)}


class _Spans(NamedTuple):
    probabilities: Floats
    starts: NDArray[np.intp]
    ends: NDArray[np.intp]


class _Batch:
    """All examples as one text, so that a training step is a few array operations."""

    def __init__(self, examples: Sequence[Example], model: ClaimModel) -> None:
        text = "".join(CLAUSE_BREAK + example.text for example in examples) + CLAUSE_BREAK
        self.features = model.extractor.extract_features(text.translate(MODEL_INPUT))
        self._offsets = np.cumsum([0] + [len(example.text) + 1 for example in examples[:-1]])
        self._lengths = np.diff(self._offsets, append=len(text))
        self._positions = np.arange(len(text))

    def find_best_spans(self, weights: Floats, bonuses: Floats | None = None) -> _Spans:
        """`bonuses` favours longer spans of each example, and is left out of the probabilities."""
        bonuses = np.zeros(len(self._offsets)) if bonuses is None else bonuses
        totals, scores = score_spans(self.features, weights, bonuses.repeat(self._lengths))
        best = np.maximum.reduceat(scores, self._offsets)
        is_best = scores == best.repeat(self._lengths)
        lasts = np.maximum.reduceat(self._positions * is_best, self._offsets)
        minima = np.maximum.accumulate(self._positions * (totals == np.minimum.accumulate(totals)))
        starts, ends = minima[lasts - 1] + 1, lasts + 1
        logits = best - bonuses * (ends - starts) + BIAS
        return _Spans((1 + np.tanh(logits / 2)) / 2, starts, ends)

    def compute_gradient(self, spans: _Spans, errors: Floats) -> Floats:
        size = len(self._positions) + 1
        changes = np.bincount(spans.starts, errors, size) - np.bincount(spans.ends, errors, size)
        return compute_weight_gradient(self.features, changes.cumsum()[:-1].round(9))


def train_model(examples: Sequence[Example], base: ClaimModel | None = None) -> ClaimModel:
    """Weights are pulled towards those of `base`, so that its training data is not needed.

    The packaged examples are always included. With a `base`, their targets are its own
    predictions, which keeps the model unchanged away from `examples`.
    """
    packaged = read_packaged_examples()
    initial = base or _make_empty_model(packaged)
    examples = [*packaged, *examples]
    batch = _Batch(examples, initial)
    targets, example_weights = np.array([_TARGETS[example.label] for example in examples]).T
    example_weights[: len(packaged)] *= _PACKAGED_EXAMPLE_WEIGHT
    if base:
        ratio = len(packaged) / (len(examples) - len(packaged))
        example_weights[len(packaged) :] *= np.clip(ratio, 1, _MAX_ADAPTATION_WEIGHT)
        predictions = batch.find_best_spans(base.weights).probabilities
        targets[: len(packaged)] = predictions[: len(packaged)]

    is_new_claim = np.array([example.label != "clean" for example in examples])
    is_new_claim[: len(packaged)] &= base is None

    def compute_gradient(weights: Floats, progress: float) -> Floats:
        # A claim's span starts as its whole clause and shrinks to the informative characters.
        spans = batch.find_best_spans(
            weights, is_new_claim * _SPAN_BONUS * max(1 - 2 * progress, 0)
        )
        return batch.compute_gradient(spans, example_weights * (spans.probabilities - targets))

    weights = _fit_weights(compute_gradient, initial.weights)
    category_weights = _fit_categories(examples, batch, batch.find_best_spans(weights), initial)
    return ClaimModel(weights, category_weights, initial.categories, initial.word_classes)


def count_errors(model: ClaimModel, examples: Sequence[Example]) -> int:
    """The clear examples that `model` misses, plus the clean ones that it flags."""
    is_flagged = _Batch(examples, model).find_best_spans(model.weights).probabilities >= _THRESHOLD
    labels = np.array([example.label for example in examples])
    return int(np.where(is_flagged, labels == "clean", labels == "clear").sum())


def _make_empty_model(examples: Sequence[Example]) -> ClaimModel:
    categories = sorted({example.category for example in examples} - {""})
    weights = np.zeros(1 << HASH_BITS, np.float32)
    category_weights = np.zeros((CATEGORY_TABLE_SIZE, len(categories)), np.float32)
    return ClaimModel(weights, category_weights, categories, WORD_CLASSES)


def _fit_categories(
    examples: Sequence[Example], batch: _Batch, spans: _Spans, initial: ClaimModel
) -> Floats:
    """Softmax regression on the features of each claim's best span."""
    rows = [row for row, example in enumerate(examples) if example.category in initial.categories]
    indexes = [batch.features.list_span_indexes(spans.starts[r], spans.ends[r]) for r in rows]
    lengths = np.array([len(row_indexes) for row_indexes in indexes])
    flat_indexes = np.concatenate(indexes) % CATEGORY_TABLE_SIZE
    labels = [initial.categories.index(examples[row].category) for row in rows]
    targets = np.eye(len(initial.categories))[labels]

    def compute_gradient(weights: Floats, _progress: float) -> Floats:
        logits = np.add.reduceat(weights[flat_indexes], lengths.cumsum() - lengths)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        errors = odds / odds.sum(1, keepdims=True) - targets
        columns = [np.bincount(flat_indexes, e.repeat(lengths), len(weights)) for e in errors.T]
        return np.stack(columns, 1)

    return _fit_weights(compute_gradient, initial.category_weights)


def _fit_weights(compute_gradient: Callable[[Floats, float], Floats], initial: Floats) -> Floats:
    """Full-batch Adam, with an L2 penalty on the distance from `initial`."""
    weights, mean, variance = initial.copy(), np.zeros_like(initial), np.zeros_like(initial)
    for step in range(1, _STEP_COUNT + 1):
        gradient = compute_gradient(weights, step / _STEP_COUNT).astype(np.float32)
        gradient += _L2_PENALTY * (weights - initial)
        mean += 0.2 * (gradient - mean)
        variance += 0.05 * (gradient**2 - variance)
        learning_rate = _LEARNING_RATE * (1 - 0.95 * step / _STEP_COUNT)
        weights -= learning_rate * mean / (np.sqrt(variance / (1 - 0.95**step)) + 0.3)
    return weights
