"""The paper's three filters, which separate characters from background.

Each returns a row per box: a score that is positive for a character, then regression offsets.
"""

from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from mser_ocr.models.checkpoint import load_network, load_tensors
from mser_ocr.models.device import Device
from mser_ocr.paper.glyphs import compute_hog, cut_glyphs
from mser_ocr.paper.inference import iter_padded_batches
from mser_ocr.paper.networks import FastRcnn, LeNet

SVM_GAMMA = 2
_SIZE_MULTIPLE = 32


class Filter(Protocol):
    def __init__(self, path: Path, device: Device) -> None: ...

    def score_boxes(self, pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray: ...


class HogSvmFilter:
    """An RBF SVM, stored as its support vectors, and ridge regression on the same features."""

    def __init__(self, path: Path, device: Device) -> None:
        self._weights = {name: t.float().numpy() for name, t in load_tensors(path).items()}

    def score_boxes(self, pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        from sklearn.metrics.pairwise import rbf_kernel  # optional: the `paper` extra

        weights, features = self._weights, compute_hog(cut_glyphs(pixels, boxes))
        scores = [
            rbf_kernel(batch, weights["support"], SVM_GAMMA) @ weights["dual"]
            for batch in iter_padded_batches(features)
        ]
        outputs = [np.concatenate(scores)[: len(boxes)], features @ weights["ridge"].T]
        return np.column_stack(outputs) + weights["intercepts"]


class LeNetFilter:
    def __init__(self, path: Path, device: Device) -> None:
        self._network, self._device = device.prepare_inference(load_network(LeNet(), path)), device

    def score_boxes(self, pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        glyphs = cut_glyphs(pixels, boxes)[..., None]
        outputs = [
            self._network(self._device.upload_images(batch))
            for batch in iter_padded_batches(glyphs)
        ]
        return torch.cat(outputs)[: len(boxes)].float().cpu().numpy()


class FastRcnnFilter:
    def __init__(self, path: Path, device: Device) -> None:
        self._network, self._device = (
            device.prepare_inference(load_network(FastRcnn(), path)),
            device,
        )

    def score_boxes(self, pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        below, beside = (-side % _SIZE_MULTIPLE for side in pixels.shape[:2])
        padded = np.pad(pixels, ((0, below), (0, beside), (0, 0)), "edge")
        features = self._network.compute_features(self._device.upload_images(padded[None]))
        outputs = [
            self._network(features, features.new_tensor(batch)[None])
            for batch in iter_padded_batches(boxes)
        ]
        return torch.cat(outputs)[: len(boxes)].float().cpu().numpy()


FILTERS: dict[str, type[Filter]] = {
    "hog-svm": HogSvmFilter,
    "lenet": LeNetFilter,
    "fast-rcnn": FastRcnnFilter,
}
