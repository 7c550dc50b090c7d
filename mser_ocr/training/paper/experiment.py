"""Measures each method on the rendered test pages, and on real images if there are any."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mser_ocr import Engine
from mser_ocr.evaluation.box_files import invert_y_axis
from mser_ocr.evaluation.box_scores import BoxedText, Comparison, score_boxes
from mser_ocr.evaluation.results import LabelledDirectory, compute_metrics
from mser_ocr.models.device import Device
from mser_ocr.ocr.boxes import NO_BOXES, round_to_pixels
from mser_ocr.ocr.decode import decode_frame
from mser_ocr.ocr.detection.detector import Detection
from mser_ocr.ocr.protocols import LineRecogniser
from mser_ocr.paper.detector import CharacterRow, PaperDetector, Proposals, Tile, propose_tiles
from mser_ocr.paper.filters import Filter
from mser_ocr.paper.networks import IS_CHARACTER
from mser_ocr.paper.rows import link_characters
from mser_ocr.settings import OcrSettings
from mser_ocr.training.alphabet import to_classes
from mser_ocr.training.paper.samples import CHARACTER, LabelledTile, sample_balanced
from mser_ocr.training.synthesis.assets import load_photos
from mser_ocr.training.synthesis.boxed_pages import BoxedPage

_NO_PROPOSALS = Proposals(NO_BOXES)
_FILTER_SAMPLES = 10_000


def time_call[Outcome](function: Callable[[], Outcome]) -> tuple[Outcome, float]:
    """Return the result of `function` and the processor seconds that it took."""
    started = time.process_time()
    with torch.inference_mode():
        return function(), time.process_time() - started


@dataclass
class KnownLines:
    """An image's labelled lines, as the output of a perfect detector."""

    pixels: np.ndarray
    detections: list[Detection]
    texts: list[str]


def iter_character_results(
    reader: LineRecogniser, images: list[KnownLines]
) -> Iterator[tuple[str, bool]]:
    """Yield each labelled character, and whether the aligned prediction contains it."""
    for image in images:
        for text, line in zip(
            image.texts, reader.read([image.pixels], [image.detections])[0], strict=True
        ):
            predicted = "".join(map(chr, line.result.candidates[:, 0]))
            blocks = SequenceMatcher(None, text, predicted, autojunk=False).get_matching_blocks()
            correct = {start + step for start, _, size in blocks for step in range(size)}
            yield from ((char, index in correct) for index, char in enumerate(text))


class Experiment:
    def __init__(self, rendered: Path, real: Path | None, device: Device) -> None:
        self._real_directory, self.device = real, device
        self.rendered, self.real = (
            LabelledDirectory(rendered),
            LabelledDirectory(real) if real else None,
        )
        self.pages = []
        for path, chars in self.rendered.truth.items():
            assert isinstance(chars, BoxedText)
            pixels = decode_frame(path.read_bytes(), 0, OcrSettings())
            self.pages.append(BoxedPage(pixels, invert_y_axis(chars, len(pixels))))

    def create_engine(self, **settings: Any) -> Engine:
        return Engine(OcrSettings(device=str(self.device.torch_device), **settings))

    @cached_property
    def proposals(self) -> tuple[list[list[Tile]], float]:
        return time_call(lambda: [list(propose_tiles(page.pixels)) for page in self.pages])

    def measure_filter_accuracy(self, character_filter: Filter) -> float:
        """Return the accuracy on equally many character and background proposals."""
        pages = zip(self.pages, self.proposals[0], strict=True)
        tiles = [
            LabelledTile.from_tile(tile, page) for page, page_items in pages for tile in page_items
        ]
        overlaps = np.concatenate([tile.targets[:, 0] for tile in tiles])
        is_sampled = np.zeros(len(overlaps), bool)
        is_sampled[sample_balanced(overlaps, _FILTER_SAMPLES, np.random.default_rng(0))] = True
        masks = np.split(is_sampled, np.cumsum([len(tile.boxes) for tile in tiles])[:-1])
        outputs = [
            character_filter.score_boxes(tile.pixels, tile.boxes[mask])
            for tile, mask in zip(tiles, masks, strict=True)
        ]
        accepted = np.vstack(outputs)[:, IS_CHARACTER] > 0
        return float(np.mean(accepted == (overlaps[is_sampled] >= CHARACTER)))

    def measure_detection(self, character_filter: Filter) -> tuple[dict[str, float], float]:
        """Return the box scores, and the seconds per page without those of the proposals."""
        select_rows, proposed = PaperDetector(character_filter).select_rows, self.proposals[0]
        detections, seconds = time_call(lambda: [select_rows(tiles) for tiles in proposed])
        boxes = [
            round_to_pixels(np.vstack([NO_BOXES, *(row.chars for row in rows)]))
            for rows in detections
        ]
        pairs = zip(self.pages, boxes, strict=True)
        comparisons = [
            Comparison(page.chars, BoxedText([""] * len(page_items), page_items))
            for page, page_items in pairs
        ]
        return score_boxes(comparisons), seconds / len(self.pages)

    @cached_property
    def rendered_lines(self) -> list[KnownLines]:
        images = []
        for page in self.pages:
            rows = link_characters(page.chars.boxes)
            detections: list[Detection] = [
                CharacterRow.from_boxes(page.chars.boxes[row], _NO_PROPOSALS) for row in rows
            ]
            texts = ["".join(page.chars.texts[index] for index in row) for row in rows]
            images.append(KnownLines(page.pixels, detections, texts))
        return images

    @cached_property
    def real_lines(self) -> list[KnownLines]:
        return [
            KnownLines(
                photo.pixels,
                [Detection(box, _NO_PROPOSALS) for box, _ in photo.lines],
                [to_classes(text).replace(" ", "") for _, text in photo.lines],
            )
            for photo in (load_photos(self._real_directory) if self._real_directory else [])
        ]


def measure_engine(engine: Engine, directory: LabelledDirectory | None) -> dict[str, float]:
    """Return the scores, with the processor seconds per image in total and by stage."""
    if not directory:
        return {}
    engine.stopwatch.pop_seconds()
    started = time.perf_counter()
    pages, seconds = time_call(lambda: list(engine.read_many(directory.truth)))
    # The stopwatch measures wall time, which includes time given to other processes.
    processor_share = seconds / (time.perf_counter() - started)
    stage_seconds = {
        name: processor_share * wall for name, wall in engine.stopwatch.pop_seconds().items()
    }
    stage_seconds["seconds"] = seconds
    return compute_metrics(directory.compare_pages(pages)) | {
        name: total / len(pages) for name, total in stage_seconds.items()
    }
