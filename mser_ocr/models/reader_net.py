"""The network that reads a strip of text lines, in two sizes."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mser_ocr.models.layers import Conv, DeQuantStub, QuantStub, Residual

HEIGHT = 32
CHANNELS = 4
STRIDE = 4

# Marks on each frame. Centres take two, one for each half, so that narrow letters stay apart.
CENTRE = slice(0, 2)
SPACE = 2
# How many quarter turns anticlockwise the glyphs are rotated from upright.
TURNS = slice(3, 7)
CENTRE_STRIDE = STRIDE // 2

# A character is classified from the frames at these offsets from its centre.
_FRAME_OFFSETS = (-2, 0, 2)


@dataclass(frozen=True)
class ReaderSize:
    channels: tuple[int, int, int, int]  # at 16, 8, 4 and 1 rows
    residual_counts: tuple[int, int]  # at 8 and 4 rows
    dilations: tuple[int, ...]
    hidden_size: int
    embedding_size: int
    # An upper bound on the receptive field to either side of a character, in columns.
    context_size: int


SMALL = ReaderSize((32, 64, 128, 320), (2, 2), (1, 2, 4), 1024, 192, context_size=64)
LARGE = ReaderSize((64, 96, 192, 512), (3, 5), (1, 2, 4, 1), 2048, 256, context_size=80)


class ReaderNet(nn.Module):
    """Marks character centres on every frame; the class head runs only on those centres.

    Attribute names are the tensor names in model files.
    """

    frame_offsets: Tensor

    def __init__(self, alphabet: str, size: ReaderSize = SMALL) -> None:
        super().__init__()
        self.alphabet, self.size = alphabet, size
        stem, lower, upper, width = size.channels
        self.entry, self.exit = QuantStub(ceiling=128 / 24), DeQuantStub()
        self.glyphs = nn.Sequential(
            Conv(CHANNELS, stem, (4, 4), (2, 2)),
            Conv(stem, lower, stride=(2, 2)),
            *(Residual(lower) for _ in range(size.residual_counts[0])),
            Conv(lower, upper, stride=(2, 1)),
            *(Residual(upper) for _ in range(size.residual_counts[1])),
            Conv(upper, width, (4, 1), (4, 1)),
        )
        self.context = nn.Sequential(*(Residual(width, (1, 3), (1, d)) for d in size.dilations))
        self.marks_head = nn.Linear(width, TURNS.stop)
        self.closer_look = nn.Sequential(
            nn.LayerNorm(len(_FRAME_OFFSETS) * width),
            nn.Linear(len(_FRAME_OFFSETS) * width, size.hidden_size),
            nn.ReLU(),
            nn.Linear(size.hidden_size, width),
        )
        for parameter in self.closer_look[-1].parameters():
            nn.init.zeros_(parameter)
        self.embed = nn.Sequential(
            nn.Linear(width, size.embedding_size), nn.LayerNorm(size.embedding_size)
        )
        self.class_head = nn.Linear(size.embedding_size, len(alphabet))
        self.register_buffer("frame_offsets", torch.tensor(_FRAME_OFFSETS), persistent=False)

    def forward(self, strips: Tensor) -> tuple[Tensor, Tensor]:
        """Return features and marks, each shaped (strip, frame, channel)."""
        features = (
            self.exit(self.context(self.glyphs(self.entry(strips)))).squeeze(2).transpose(1, 2)
        )
        return features, self.marks_head(features)

    def extend_alphabet(self, characters: str) -> None:
        """Append an untrained class for each of `characters` that the alphabet lacks."""
        class_count, previous_head = len(self.alphabet), self.class_head
        self.alphabet = "".join(dict.fromkeys(self.alphabet + characters))
        self.class_head = nn.Linear(self.size.embedding_size, len(self.alphabet))
        for name, parameter in self.class_head.named_parameters():
            parameter.data[:] = previous_head.get_parameter(name).data.mean(0)
            parameter.data[:class_count] = previous_head.get_parameter(name).data

    def classify(self, features: Tensor, frames: Tensor) -> Tensor:
        """Return class logits at the indexes `frames` of features shaped (frame, channel)."""
        # Padded, since oneDNN compiles a kernel for each new shape.
        padded = nn.functional.pad(frames, (0, -len(frames) % 16))
        logits: Tensor = self.class_head(self.embed_characters(features, padded))
        return logits[: len(frames)]

    def embed_characters(self, features: Tensor, frames: Tensor) -> Tensor:
        """Return the class head's input."""
        windows = features[(frames[:, None] + self.frame_offsets).clamp(0, len(features) - 1)]
        character = windows[:, _FRAME_OFFSETS.index(0)] + self.closer_look(windows.flatten(1))
        embeddings: Tensor = self.embed(character)
        return embeddings
