"""Selects the device that networks run on, and their precision."""

import ctypes
import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Self

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from mser_ocr.errors import UserError
from mser_ocr.models.int8 import InputDequantizer, quantize_layers
from mser_ocr.models.layers import QuantStub, fold_batch_norm

log = logging.getLogger(__name__)

_HAS_INT8 = platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()


@dataclass(frozen=True)
class Device:
    torch_device: torch.device
    dtype: torch.dtype
    # Applies to `prepare_int8_inference` only. Training and everything else use `dtype`.
    int8: bool = False
    # Pad inputs to a few fixed shapes, because cuDNN builds a plan for each new one.
    fixed_shapes: bool = False

    @classmethod
    def from_name(cls, name: str = "auto") -> Self:
        """Select `auto`, `cpu`, `cuda` or `cuda:N`, with its fastest native precision.

        `auto` falls back to the CPU if no GPU is usable. `cuda` raises `UserError` instead.
        """
        if name == "auto":
            name = "cuda" if count_gpus() else "cpu"
        torch_device = torch.device(name)
        if torch_device.type == "cpu":
            has_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
            return cls(torch_device, torch.bfloat16 if has_bfloat16 else torch.float32, _HAS_INT8)
        if fault := _find_gpu_fault(torch_device.index or 0):
            raise UserError(f"device {name} was requested, but {fault}")
        return cls(torch_device, torch.float16, fixed_shapes=True)

    @property
    def is_gpu(self) -> bool:
        return self.torch_device.type == "cuda"

    def __str__(self) -> str:
        precision = "int8" if self.int8 else str(self.dtype).removeprefix("torch.")
        return f"{self.torch_device} {precision}"

    def prepare_inference[Network: nn.Module](self, network: Network) -> Network:
        fold_batch_norm(network)
        network.requires_grad_(False)
        return to_channels_last(network.to(self.torch_device, self.dtype))

    def prepare_int8_inference[Network: nn.Module](self, network: Network) -> Network:
        """Prepare for uint8 input from `upload_raw_images`, computing in int8 where supported."""
        if self.int8:
            fold_batch_norm(network)
            quantize_layers(network.requires_grad_(False))
            return network
        for name, layer in network.named_children():
            if isinstance(layer, QuantStub):
                setattr(network, name, InputDequantizer(layer, self.dtype))
        return self.prepare_inference(network)

    def upload_raw_images(self, batch: np.ndarray) -> Tensor:
        """Convert (image, row, column, channel) to a channels-last tensor of the same dtype."""
        return torch.from_numpy(batch).to(self.torch_device).permute(0, 3, 1, 2)

    def upload_images(self, batch: np.ndarray) -> Tensor:
        return self.upload_raw_images(batch).to(self.dtype)


def to_channels_last[Network: nn.Module](network: Network) -> Network:
    network.to(memory_format=torch.channels_last)
    return network


def use_threads(count: int) -> None:
    torch.set_num_threads(count)
    cv2.setNumThreads(count)


def keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the kernel and faulting it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


@cache
def count_gpus() -> int:
    """Return the number of visible GPUs, or 0 with a logged reason if torch cannot use them."""
    gpu_count = torch.cuda.device_count()
    if gpu_count and (fault := _find_gpu_fault(0)):
        log.warning("no GPU is usable: %s", fault)
        return 0
    return gpu_count


def _find_gpu_fault(index: int) -> str | None:
    """Run a convolution on the GPU. It fails with an old driver or an unsupported architecture."""
    if index >= (gpu_count := torch.cuda.device_count()):
        return f"torch {torch.__version__} sees {gpu_count} GPUs"
    try:
        ones = torch.ones(1, 8, 8, 8, dtype=torch.float16, device=f"cuda:{index}")
        torch.conv2d(ones, ones).item()
    except Exception as error:  # torch raises RuntimeError, AssertionError and its own types.
        reason = str(error).strip().partition("\n")[0]
        return f"torch {torch.__version__} cannot run on cuda:{index}: {reason}"
    return None


@contextmanager
def flush_denormals() -> Iterator[None]:
    """Denormal numbers slow a CPU down. The mode is global, so it is restored afterwards."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
