"""Trains the regression of character boxes on the engine's output for rendered pages."""

import random
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mser_ocr.engine import Engine
from mser_ocr.models import files
from mser_ocr.models.device import Device
from mser_ocr.ocr.boxes import find_best_overlaps, get_sizes
from mser_ocr.ocr.character_boxes.locator import BoxEstimates
from mser_ocr.ocr.character_boxes.regression import BoxNet
from mser_ocr.settings import OcrSettings
from mser_ocr.training.loop import Budget, Losses, train_networks
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.boxed_pages import BoxedPage, render_degraded_page

_READING_SHARE = 0.75
_PAGES_PER_STEP = 5
_LEARNING_RATE = 4e-3
_MIN_OVERLAP = 0.1
# Features, line indices, target edge offsets and true box sizes.
type Example = tuple[Tensor, ...]


def train_boxes(directory: Path, assets: SynthesisAssets, minutes: float, seed: int) -> None:
    """Train for `minutes` of processor time, with the detector and reader in `directory`."""
    rng, engine = random.Random(seed), Engine(OcrSettings(model=directory, device="cpu"))
    examples: list[Example] = []
    deadline = time.process_time() + 60 * minutes * _READING_SHARE
    while time.process_time() < deadline or not examples:
        examples += _build_examples(render_degraded_page(assets, rng), engine)
    network = BoxNet()

    def compute_losses() -> Losses:
        batch = rng.choices(examples, k=_PAGES_PER_STEP)
        features, lines, offsets, sides = map(torch.cat, zip(*batch, strict=True))
        # Renumber the lines, so that no two pages share an index.
        lines = lines.diff(prepend=lines[:1]).ne(0).cumsum(0)
        known = offsets[:, 0].isfinite()
        errors = network(features, lines)[known] - offsets[known]
        errors = torch.hstack([errors, errors[:, 2:] - errors[:, :2]])
        # Errors are relative to the box's size, and the logarithm limits the weight of outliers.
        return {"edges": (errors / (0.1 * sides[known] + 0.5).repeat(1, 3)).square().log1p().mean()}

    device = Device(torch.device("cpu"), torch.float32)
    budget = Budget(minutes * (1 - _READING_SHARE), clock=time.process_time)
    networks = {directory / files.BOXES: network}
    train_networks(networks, compute_losses, device, budget, _LEARNING_RATE)


def _build_examples(page: BoxedPage, engine: Engine) -> list[Example]:
    """Return examples with and without MSER, since `mser = false` uses the same network."""
    [lines] = engine.recognise_lines([page.pixels], engine.detect_text([page.pixels]))
    if not lines:
        return []
    codes = np.concatenate([line.result.candidates[:, 0] for line in lines])
    examples = []
    for mser in (True, False):
        estimates = BoxEstimates.from_lines(lines, mser)
        in_image = estimates.placement.to_image(estimates.boxes)
        nearest, overlaps = find_best_overlaps(in_image, page.chars.boxes)
        scale = np.tile(get_sizes(estimates.boxes) / get_sizes(in_image), 2)
        offsets = (page.chars.boxes[nearest] - in_image) * scale
        sides = get_sizes(estimates.boxes + offsets)
        misread = np.array([*map(ord, page.chars.texts)])[nearest] != codes
        offsets[misread | (overlaps < _MIN_OVERLAP)] = np.nan
        arrays = (
            estimates.features,
            estimates.lines,
            offsets.astype(np.float32),
            sides.astype(np.float32),
        )
        examples.append(tuple(map(torch.from_numpy, arrays)))
    return [examples[0], *examples]
