"""The claim model: each character has a weight, and a clause scores its best contiguous span."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from mser_ocr.compliance.claim_model.features import (
    CLASS_FEATURE_VALUE,
    CLAUSE_BREAK,
    HASH_BITS,
    MODEL_INPUT,
    FeatureExtractor,
    Features,
)
from mser_ocr.errors import InputError

PACKAGED_MODEL = Path(__file__).with_name("claims.safetensors")
BIAS = -3.0
CATEGORY_TABLE_SIZE = 1 << 14

# Increment when the features change: files of another format are then refused.
_FORMAT = 1
_CHAR_PENALTY = 0.2  # keeps spans short, and stops a long clause from accumulating a score
_BREAK_WEIGHT = -1000.0  # low enough that no span crosses a clause break
_NGRAM_VALUES = np.array([1, 1, 1, 0.7, 0.7], np.float32)

type Floats = NDArray[np.floating]


class Claim(NamedTuple):
    start: int
    end: int
    clause_start: int
    clause_end: int
    category: str
    probability: float


@dataclass(frozen=True)
class ClaimModel:
    """`word_classes` is a snapshot, so that a file keeps its meaning when the lists change."""

    weights: Floats
    category_weights: Floats
    categories: list[str]
    word_classes: dict[str, list[str]]

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raise ValueError unless `data` is the output of `to_bytes`."""
        try:
            tensors = safetensors.numpy.load(data)
            header = json.loads(tensors["header"].tobytes())
            if header["format"] != _FORMAT or tensors["weights"].shape != (1 << HASH_BITS,):
                raise ValueError(f"model format {header['format']}, expected {_FORMAT}; retrain it")
            weights = (tensors[name].astype(np.float32) for name in ("weights", "category_weights"))
            return cls(next(weights), next(weights), header["categories"], header["word_classes"])
        except (SafetensorError, KeyError) as error:
            raise ValueError("not a file written by `mser-ocr train-claims`") from error

    def to_bytes(self) -> bytes:
        header = {
            "format": _FORMAT,
            "categories": self.categories,
            "word_classes": self.word_classes,
        }
        tensors: dict[str, NDArray] = {
            "header": np.frombuffer(json.dumps(header, ensure_ascii=False).encode(), np.uint8),
            "weights": self.weights.astype(np.float16),
            "category_weights": self.category_weights.astype(np.float16),
        }
        return safetensors.numpy.save(tensors)

    @cached_property
    def extractor(self) -> FeatureExtractor:
        return FeatureExtractor(self.word_classes)

    def find_claims(self, text: str, min_probability: float) -> Iterator[Claim]:
        """The best span of each clause of `text` that reaches `min_probability`."""
        padded = f"{CLAUSE_BREAK}{text.translate(MODEL_INPUT)}{CLAUSE_BREAK}"
        features = self.extractor.extract_features(padded)
        totals, scores = score_spans(features, self.weights)
        min_score = math.log(min_probability / max(1 - min_probability, 1e-9)) - BIAS
        clause_end = 0
        for position in (scores > max(min_score, 0)).nonzero()[0].tolist():
            if position < clause_end:
                continue
            clause_start = padded.rindex(CLAUSE_BREAK, 0, position) + 1
            clause_end = padded.index(CLAUSE_BREAK, position)
            end = clause_start + int(scores[clause_start:clause_end].argmax()) + 1
            start = clause_start + int(totals[clause_start - 1 : end - 1].argmin())
            indexes = features.list_span_indexes(start, end) % CATEGORY_TABLE_SIZE
            category = self.categories[self.category_weights[indexes].sum(0).argmax()]
            probability = 1 / (1 + math.exp(-scores[end - 1] - BIAS))
            yield Claim(start - 1, end - 1, clause_start - 1, clause_end - 1, category, probability)


def read_model_file(path: Path | None) -> bytes:
    """The validated bytes of the model at `path`, or of the packaged model."""
    path = path or PACKAGED_MODEL
    try:
        data = path.read_bytes()
        ClaimModel.from_bytes(data)
    except OSError as error:
        raise InputError(f"cannot read the claim model {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"cannot load the claim model {path}: {error}") from error
    return data


def write_model_file(path: Path, model: ClaimModel) -> None:
    """Replace `path` atomically, since a job may be reading it."""
    temporary = path.with_name(f".{path.name}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.write_bytes(model.to_bytes())
        temporary.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def score_spans(
    features: Features, weights: Floats, bonus: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """For each character: the running total of weights, and the best sum of a span ending there.

    `bonus` is added to each character's weight.
    """
    values = np.bincount(
        features.class_positions,
        weights[features.class_indexes] * CLASS_FEATURE_VALUE,
        len(features.ngrams),
    ) + weights.take(features.ngrams).dot(_NGRAM_VALUES).astype(np.float64)
    values += bonus - _CHAR_PENALTY
    values[features.is_break] = _BREAK_WEIGHT
    totals = values.cumsum()
    values[1:] = totals[1:] - np.minimum.accumulate(totals[:-1])
    return totals, values


def compute_weight_gradient(features: Features, char_gradients: Floats) -> Floats:
    """The gradient of the weights, given the gradient of each character's value."""
    size = 1 << HASH_BITS
    active = char_gradients.nonzero()[0]
    ngram_gradients = np.outer(char_gradients[active], _NGRAM_VALUES)
    class_gradients = char_gradients[features.class_positions] * CLASS_FEATURE_VALUE
    return np.bincount(
        features.ngrams[active].ravel(), ngram_gradients.ravel(), size
    ) + np.bincount(features.class_indexes, class_gradients, size)
