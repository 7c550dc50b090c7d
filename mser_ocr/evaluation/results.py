"""Loads a labelled directory of either kind, and scores an engine's pages against it."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mser_ocr.errors import InputError
from mser_ocr.evaluation.box_files import invert_y_axis, read_box_file
from mser_ocr.evaluation.box_scores import BoxedText, Comparison, score_boxes
from mser_ocr.evaluation.labels import Label, find_label_files, read_labels
from mser_ocr.evaluation.scores import compute_sure_precision, score_images, select_scored_lines
from mser_ocr.ocr.boxes import compute_hull
from mser_ocr.ocr.quads import to_quad, to_upright_boxes
from mser_ocr.page import Page
from mser_ocr.paper.rows import link_characters

log = logging.getLogger(__name__)


@dataclass
class Result:
    image: Path
    page: Page
    labels: list[Label]
    boxes: Comparison


class LabelledDirectory:
    """Box scores are per character with .box files, and per line with MTWI's labels."""

    def __init__(self, directory: Path) -> None:
        self.truth: dict[Path, BoxedText | list[Label]] = {}
        self.dropped: Counter[str] = Counter()
        for image, file in find_label_files(directory, (".box", ".txt")):
            self.unit = "characters" if file.suffix.lower() == ".box" else "lines"
            before = self.dropped.copy()
            truth = read_labels(file) if self.unit == "lines" else read_box_file(file, self.dropped)
            if cleaned := self.dropped - before:
                counts = (f"{kind.replace('_', ' ')}: {count}" for kind, count in cleaned.items())
                log.info("%s: dropped %s", file, ", ".join(counts))
            if truth is not None:
                self.truth[image] = truth
        if not self.truth:
            raise InputError(f"every .box file in {directory} is empty")

    def compare_pages(self, pages: Iterable[Page]) -> list[Result]:
        """`pages` has one page for each image of `truth`, in the same order."""
        return [
            _build_result(*item, page) for item, page in zip(self.truth.items(), pages, strict=True)
        ]


def _build_result(image: Path, truth: BoxedText | list[Label], page: Page) -> Result:
    if page.error:
        log.warning("%s counts as missed: %s", image, page.error.message)
    if isinstance(truth, BoxedText):
        chars = invert_y_axis(truth, page.height or 0)
        return Result(
            image, page, _to_line_labels(chars), Comparison(chars, BoxedText.from_page(page))
        )
    expected, predicted = (
        BoxedText(
            [line.text for line in lines], to_upright_boxes(np.array([line.quad for line in lines]))
        )
        for lines in (
            [label for label in truth if label.legible],
            select_scored_lines(page.lines, truth),
        )
    )
    return Result(image, page, truth, Comparison(expected, predicted))


def _to_line_labels(chars: BoxedText) -> list[Label]:
    return [
        Label(to_quad(compute_hull(chars.boxes[row])), "".join(chars.texts[index] for index in row))
        for row in link_characters(chars.boxes)
    ]


def compute_metrics(results: list[Result]) -> dict[str, float]:
    pairs = [(result.labels, result.page.lines) for result in results]
    return {
        "images": len(results),
        **score_images(pairs),
        "sure_precision": compute_sure_precision(pairs),
        **score_boxes([result.boxes for result in results]),
    }
