"""Trains `CharacterNet` on the MSER proposals of rendered pages."""

import math
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from mser_ocr.models import character_net as net
from mser_ocr.models import files
from mser_ocr.models.device import Device
from mser_ocr.ocr.loose_characters.cells import ANGLE, CENTRE, SIDE, compute_distances, to_complex
from mser_ocr.ocr.loose_characters.pyramid import Pyramid
from mser_ocr.training.loop import Budget, Losses, train_networks
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.loose_pages import render_loose_page

_RENDERING_SHARE = 0.17
_LEARNING_RATE = 8e-3
_PAGES_PER_STEP = 16
# Per page and step: MSER proposals, and perturbed true cells such as later passes receive.
_PROPOSAL_COUNT, _PERTURBED_COUNT = 4, 4
# A cell is regressed to a character only within these limits, relative to the character's side.
_MAX_DISTANCE, _MAX_LOG_SCALE = 0.6, 0.85
# The score's target falls to 1/e at this error of the regressed cell, in character sides.
_ERROR_SCALE = 0.22


@dataclass
class Example:
    pyramid: Pyramid
    proposals: np.ndarray
    true_cells: np.ndarray


def render_example(assets: SynthesisAssets, rng: random.Random) -> Example:
    font_size = math.exp(rng.uniform(math.log(20), math.log(48)))
    pixels, cells = render_loose_page(assets, font_size, rng)
    # The line network's height estimate is inexact for these layouts.
    expected_side = font_size * math.exp(rng.uniform(-0.2, 0.55))
    pyramid = Pyramid.from_region(pixels, np.array([0, 0, *pixels.shape[1::-1]]), expected_side)
    return Example(pyramid, np.vstack([pyramid.propose_cells(), cells[:1]]), cells)


def _sample_cells(example: Example, generator: np.random.Generator) -> np.ndarray:
    proposals = generator.choice(example.proposals, _PROPOSAL_COUNT)
    cells = np.vstack([proposals, generator.choice(example.true_cells, _PERTURBED_COUNT)])
    spreads = np.append(np.full(_PROPOSAL_COUNT, 0.03), generator.uniform(0, 0.3, _PERTURBED_COUNT))
    noise = generator.standard_normal(cells.shape) * spreads[:, None]
    cells[:, CENTRE] += noise[:, CENTRE] * cells[:, SIDE, None]
    cells[:, SIDE] *= np.exp(noise[:, SIDE])
    cells[:, ANGLE] = (cells[:, ANGLE] + noise[:, ANGLE] + np.pi / 4) % (np.pi / 2) - np.pi / 4
    return cells


def _match_cells(cells: np.ndarray, true_cells: np.ndarray) -> np.ndarray:
    """Return the nearest true cell to each cell, by position and by side."""
    distances = compute_distances(cells, true_cells) / true_cells[:, SIDE]
    log_scales = np.log(true_cells[:, SIDE] / cells[:, SIDE, None])
    return true_cells[(distances**2 + 0.3 * log_scales**2).argmin(1)]


def _compute_targets(cells: np.ndarray, matches: np.ndarray) -> Tensor:
    """Return the expected outputs. SCORE holds whether the match is close enough to regress."""
    offsets = to_complex(matches) - to_complex(cells)
    shifts = offsets * np.exp(-1j * cells[:, ANGLE]) / cells[:, SIDE]
    log_scales = np.log(matches[:, SIDE] / cells[:, SIDE])
    angles = 4 * (matches[:, ANGLE] - cells[:, ANGLE])
    is_close = (abs(offsets) < _MAX_DISTANCE * matches[:, SIDE]) & (
        abs(log_scales) < _MAX_LOG_SCALE
    )
    columns = is_close, shifts.real, shifts.imag, log_scales, np.cos(angles), np.sin(angles)
    return torch.from_numpy(np.column_stack(columns)).float()


def compute_losses(
    network: net.CharacterNet, examples: list[Example], generator: np.random.Generator
) -> Losses:
    samples = [(example, _sample_cells(example, generator)) for example in examples]
    patches = np.vstack([example.pyramid.sample_patches(cells) for example, cells in samples])
    matches = np.vstack([_match_cells(cells, example.true_cells) for example, cells in samples])
    targets = _compute_targets(np.vstack([cells for _, cells in samples]), matches)
    outputs = network(torch.from_numpy(patches).float())
    is_close, errors = targets[:, net.SCORE], outputs - targets
    shift_errors = errors[:, net.SHIFT].norm(dim=1) / targets[:, net.LOG_SCALE].exp()
    cell_errors = torch.hypot(shift_errors, 0.7 * errors[:, net.LOG_SCALE]).detach()
    quality = is_close * torch.exp(-((cell_errors / _ERROR_SCALE) ** 2))
    absolute = smooth_l1_loss(outputs, targets, reduction="none", beta=0.05) * is_close[:, None]
    return {
        "score": binary_cross_entropy_with_logits(outputs[:, net.SCORE], quality),
        "cell": 6 * absolute[:, net.SHIFT.start : net.LOG_SCALE + 1].mean(),
        "angle": absolute[:, net.QUADRUPLE_ANGLE].mean(),
    }


def train_characters(directory: Path, assets: SynthesisAssets, budget: Budget, seed: int) -> None:
    """Train a new network on the processor, and save it in the model `directory`."""
    rng, generator = random.Random(seed), np.random.default_rng(seed)
    torch.manual_seed(seed)
    rendering = budget if budget.steps else budget.scale_by(_RENDERING_SHARE)
    examples, start_time = [render_example(assets, rng)], budget.clock()
    while rendering.compute_progress(len(examples), start_time) < 1:
        examples.append(render_example(assets, rng))
    network = net.CharacterNet()
    train_networks(
        {directory / files.CHARACTERS: network},
        lambda: compute_losses(network, rng.choices(examples, k=_PAGES_PER_STEP), generator),
        Device(torch.device("cpu"), torch.float32),
        budget if budget.steps else budget.scale_by(1 - _RENDERING_SHARE),
        _LEARNING_RATE,
    )
