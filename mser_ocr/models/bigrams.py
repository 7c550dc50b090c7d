"""Pointwise mutual information ("lift") of adjacent Chinese characters."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from mser_ocr.models import files
from mser_ocr.text import HAN, is_han

_DISCOUNT = 0.75
_MIN_COUNT = 2


@dataclass
class Bigrams:
    pairs: np.ndarray  # sorted; the first code point in the upper 16 bits
    lifts: np.ndarray  # log of P(second | first) / P(second)
    unseen: np.ndarray  # by the first code point: the log lift of a pair that is not listed

    @classmethod
    def count(cls, lines: Iterable[str]) -> Bigrams:
        counted = Counter(
            ord(a) << 16 | ord(b)
            for line in lines
            for a, b in pairwise(line)
            if is_han(a) and is_han(b)
        )
        pairs, counts = np.array(sorted(counted.items()) or [(0, _MIN_COUNT)]).T
        first, second = pairs >> 16, pairs & 0xFFFF
        as_first, as_second = (np.bincount(part, counts, 1 << 16) for part in (first, second))
        kept = counts >= _MIN_COUNT
        backoff_mass = np.bincount(first, np.where(kept, _DISCOUNT, counts), 1 << 16)
        unseen = (backoff_mass + 1) / (as_first + 1)
        observed = (counts - _DISCOUNT) / (as_first[first] + 1) * counts.sum() / as_second[second]
        lifts = np.log(observed + unseen[first])
        return cls(
            pairs[kept].astype(np.uint32),
            lifts[kept].astype(np.float16),
            np.log(unseen).astype(np.float16),
        )

    @classmethod
    def load(cls, directory: Path) -> Bigrams:
        files.read_metadata(directory / files.BIGRAMS)
        return cls(**load_file(directory / files.BIGRAMS))

    def save(self, directory: Path) -> None:
        (directory / files.BIGRAMS).write_bytes(save(vars(self), {"format": files.FORMAT}))

    def get_lifts(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return log lifts for pairs of code points; 0 unless both are Chinese."""
        keys = (first << 16 | second).astype(np.uint32)
        at = np.searchsorted(self.pairs, keys).clip(max=len(self.pairs) - 1)
        lifts = np.where(self.pairs[at] == keys, self.lifts[at], self.unseen[first & 0xFFFF])
        return np.where(is_han_array(first) & is_han_array(second), lifts, 0).astype(np.float32)


def is_han_array(code_points: np.ndarray) -> np.ndarray:
    return (code_points >= ord(HAN[0])) & (code_points <= ord(HAN[1]))
