"""Packs line samples into strips, with the readers' targets."""

import random
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from mser_ocr.models import reader_net as net
from mser_ocr.ocr.recognition import crops
from mser_ocr.text import is_han
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.line_samples import LineSample, render_empty_line, render_line
from mser_ocr.training.synthesis.real_lines import RealLine, augment_real_line

STRIP_WIDTH = 2048
FRAME_COUNT = STRIP_WIDTH // net.STRIDE
# Every batch has one shape. Characters beyond this mean count per strip get no class target.
_MAX_STRIP_CHARACTERS = 80
IGNORED = -1
# The channels of the mark targets: the reader's own, except that TURNS is one class index.
TURN_COUNT, SPACE_WEIGHT = net.TURNS.start, net.TURNS.start + 1
_EMPTY_PROBABILITY = 0.04
_CHINESE_LINE_WEIGHT = 3
_MAX_PACKING_FAILURES = 3


@dataclass
class ReaderBatchRenderer:
    alphabet: str
    assets: SynthesisAssets
    real_lines: list[RealLine]
    strip_count: int

    def render_batch(self, rng: random.Random) -> tuple[np.ndarray, ...]:
        """Return pixels, mark targets per frame, and (frame, class) per character."""
        pixels = np.zeros((self.strip_count, net.HEIGHT, STRIP_WIDTH, net.CHANNELS), np.float16)
        marks = np.zeros((self.strip_count, FRAME_COUNT, SPACE_WEIGHT + 1), np.float32)
        marks[..., TURN_COUNT] = IGNORED
        characters = []
        cursors, failure_count = np.full(self.strip_count, crops.GAP), 0
        while failure_count < _MAX_PACKING_FAILURES:
            sample = self._sample_line(rng)
            width = sample.pixels.shape[1]
            strip = int((cursors + width <= STRIP_WIDTH).argmax())
            start = int(cursors[strip])
            if start + width > STRIP_WIDTH:
                failure_count += 1
                continue
            cursors[strip] += width + crops.GAP
            pixels[strip, :, start : start + width] = crops.standardise_crop(sample.pixels)
            first, frame_count = start // net.STRIDE, width // net.STRIDE
            _fill_mark_targets(marks[strip, first : first + frame_count], sample)
            for char, column in zip(sample.text, sample.centres.tolist(), strict=True):
                if char != " " and not sample.turns:
                    frame = int(column + rng.uniform(-1.5, 1.5)) // net.STRIDE
                    frame = strip * FRAME_COUNT + first + min(max(frame, 0), frame_count - 1)
                    characters.append((frame, self._classes[char]))
        # Padding rows have distinct frames, since gradients at one index accumulate serially.
        targets = np.full((self.strip_count * _MAX_STRIP_CHARACTERS, 2), IGNORED)
        targets[:, 0] = np.arange(len(targets))
        targets[: len(characters)] = np.reshape(characters[: len(targets)], (-1, 2))
        return pixels, marks, targets

    @cached_property
    def _classes(self) -> dict[str, int]:
        return {char: index for index, char in enumerate(self.alphabet)}

    @cached_property
    def _cumulative_weights(self) -> list[int]:
        is_chinese = (any(map(is_han, line.text)) for line in self.real_lines)
        return list(accumulate(_CHINESE_LINE_WEIGHT if chinese else 1 for chinese in is_chinese))

    def _sample_line(self, rng: random.Random) -> LineSample:
        # Lines rendered in a single face would make the reader forget the other faces.
        has_several_faces = sum(map(len, self.assets.fonts.styles)) > 1
        roll = rng.random()
        if self.real_lines and roll < (0.2 if has_several_faces else 0.5):
            [line] = rng.choices(self.real_lines, cum_weights=self._cumulative_weights)
            return augment_real_line(line, rng)
        render = render_empty_line if roll > 1 - _EMPTY_PROBABILITY else render_line
        return render(self.assets, rng)


def _fill_mark_targets(marks: np.ndarray, sample: LineSample) -> None:
    is_space = np.array([char == " " for char in sample.text], bool)
    centres = _draw_peaks(sample.centres[~is_space], 2 * len(marks), net.CENTRE_STRIDE)
    marks[:, net.CENTRE] = centres.reshape(-1, 2)
    marks[:, net.SPACE] = _draw_peaks(sample.centres[is_space], len(marks), net.STRIDE)
    marks[:, SPACE_WEIGHT] = sample.has_space_labels and not sample.turns
    marks[:, TURN_COUNT] = sample.turns if sample.text else IGNORED


def _draw_peaks(columns: np.ndarray, count: int, stride: int) -> np.ndarray:
    """Return a Gaussian at each column, narrower where its neighbours are close."""
    if not len(columns):
        return np.zeros(count)
    gaps = np.full(len(columns) + 1, np.inf)
    gaps[1:-1] = np.abs(columns[1:] - columns[:-1])
    sigmas = (0.2 * np.minimum(gaps[:-1], gaps[1:])).clip(1.3, 3.6)
    distances = ((np.arange(count) + 0.5) * stride - columns[:, None]) / sigmas[:, None]
    peaks: np.ndarray = np.exp(-(distances**2).min(0) / 2)
    return peaks
