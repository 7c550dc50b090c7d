"""Saves and loads every network's weights."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from mser_ocr.errors import InputError
from mser_ocr.models import files
from mser_ocr.models.line_net import LineNet
from mser_ocr.models.reader_net import LARGE, SMALL, ReaderNet

# An int8 tensor `name` is stored with one scale per row, under `name + _SCALE_SUFFIX`.
_SCALE_SUFFIX = ":scale"


def save_network(network: nn.Module, path: Path) -> None:
    """Write atomically. Matrices are stored in float16, or in int8 for the large reader."""
    is_large_reader = isinstance(network, ReaderNet) and network.size == LARGE
    tensors = {}
    for name, tensor in network.state_dict().items():
        if tensor.dim() < 2:  # batch norm statistics can overflow float16
            tensors[name] = tensor
        elif is_large_reader:
            scale = tensor.abs().amax(tuple(range(1, tensor.dim())), keepdim=True) / 127 + 1e-12
            tensors[name] = (tensor / scale).round().to(torch.int8)
            tensors[name + _SCALE_SUFFIX] = scale
        else:
            tensors[name] = tensor.half()
    metadata = {"format": files.FORMAT}
    if isinstance(network, ReaderNet):
        metadata["alphabet"] = network.alphabet
    temporary_path = path.with_suffix(".partial")
    save_file(
        {name: tensor.cpu().contiguous() for name, tensor in tensors.items()},
        temporary_path,
        metadata,
    )
    temporary_path.chmod(0o644)
    temporary_path.replace(path)


def load_tensors(path: Path) -> dict[str, Tensor]:
    """Return a model file's tensors, dequantized, after checking its format version."""
    files.read_metadata(path)
    tensors = load_file(path)
    for name in [name for name in tensors if name + _SCALE_SUFFIX in tensors]:
        tensors[name] = tensors[name] * tensors.pop(name + _SCALE_SUFFIX)
    return tensors


def load_network[Network: nn.Module](network: Network, path: Path) -> Network:
    """Fill `network` from `path`, which may hold extra tensors and may lack buffers."""
    message = f"{path} holds another network than this release's {path.stem}"
    try:
        missing = network.load_state_dict(load_tensors(path), strict=False).missing_keys
    except RuntimeError as error:
        raise InputError(f"{message}: tensor shapes differ") from error
    if missing_parameters := set(missing) & dict(network.named_parameters()).keys():
        raise InputError(f"{message}: {min(missing_parameters)} is missing")
    return network


def load_detector(directory: Path) -> LineNet:
    return load_network(LineNet(), directory / files.DETECTOR)


def load_reader(directory: Path, name: str = files.READER) -> ReaderNet:
    """`name` is `files.READER` or `files.LARGE_READER`."""
    alphabet = files.read_metadata(directory / name).get("alphabet", " ")
    size = LARGE if name == files.LARGE_READER else SMALL
    return load_network(ReaderNet(alphabet, size), directory / name)
