"""Adapts the shared training loop to the paper's methods."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mser_ocr.models import checkpoint, files
from mser_ocr.models.device import Device
from mser_ocr.training.loop import Budget, Losses, train_networks

_LEARNING_RATE = 4e-3


@dataclass
class Trainer:
    """`budget` is the total for all networks. Weights are saved in `directory`."""

    directory: Path
    budget: Budget
    device: Device
    rng: np.random.Generator
    batch_size: int = 256

    def train_network(
        self, name: str, network: nn.Module, compute_losses: Callable[[], Losses], share: float
    ) -> None:
        """Train for the fraction `share` of the budget."""
        checkpoint_path, budget = self.directory / f"{name}.unfinished", self.budget.scale_by(share)
        train_networks(
            {checkpoint_path: network}, compute_losses, self.device, budget, _LEARNING_RATE
        )
        checkpoint_path.unlink()

    def save_network(self, method: str, network: nn.Module) -> None:
        checkpoint.save_network(network, self.directory / files.get_paper_file_name(method))

    def save_arrays(self, method: str, **arrays: np.ndarray) -> None:
        container = nn.Module()
        for name, array in arrays.items():
            container.register_buffer(name, torch.from_numpy(array))
        self.save_network(method, container)

    def to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device.torch_device)
