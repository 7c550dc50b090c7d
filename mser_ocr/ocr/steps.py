"""The engine's intermediate results for a frame, and their assembly into a `Page`."""

from dataclasses import dataclass

import numpy as np

from mser_ocr.ocr.character_boxes.regions import Regions
from mser_ocr.ocr.decode import DecodedImage, Frame
from mser_ocr.ocr.order import merge_frames
from mser_ocr.page import Code, Line, Page


@dataclass
class CharacterBoxes:
    """One image's boxes: an array for each line, and the MSER regions behind them."""

    by_line: list[np.ndarray]
    regions: Regions


@dataclass
class Steps:
    """The intermediate results for one frame."""

    frame: Frame
    proposed: np.ndarray
    kept: np.ndarray
    lines: list[Line]
    codes: list[Code]


def build_page(image: DecodedImage, steps: list[Steps]) -> Page:
    codes: dict[str, Code] = {}
    for step in steps:
        for code in step.codes:
            codes.setdefault(code.text, code)
    height, width = image.frames[0].pixels.shape[:2]
    return Page.from_lines(
        width,
        height,
        merge_frames([step.lines for step in steps]),
        list(codes.values()),
        partial=image.partial,
        skipped_frames=image.skipped_frames,
    )
