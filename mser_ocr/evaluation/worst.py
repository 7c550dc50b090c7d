"""Draws the images with the lowest scores."""

from pathlib import Path

import numpy as np
from PIL import Image

from mser_ocr.evaluation.draw import AMBER, BLUE, GREEN, RED, draw_boxes
from mser_ocr.evaluation.results import Result
from mser_ocr.evaluation.scores import score_images
from mser_ocr.ocr.decode import decode_frame, read_file
from mser_ocr.settings import OcrSettings


def _score_result(result: Result, unit: str) -> float:
    boxes = result.boxes
    if not boxes.truth.texts and not boxes.predicted.texts:
        return 1
    if unit == "characters":
        return boxes.count_matches(boxes.correct).compute_scores()["f1"]
    return score_images([(result.labels, result.page.lines)])["char_f1"]


def draw_worst(
    results: list[Result], unit: str, count: int, directory: Path, settings: OcrSettings
) -> None:
    """Draw labels in blue beside predictions: green if correct, amber if misread, else red."""
    directory.mkdir(parents=True, exist_ok=True)
    ranked = [(_score_result(result, unit), result) for result in results if not result.page.error]
    for rank, (score, result) in enumerate(sorted(ranked, key=lambda pair: pair[0])[:count], 1):
        pixels = decode_frame(read_file(result.image, settings), 0, settings)
        boxes, marked = result.boxes, pixels
        for colour, indices in (
            (RED, slice(None)),
            (AMBER, boxes.detected),
            (GREEN, boxes.correct),
        ):
            marked = draw_boxes(marked, boxes.predicted.boxes[indices], colour)
        picture = np.hstack([draw_boxes(pixels, boxes.truth.boxes, BLUE), marked])
        Image.fromarray(picture).save(directory / f"{rank:02}-{score:.2f}-{result.image.stem}.png")
