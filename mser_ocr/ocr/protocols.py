"""The interfaces of the engine's replaceable steps."""

from typing import Protocol

import numpy as np

from mser_ocr.ocr.character_boxes.regions import Regions
from mser_ocr.ocr.detection.detector import Detection, DetectionResult
from mser_ocr.ocr.detection.text_maps import TextMaps
from mser_ocr.ocr.recognition.recogniser import RecognisedLine
from mser_ocr.page import Line


class LineDetector(Protocol):
    def detect_text(self, images: list[np.ndarray], /) -> list[DetectionResult]: ...


class LineRecogniser(Protocol):
    def read(
        self, images: list[np.ndarray], detections: list[list[Detection]], /
    ) -> list[list[RecognisedLine]]: ...


class CharacterLocator(Protocol):
    def locate_boxes(self, lines: list[RecognisedLine], /) -> tuple[list[np.ndarray], Regions]:
        """Return each line's character boxes, and the MSER regions that gave them."""


class LooseLineFinder(Protocol):
    def merge_lines(
        self, pixels: np.ndarray, text_maps: list[TextMaps], lines: list[Line], frame_index: int, /
    ) -> list[Line]:
        """Return the frame's complete list: `lines`, less those replaced, plus new ones."""
