"""The OCR record of one image. Coordinates are pixels of the upright original."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

from mser_ocr.text import fold_text

Status = Literal["ok", "no_text", "failed"]
# Placeholder for an unreadable character. Its candidates are in `Char.alternatives`.
UNREADABLE = "□"
# Incremented when a release decodes files that the previous one refused, so that `extract`
# retries them.
DECODER_VERSION = 2
# The error code of a failed allocation. It says nothing about the file, so it is retried.
OUT_OF_MEMORY = "out_of_memory"


@dataclass(slots=True)
class Alternative:
    text: str
    confidence: float


@dataclass(slots=True)
class Char:
    """`box` is x0, y0, x1, y1. Only a low-confidence character has `alternatives`."""

    text: str
    confidence: float
    box: list[int]
    alternatives: list[Alternative] = field(default_factory=list)


@dataclass(slots=True)
class Line:
    """`chars` has one entry for each character of `text` that is not a space.

    `quad` is four corners, clockwise from the top of the line's start. A vertical line starts
    at its top right. `frame` is the 0-based index of the first animation frame that shows the
    line, and `later_frames` lists the other frames that were read and show it.
    """

    text: str
    confidence: float
    quad: list[int]
    frame: int
    chars: list[Char]
    later_frames: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Code:
    """A QR code. `quad` is its position in `frame`, the first frame that shows it."""

    text: str
    quad: list[int]
    frame: int = 0


@dataclass(slots=True)
class Error:
    code: str
    message: str


@dataclass(slots=True)
class Page:
    """`partial` is true if part of the pixel data was missing or undecodable.

    `skipped_frames` counts an animation's distinct frames that were not read.
    """

    status: Status
    error: Error | None
    width: int | None
    height: int | None
    lines: list[Line]
    codes: list[Code]
    text: str
    text_norm: str
    partial: bool = False
    skipped_frames: int = 0

    @classmethod
    def from_lines(
        cls,
        width: int,
        height: int,
        lines: list[Line],
        codes: list[Code],
        *,
        partial: bool = False,
        skipped_frames: int = 0,
    ) -> Self:
        text = "\n".join(line.text for line in lines)
        status: Status = "ok" if lines else "no_text"
        return cls(
            status,
            None,
            width,
            height,
            lines,
            codes,
            text,
            fold_text(text),
            partial,
            skipped_frames,
        )

    @classmethod
    def from_error(cls, code: str, message: str) -> Self:
        return cls("failed", Error(code, message), None, None, [], [], "", "")


def group_by_frame(lines: Iterable[Line]) -> dict[int, list[Line]]:
    """Map each frame index, in ascending order, to all lines that are visible in that frame."""
    frames: dict[int, list[Line]] = {}
    for line in lines:
        for frame in (line.frame, *line.later_frames):
            frames.setdefault(frame, []).append(line)
    return dict(sorted(frames.items()))
