"""Trains the paper's five recognisers."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, cross_entropy, grid_sample

from mser_ocr.paper.glyphs import compute_hog
from mser_ocr.paper.networks import GlyphNet
from mser_ocr.text import is_han
from mser_ocr.training.alphabet import build_default_alphabet
from mser_ocr.training.loop import Losses
from mser_ocr.training.paper.samples import Glyphs, iter_font_glyphs
from mser_ocr.training.paper.trainer import Trainer
from mser_ocr.training.synthesis.fonts import Fonts

# The transfer CNN before fine-tuning, which is all that the paper measured.
BEFORE_FINE_TUNING = "transfer-untuned"
_TEMPLATES_PER_CLASS = 10
_ENSEMBLE_SIZE = 10
_COMMON_HAN = 3755
_WARP = 0.04


def train_recognisers(pages: list[Glyphs], fonts: Fonts, trainer: Trainer) -> None:
    glyphs = Glyphs.from_parts(pages)
    trainer.save_network("cnn", nn.ModuleList([_train_classifier("cnn", glyphs, trainer, 0.3)]))
    _choose_templates(glyphs, trainer)
    parts = (Glyphs.from_parts(pages[index::_ENSEMBLE_SIZE]) for index in range(_ENSEMBLE_SIZE))
    members = [
        _train_classifier("ensemble", part, trainer, 0.17 / _ENSEMBLE_SIZE) for part in parts
    ]
    trainer.save_network("ensemble", nn.ModuleList(members))
    _train_double(glyphs, trainer)
    _train_transfer(glyphs, fonts, trainer)


def _train_classifier(
    name: str, glyphs: Glyphs, trainer: Trainer, share: float, start: GlyphNet | None = None
) -> GlyphNet:
    network = GlyphNet(torch.from_numpy(glyphs.list_classes()))
    if start:
        network.features.load_state_dict(start.features.state_dict())
    _train_on_mix(name, network, [(glyphs, 1)], trainer, share)
    return network


def _train_on_mix(
    name: str, network: GlyphNet, mix: list[tuple[Glyphs, float]], trainer: Trainer, share: float
) -> None:
    """`mix` pairs each set of glyphs with its fraction of a batch."""
    classes = np.zeros(int(network.code_points.max()) + 1, int)
    classes[network.code_points.cpu().numpy()] = np.arange(len(network.code_points))

    def compute_losses() -> Losses:
        samples = [
            (
                source,
                trainer.rng.integers(len(source.codes), size=round(fraction * trainer.batch_size)),
            )
            for source, fraction in mix
        ]
        batch = Glyphs.from_parts(
            [Glyphs(source.pixels[indices], source.codes[indices]) for source, indices in samples]
        )
        logits = network(_warp_glyphs(trainer.to_tensor(batch.pixels)[:, None].float()))
        return {"class": cross_entropy(logits.float(), trainer.to_tensor(classes[batch.codes]))}

    trainer.train_network(name, network, compute_losses, share)


def _warp_glyphs(glyphs: Tensor) -> Tensor:
    with torch.autocast(glyphs.device.type, enabled=False):
        matrices = (torch.eye(2, 3) + _WARP * torch.randn(len(glyphs), 2, 3)).to(glyphs.device)
        grid = affine_grid(matrices, list(glyphs.shape), align_corners=False)
        return grid_sample(glyphs, grid, padding_mode="border", align_corners=False)


def _choose_templates(glyphs: Glyphs, trainer: Trainer) -> None:
    order = np.lexsort((trainer.rng.random(len(glyphs.codes)), glyphs.codes))
    codes = glyphs.codes[order]
    chosen = order[np.arange(len(codes)) - codes.searchsorted(codes) < _TEMPLATES_PER_CLASS]
    trainer.save_arrays(
        "cnn-hog", templates=compute_hog(glyphs.pixels[chosen]), codes=glyphs.codes[chosen]
    )


def _train_double(glyphs: Glyphs, trainer: Trainer) -> None:
    common, rare = (
        glyphs.select_classes(half) for half in np.array_split(glyphs.list_classes(), 2)
    )
    first = _train_classifier("double", common, trainer, 0.08)
    trainer.save_network(
        "double", nn.ModuleList([first, _train_classifier("double", rare, trainer, 0.02, first)])
    )


def _train_transfer(glyphs: Glyphs, fonts: Fonts, trainer: Trainer) -> None:
    alphabet = build_default_alphabet()
    # The alphabet has its symbols first, and then the common Chinese characters.
    common = alphabet[: sum(not is_han(char) for char in alphabet) + _COMMON_HAN]
    codes = np.union1d([*map(ord, common)], glyphs.codes)
    synthetic = Glyphs.from_parts(list(iter_font_glyphs(fonts, codes, trainer.rng)))
    network = GlyphNet(torch.from_numpy(codes))
    _train_on_mix("transfer", network, [(synthetic, 1)], trainer, 0.1)
    trainer.save_network(BEFORE_FINE_TUNING, nn.ModuleList([network]))
    # The two lowest layers stay fixed. Some synthetic glyphs preserve the classes that pages lack.
    network.features[:-1].requires_grad_(False)
    _train_on_mix("transfer", network, [(glyphs, 0.75), (synthetic, 0.25)], trainer, 0.08)
    trainer.save_network("transfer", nn.ModuleList([network]))
