"""Trains the paper's three filters."""

import random

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.svm import SVC
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from mser_ocr.ocr.boxes import get_centres
from mser_ocr.paper.filters import SVM_GAMMA
from mser_ocr.paper.glyphs import compute_hog, cut_glyphs
from mser_ocr.paper.networks import IS_CHARACTER, OFFSETS, FastRcnn, LeNet
from mser_ocr.training.loop import Losses
from mser_ocr.training.paper.samples import BACKGROUND, CHARACTER, LabelledTile, sample_balanced
from mser_ocr.training.paper.trainer import Trainer
from mser_ocr.training.synthesis.degrade import recolour_image

_SVM_C, _SVM_SAMPLES = 8, 20_000
_CROP_SIDE, _REGION_COUNT = 160, 32


def train_filters(tiles: list[LabelledTile], trainer: Trainer) -> None:
    tiles = [tile for tile in tiles if len(tile.boxes)]
    glyphs = np.concatenate([cut_glyphs(tile.pixels, tile.boxes) for tile in tiles])
    targets = np.concatenate([tile.targets for tile in tiles])
    _train_svm(glyphs, targets, trainer)
    _train_lenet(glyphs, targets, trainer)
    _train_fast_rcnn(tiles, trainer)


def _train_svm(glyphs: np.ndarray, targets: np.ndarray, trainer: Trainer) -> None:
    indices = sample_balanced(targets[:, 0], _SVM_SAMPLES, trainer.rng)
    features, is_character = compute_hog(glyphs[indices]), targets[indices, 0] >= CHARACTER
    svm = SVC(C=_SVM_C, gamma=SVM_GAMMA, cache_size=1000).fit(features, is_character)
    ridge = Ridge().fit(features[is_character], targets[indices[is_character], OFFSETS])
    trainer.save_arrays(
        "hog-svm",
        support=svm.support_vectors_,
        dual=svm.dual_coef_[0],
        ridge=ridge.coef_,
        intercepts=np.append(svm.intercept_, ridge.intercept_),
    )


def _compute_losses(outputs: Tensor, targets: Tensor) -> Losses:
    outputs, overlaps = outputs.float(), targets[:, 0]
    # A soft target, so that suppression keeps the better of two boxes on one character.
    is_character = ((overlaps - 0.3) / 0.55).clamp(0, 1)
    errors = smooth_l1_loss(outputs[:, OFFSETS], targets[:, OFFSETS], reduction="none", beta=0.3)
    return {
        "character": binary_cross_entropy_with_logits(outputs[:, IS_CHARACTER], is_character),
        "offsets": (errors.mean(1) * is_character * (overlaps > BACKGROUND)).mean(),
    }


def _train_lenet(glyphs: np.ndarray, targets: np.ndarray, trainer: Trainer) -> None:
    network = LeNet()

    def compute_losses() -> Losses:
        indices = trainer.rng.integers(len(glyphs), size=trainer.batch_size)
        outputs = network(trainer.device.upload_images(glyphs[indices, ..., None]))
        return _compute_losses(outputs, trainer.to_tensor(targets[indices]))

    trainer.train_network("lenet", network, compute_losses, 0.05)
    trainer.save_network("lenet", network)


def _train_fast_rcnn(tiles: list[LabelledTile], trainer: Trainer) -> None:
    network, rng = FastRcnn(), random.Random(int(trainer.rng.integers(1 << 32)))
    crop_count = max(1, trainer.batch_size // _REGION_COUNT)
    weights = np.cumsum([len(tile.boxes) for tile in tiles]).tolist()

    def compute_losses() -> Losses:
        crops = [
            _sample_crop(tile, rng)
            for tile in rng.choices(tiles, cum_weights=weights, k=crop_count)
        ]
        features = network.compute_features(
            trainer.device.upload_images(np.stack([crop.pixels for crop in crops]))
        )
        outputs = network(
            features, trainer.to_tensor(np.stack([crop.boxes for crop in crops])).float()
        )
        return _compute_losses(
            outputs, trainer.to_tensor(np.concatenate([crop.targets for crop in crops]))
        )

    trainer.train_network("fast-rcnn", network, compute_losses, 0.2)
    trainer.save_network("fast-rcnn", network)


def _sample_crop(tile: LabelledTile, rng: random.Random) -> LabelledTile:
    """Crop around a random proposal, with a fixed number of the proposals near it."""
    centres = get_centres(tile.boxes)
    centre = rng.choice(centres).astype(int)
    corner = centre - _CROP_SIDE // 2
    columns, rows = corner[:, None] + np.arange(_CROP_SIDE)
    pixels = tile.pixels.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    nearby = np.flatnonzero(np.abs(centres - centre).max(1) < 0.4 * _CROP_SIDE).tolist()
    indices = np.resize(rng.sample(nearby, len(nearby)), _REGION_COUNT)
    boxes = tile.boxes[indices] - np.tile(corner, 2)
    return LabelledTile(recolour_image(pixels, rng), boxes, tile.targets[indices])
