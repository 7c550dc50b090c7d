"""Classifiers of 28×28 glyphs. Each returns code points and probabilities, highest first."""

from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import nn

from mser_ocr.models.checkpoint import load_network, load_tensors
from mser_ocr.models.device import Device
from mser_ocr.paper.glyphs import compute_hog
from mser_ocr.paper.inference import iter_padded_batches
from mser_ocr.paper.networks import GlyphNet

Predictions = tuple[np.ndarray, np.ndarray]
_CANDIDATE_COUNT = 5
TEMPLATE_THRESHOLD = 0.8


class Classifier(Protocol):
    def classify_glyphs(self, glyphs: np.ndarray) -> Predictions: ...


class NetworkEnsemble:
    """Networks with separate alphabets. For each glyph, the most confident network decides.

    The single and the transfer CNN have one member, the double net two, and the ensemble ten.
    """

    def __init__(self, path: Path, device: Device) -> None:
        tensors = load_tensors(path)
        count = sum(name.endswith(".code_points") for name in tensors)
        members = [GlyphNet(tensors[f"{number}.code_points"]) for number in range(count)]
        device.prepare_inference(load_network(nn.ModuleList(members), path))
        self._members, self._device = members, device
        self._candidate_count = min(_CANDIDATE_COUNT, *(len(m.code_points) for m in members))

    def classify_glyphs(self, glyphs: np.ndarray) -> Predictions:
        predictions = [self._classify_with(member, glyphs) for member in self._members]
        codes, probabilities = map(np.stack, zip(*predictions, strict=True))
        best_member = probabilities[:, :, 0].argmax(0), np.arange(len(glyphs))
        return codes[best_member], probabilities[best_member]

    def _classify_with(self, member: GlyphNet, glyphs: np.ndarray) -> Predictions:
        codes, probabilities = [], []
        for batch in iter_padded_batches(glyphs[..., None]):
            best = (
                member(self._device.upload_images(batch))
                .float()
                .softmax(1)
                .topk(self._candidate_count)
            )
            codes.append(member.code_points[best.indices])
            probabilities.append(best.values)
        return (
            torch.cat(codes)[: len(glyphs)].long().cpu().numpy(),
            torch.cat(probabilities)[: len(glyphs)].cpu().numpy(),
        )


class TemplateFallback:
    """Uses the nearest HOG template where the network's confidence is at most `threshold`."""

    def __init__(
        self, network: Classifier, path: Path, threshold: float = TEMPLATE_THRESHOLD
    ) -> None:
        tensors = load_tensors(path)
        self._templates, self._codes = tensors["templates"].float(), tensors["codes"].numpy()
        self._network, self._threshold = network, threshold

    def classify_glyphs(self, glyphs: np.ndarray) -> Predictions:
        codes, probabilities = self._network.classify_glyphs(glyphs)
        uncertain = np.flatnonzero(probabilities[:, 0] <= self._threshold)
        features = compute_hog(glyphs[uncertain])
        nearest = [
            (torch.from_numpy(batch) @ self._templates.T).argmax(1)
            for batch in iter_padded_batches(features)
        ]
        matched = self._codes[torch.cat(nearest)[: len(uncertain)].numpy()]
        # A template match has no probability, so it takes that of the network's top class.
        first, others = codes[uncertain, :1], codes[uncertain]
        codes[uncertain] = np.where(others == matched[:, None], first, others)
        codes[uncertain, 0] = matched
        return codes, probabilities
