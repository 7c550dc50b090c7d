"""The paper's recogniser, which classifies each character without context."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from mser_ocr.models.reader_net import HEIGHT
from mser_ocr.ocr.boxes import get_centres, get_sizes, round_to_pixels
from mser_ocr.ocr.character_boxes.placement import Placement
from mser_ocr.ocr.character_boxes.regions import NO_REGIONS, Regions
from mser_ocr.ocr.detection.detector import Detection
from mser_ocr.ocr.recognition.crops import MARGIN, Crop, round_to_frames, sample_box
from mser_ocr.ocr.recognition.recogniser import RecognisedLine
from mser_ocr.ocr.recognition.result import RecognitionResult
from mser_ocr.paper.classifiers import Classifier
from mser_ocr.paper.detector import CharacterRow
from mser_ocr.paper.glyphs import cut_glyphs
from mser_ocr.paper.overlaps import suppress_overlaps
from mser_ocr.paper.projection import split_row

# A gap wider than the median one by this many line heights is a space.
_MIN_SPACE_WIDTH = 0.25
_UPRIGHT = np.array([1.0, 0, 0, 0])


@dataclass
class BoxedLine(RecognisedLine):
    """A line that was read from its characters' boxes in the image."""

    boxes: np.ndarray


class PaperLocator:
    """Returns the character boxes that `PaperRecogniser` read its lines from."""

    def locate_boxes(self, lines: list[RecognisedLine]) -> tuple[list[np.ndarray], Regions]:
        return [cast(BoxedLine, line).boxes for line in lines], NO_REGIONS


class PaperRecogniser:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    def read(
        self, images: list[np.ndarray], detections: list[list[Detection]]
    ) -> list[list[RecognisedLine]]:
        return [self._read_image(*pair) for pair in zip(images, detections, strict=True)]

    def _read_image(self, pixels: np.ndarray, lines: list[Detection]) -> list[RecognisedLine]:
        if not lines:
            return []
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        crops = [_crop_line(grey, line) for line in lines]
        boxes = [
            line.chars if isinstance(line, CharacterRow) else _project_characters(crop)
            for line, crop in zip(lines, crops, strict=True)
        ]
        predictions = self._classifier.classify_glyphs(cut_glyphs(grey, np.vstack(boxes)))
        ends = np.cumsum([len(line_boxes) for line_boxes in boxes])[:-1]
        codes, probabilities = (np.split(part, ends) for part in predictions)
        return [
            _build_line(*parts)
            for parts in zip(lines, crops, boxes, codes, probabilities, strict=True)
        ]


def _crop_line(grey: np.ndarray, line: Detection) -> Crop:
    frame = line.box.add_margin(*MARGIN)
    width = round_to_frames(HEIGHT * frame.length / frame.height)
    return Crop([frame], sample_box(grey, frame, width, HEIGHT))


def _project_characters(crop: Crop) -> np.ndarray:
    placement = Placement([crop])
    return placement.to_image(split_row(crop.pixels) + placement.starts * (1, 0, 1, 0))


def _build_line(
    detection: Detection,
    crop: Crop,
    boxes: np.ndarray,
    codes: np.ndarray,
    probabilities: np.ndarray,
) -> BoxedLine:
    along = detection.box.from_image(get_centres(boxes))[:, 0]
    widths = get_sizes(boxes) @ np.abs(detection.box.axes[0])
    kept = np.arange(len(boxes))
    if not isinstance(detection, CharacterRow):
        # Projection proposes both 加 and its part 口, with equal confidence. Prefer the wider.
        kept = suppress_overlaps(boxes, probabilities[:, 0] * widths**0.5)
    kept = kept[along[kept].argsort()]
    along, widths = along[kept], widths[kept]
    gaps = np.diff(along) - (widths[1:] + widths[:-1]) / 2
    spaces = np.zeros(len(kept), bool)
    if len(gaps) > 1:
        spaces[1:] = gaps > np.median(gaps) + _MIN_SPACE_WIDTH * detection.box.height
    columns = (along / crop.pieces[0].length + 0.5) * crop.width
    result = RecognitionResult(crop, columns, codes[kept], probabilities[kept], spaces, _UPRIGHT)
    return BoxedLine(detection, detection.box, result, round_to_pixels(boxes[kept]))
