"""The training loop that all networks share."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from mser_ocr.models import checkpoint
from mser_ocr.models.device import Device, to_channels_last
from mser_ocr.models.layers import Conv
from mser_ocr.models.reader_net import ReaderNet

log = logging.getLogger(__name__)
type Losses = dict[str, Tensor]
_CHECKPOINT_SECONDS = 120
_LOG_SECONDS = 30
# The learning rate rises for this many steps, or for this fraction of a shorter run.
_WARM_UP_STEPS, _WARM_UP_FRACTION = 200, 0.2
_MAX_GRADIENT_NORM = 5


@dataclass(frozen=True)
class Budget:
    """The length of a run: `steps` if that is given, else `minutes` on `clock`."""

    minutes: float = 0
    steps: int | None = None
    clock: Callable[[], float] = time.monotonic

    def __bool__(self) -> bool:
        return bool(self.minutes if self.steps is None else self.steps)

    def scale_by(self, fraction: float) -> Budget:
        steps = self.steps and max(1, round(self.steps * fraction))
        return replace(self, minutes=self.minutes * fraction, steps=steps)

    def compute_progress(self, step: int, start_time: float) -> float:
        if self.steps is not None:
            return step / self.steps
        return (self.clock() - start_time) / (60 * self.minutes)


class _Optimiser:
    """Muon for hidden weight matrices where it is fast, and AdamW for all other parameters."""

    def __init__(self, network: nn.Module, device: Device) -> None:
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        self._hidden = _select_muon_weights(network, device)
        self._matrices = [_view_as_matrix(weight) for weight in self._hidden]
        others = [p for p in self._parameters if all(p is not w for w in self._hidden)]
        self._optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(
                others, betas=(0.9, 0.99), weight_decay=0.01, fused=not device.is_gpu or None
            )
        ]
        if self._matrices:
            muon = torch.optim.Muon(
                self._matrices, weight_decay=0.05, ns_steps=4, adjust_lr_fn="match_rms_adamw"
            )
            self._optimisers.append(muon)

    def apply_gradients(self, learning_rate: float) -> None:
        nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM)
        for matrix, weight in zip(self._matrices, self._hidden, strict=True):
            assert weight.grad is not None
            matrix.grad = _view_as_matrix(weight.grad)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate
            optimiser.step()
        for parameter in self._parameters:
            parameter.grad = None


def _select_muon_weights(network: nn.Module, device: Device) -> list[Tensor]:
    # Muon orthogonalises in bfloat16, which a CPU without it emulates very slowly.
    if device.dtype == torch.float32:
        return []
    weights = [layer.conv.weight for layer in network.modules() if isinstance(layer, Conv)][1:]
    if device.is_gpu and isinstance(network, ReaderNet):
        weights += [layer.weight for layer in network.closer_look if isinstance(layer, nn.Linear)]
    return [weight for weight in weights if weight.requires_grad]


def _view_as_matrix(weight: Tensor) -> Tensor:
    """Return a 2-D view that shares memory with a matrix or a channels-last kernel."""
    return weight.detach().movedim(1, -1).view(len(weight), -1)


def train_networks(
    networks: Mapping[Path, nn.Module],
    compute_losses: Callable[[], Losses],
    device: Device,
    budget: Budget,
    learning_rate: float,
) -> None:
    """Minimise the sum of `compute_losses()`, saving each network to its path periodically."""
    for network in networks.values():
        to_channels_last(network.to(device.torch_device)).train().zero_grad()
    optimisers = [_Optimiser(network, device) for network in networks.values()]
    name = next(iter(networks)).stem
    start_time, recent_losses, step = budget.clock(), [], 0
    saved_at = logged_at = time.monotonic()
    while (progress := budget.compute_progress(step, start_time)) < 1:
        step += 1
        with torch.autocast(
            device.torch_device.type, torch.bfloat16, device.dtype != torch.float32
        ):
            losses = compute_losses()
        values = torch.stack(list(losses.values()))
        torch.autograd.backward(values.sum())
        warm_up = max(step / _WARM_UP_STEPS, progress / _WARM_UP_FRACTION)
        for optimiser in optimisers:
            optimiser.apply_gradients(learning_rate * min(warm_up, 1.005 - progress))
        recent_losses.append(values.detach())
        if time.monotonic() - logged_at > _LOG_SECONDS:
            means = zip(losses, torch.stack(recent_losses).mean(0).tolist(), strict=True)
            summary = ", ".join(f"{loss_name} {mean:.3f}" for loss_name, mean in means)
            log.info("%s: step %d, %.0f%% done; %s", name, step, 100 * progress, summary)
            logged_at, recent_losses = time.monotonic(), []
        if time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            _save_networks(networks)
            saved_at = time.monotonic()
    _save_networks(networks)
    log.info("%s: %d steps, saved as %s", name, step, ", ".join(map(str, networks)))


def _save_networks(networks: Mapping[Path, nn.Module]) -> None:
    for path, network in networks.items():
        checkpoint.save_network(network, path)
