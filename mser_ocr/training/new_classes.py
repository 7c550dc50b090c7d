"""Adds classes to a trained reader by fitting only their rows of the class head.

In ordinary training a rare character appears too seldom for a short run to learn it. Here the
rest of the network is frozen, so the logits of the existing classes do not change.
"""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import filterfalse, islice

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear, normalize

from mser_ocr.models.device import Device, to_channels_last
from mser_ocr.models.reader_net import ReaderNet
from mser_ocr.text import is_han
from mser_ocr.training.reader_batches import IGNORED, ReaderBatchRenderer
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.corpus import OversamplingCorpus
from mser_ocr.training.workers import stream_batches

log = logging.getLogger(__name__)
_STRIP_COUNT, _CLASSES_PER_BATCH = 2, 1.7
_STEP_COUNT, _BATCH_SIZE = 800, 1024
# The norm of a trained row, in whitened coordinates.
_ROW_NORM = 3
# New classes are rarer in real text than in the samples, so these are subtracted from their logits.
_HAN_PRIOR_SHIFT, _OTHER_PRIOR_SHIFT = 4, 2


def add_classes(
    reader: ReaderNet,
    alphabet: str,
    assets: SynthesisAssets,
    device: Device,
    worker_count: int,
    seed: int,
) -> None:
    """Append the characters of `alphabet` that `reader` lacks, and fit their classes."""
    known_count = len(reader.alphabet)
    reader.extend_alphabet(alphabet)
    if not (characters := reader.alphabet[known_count:]):
        return
    log.info("fitting %d new classes", len(characters))
    to_channels_last(reader.to(device.torch_device)).eval()
    head, batch_count = reader.class_head, 8 + round(len(characters) / _CLASSES_PER_BATCH)

    @torch.no_grad()
    def embed_samples(oversampled: str, seed: int) -> Iterator[tuple[Tensor, ...]]:
        """Yield each batch's embeddings, rival logits, labels and best existing classes."""
        sample_assets = replace(assets, corpus=OversamplingCorpus(assets.corpus, oversampled))
        render = ReaderBatchRenderer(reader.alphabet, sample_assets, [], _STRIP_COUNT).render_batch
        with closing(stream_batches(render, device, worker_count, seed)) as batches:
            for pixels, _, targets in islice(batches, batch_count):
                frames, classes = targets[targets[:, 1] != IGNORED].unbind(1)
                features, _ = reader(pixels.permute(0, 3, 1, 2))
                embeddings = reader.embed_characters(features.flatten(0, 1), frames)
                logits = head(embeddings)
                # Each new row starts as the mean row, and the fit adds to it.
                rivals = logits[:, :known_count] - logits[:, -1:]
                labels = (classes - known_count + 1).clamp(0)
                yield embeddings, rivals.logsumexp(1), labels, rivals.argmax(1)

    # Kana and Greek letters resemble each other and Latin letters, so need more samples.
    samples = list(embed_samples(characters + "".join(filterfalse(is_han, characters)), seed))
    # The characters that the new ones are misread as are the hard negatives.
    misread = torch.cat([best[labels > 0] for _, _, labels, best in samples]).tolist()
    samples += embed_samples("".join(reader.alphabet[index] for index in misread), seed + 1)
    embeddings, rival_logits, labels, _ = map(torch.cat, zip(*samples, strict=True))
    weight, bias = _fit_rows(embeddings, rival_logits, labels, len(characters))
    head.weight.data[known_count:] += weight
    shifts = [_HAN_PRIOR_SHIFT if char >= "\u3400" else _OTHER_PRIOR_SHIFT for char in characters]
    head.bias.data[known_count:] += bias - bias.new_tensor(shifts)


def _fit_rows(
    embeddings: Tensor, rival_logits: Tensor, labels: Tensor, class_count: int
) -> tuple[Tensor, Tensor]:
    """Fit softmax regression. Label 0 is any existing class, with the fixed `rival_logits`."""
    mean = embeddings.mean(0)
    variances, axes = torch.linalg.eigh(embeddings.T.cov())
    whitening = axes / (variances + 0.05 * variances.median()).sqrt()
    inputs, is_new = (embeddings - mean) @ whitening, labels > 0
    sums = inputs.new_zeros(class_count + 1, inputs.shape[1]).index_add_(0, labels, inputs)
    weight = _ROW_NORM * normalize(sums[1:])
    true_logits = (inputs[is_new] * weight[labels[is_new] - 1]).sum(1)
    bias = (rival_logits[is_new] - true_logits + _ROW_NORM).mean().repeat(class_count)
    optimiser = torch.optim.Adam([weight.requires_grad_()], lr=0.005)
    optimiser.add_param_group({"params": [bias.requires_grad_()], "lr": 0.05})
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.02, _STEP_COUNT)
    for _ in range(_STEP_COUNT):
        rows = torch.randint(len(inputs), (_BATCH_SIZE,))
        logits = torch.hstack([rival_logits[rows, None], linear(inputs[rows], weight, bias)])
        optimiser.zero_grad()
        torch.autograd.backward(cross_entropy(logits, labels[rows]))
        optimiser.step()
        schedule.step()
    weight = weight.detach() @ whitening.T
    return weight, bias.detach() - weight @ mean
