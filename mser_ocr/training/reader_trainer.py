"""Losses of the readers. The small one is also distilled from the large one."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, kl_div, nll_loss

from mser_ocr.models import reader_net as net
from mser_ocr.training.loop import Losses
from mser_ocr.training.reader_batches import IGNORED, SPACE_WEIGHT, TURN_COUNT
from mser_ocr.training.workers import Batch


def compute_reader_losses(
    reader: net.ReaderNet, large_reader: net.ReaderNet | None, batch: Batch
) -> Losses:
    losses, log_probabilities = _compute_supervised_losses(reader, batch)
    if large_reader is None:
        return losses
    large_losses, teacher = _compute_supervised_losses(large_reader, batch)
    is_character = batch[-1][:, 1] != IGNORED
    divergences = kl_div(log_probabilities, teacher.detach(), reduction="none", log_target=True)
    divergence = (divergences.sum(1) * is_character).sum() / is_character.sum().clamp(1)
    # A large reader that starts from random weights teaches only once it is the better one.
    losses["distillation"] = divergence * (large_losses["class"] < losses["class"])
    return losses | {f"large {name}": loss for name, loss in large_losses.items()}


def _compute_supervised_losses(reader: net.ReaderNet, batch: Batch) -> tuple[Losses, Tensor]:
    """Return the losses, and each character's class log-probabilities."""
    pixels, mark_targets, characters = batch
    features, marks = reader(pixels.permute(0, 3, 1, 2))
    marks, targets = marks.flatten(0, 1).float(), mark_targets.flatten(0, 1)
    frames, classes = characters.unbind(1)
    log_probabilities = reader.classify(features.flatten(0, 1), frames).float().log_softmax(1)
    space_loss = binary_cross_entropy_with_logits(
        marks[:, net.SPACE], targets[:, net.SPACE], targets[:, SPACE_WEIGHT]
    )
    turns = targets[:, TURN_COUNT].long()
    losses = {
        "class": nll_loss(log_probabilities, classes, ignore_index=IGNORED),
        "centre": 6
        * binary_cross_entropy_with_logits(marks[:, net.CENTRE], targets[:, net.CENTRE]),
        "space": 3 * space_loss,
        "turns": 0.3 * cross_entropy(marks[:, net.TURNS], turns, ignore_index=IGNORED),
    }
    return losses, log_probabilities
