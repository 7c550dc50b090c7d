"""The OCR engine: an image in, a `Page` out."""

import os
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice, pairwise
from operator import itemgetter
from pathlib import Path

import numpy as np
import torch

from mser_ocr.models import checkpoint, files
from mser_ocr.models.bigrams import Bigrams
from mser_ocr.models.device import Device
from mser_ocr.ocr.boxes import NO_BOXES
from mser_ocr.ocr.character_boxes.locator import CharacterBoxLocator
from mser_ocr.ocr.codes import is_code_pattern, read_codes
from mser_ocr.ocr.decode import (
    DecodedImage,
    DecodeError,
    Frame,
    decode_array,
    decode_frames,
    read_file,
)
from mser_ocr.ocr.decoding.limits import is_out_of_memory
from mser_ocr.ocr.detection.detector import DetectionResult, Detector
from mser_ocr.ocr.lines import filter_lines, to_line
from mser_ocr.ocr.loose_characters.finder import LooseCharacterFinder
from mser_ocr.ocr.order import sort_in_reading_order
from mser_ocr.ocr.protocols import CharacterLocator, LineDetector, LineRecogniser, LooseLineFinder
from mser_ocr.ocr.recognition.recogniser import RecognisedLine, Recogniser
from mser_ocr.ocr.recognition.second_reader import SecondReader
from mser_ocr.ocr.recognition.strips import StripReader
from mser_ocr.ocr.steps import CharacterBoxes, build_page
from mser_ocr.ocr.steps import Steps as Steps
from mser_ocr.page import OUT_OF_MEMORY, Line, Page
from mser_ocr.paper.loading import load_paper_detector, load_paper_recogniser
from mser_ocr.paper.recogniser import PaperLocator
from mser_ocr.settings import OcrSettings
from mser_ocr.stopwatch import Stopwatch

type Source = str | os.PathLike[str] | bytes | np.ndarray
_BATCH_IMAGES = 16
_BATCH_PIXELS = 12_000_000


class Engine:
    """Reads images with the detector and the recogniser that `settings` name.

    `read` and `read_many` run every step. The steps are also public, in this order:
    `decode_image`, `detect_text`, `recognise_lines`, `locate_characters`, `add_loose_lines`.
    A `detector` or `recogniser` argument replaces the one that `settings` name.
    """

    def __init__(
        self,
        settings: OcrSettings | None = None,
        *,
        detector: LineDetector | None = None,
        recogniser: LineRecogniser | None = None,
    ) -> None:
        self.settings = files.download_models(settings or OcrSettings())
        self.fingerprint = files.compute_fingerprint(self.settings)
        self.device = Device.from_name(self.settings.device)
        self.stopwatch = Stopwatch()
        paths = files.resolve_model_paths(self.settings)
        self._loose_finder: LooseLineFinder | None = None
        self.detector = detector or self._load_detector(paths)
        self.recogniser = recogniser or self._load_recogniser(paths)
        # The paper's recognisers return character boxes themselves and have no such file.
        box_weights = paths.get(files.BOXES)
        self._locator: CharacterLocator = (
            CharacterBoxLocator(box_weights, self.settings.mser) if box_weights else PaperLocator()
        )

    def _load_detector(self, paths: dict[str, Path]) -> LineDetector:
        name = self.settings.methods[0]
        if name != "default":
            return load_paper_detector(name, paths, self.device)
        return Detector(checkpoint.load_detector(paths[files.DETECTOR].parent), self.device)

    def _load_recogniser(self, paths: dict[str, Path]) -> LineRecogniser:
        name = self.settings.methods[1]
        if name != "default":
            return load_paper_recogniser(name, paths, self.device)
        reader = StripReader(checkpoint.load_reader(paths[files.READER].parent), self.device)
        second = self.settings.second_reader
        second_reader = SecondReader(Path(second), torch.get_num_threads()) if second else None
        large_reader = None
        if files.LARGE_READER in paths and not second:
            network = checkpoint.load_reader(paths[files.READER].parent, files.LARGE_READER)
            large_reader = StripReader(network, self.device)
        bigrams = Bigrams.load(paths[files.BIGRAMS].parent)
        if weights := paths.get(files.CHARACTERS):
            self._loose_finder = LooseCharacterFinder(weights, reader, bigrams)
        return Recogniser(reader, bigrams, second_reader, large_reader)

    def read(self, source: Source) -> Page:
        """Read a path, a file's bytes, or a uint8 array of grey, RGB or RGBA pixels.

        An image that cannot be read gives a page whose status is `failed`.
        """
        return next(self.read_many([source]))

    def read_many(self, sources: Iterable[Source]) -> Iterator[Page]:
        """Yield a page for each source, in order. Consecutive images are batched."""
        # Unlike a generator, `map` keeps no reference to the previous image's pixels.
        return map(itemgetter(0), self.trace(sources))

    def trace(self, sources: Iterable[Source]) -> Iterator[tuple[Page, list[Steps]]]:
        """Like `read_many`, with each frame's intermediate results."""
        remaining = iter(sources)
        while batch := self._decode_batch(remaining):
            yield from self._read_batch(batch)
            del batch  # Frees the pixels before the next image is decoded.

    def decode_image(self, source: Source) -> DecodedImage:
        """Decode the frames to read. Raises `DecodeError`."""
        with self.stopwatch.time_stage("decode"):
            if isinstance(source, np.ndarray):
                return decode_array(source, self.settings)
            data = source if isinstance(source, bytes) else read_file(Path(source), self.settings)
            return decode_frames(data, self.settings)

    @torch.inference_mode()
    def detect_text(self, images: list[np.ndarray]) -> list[DetectionResult]:
        """Find the line boxes in each RGB image."""
        with self.stopwatch.time_stage("detect"):
            return self.detector.detect_text(images)

    @torch.inference_mode()
    def recognise_lines(
        self, images: list[np.ndarray], results: list[DetectionResult]
    ) -> list[list[RecognisedLine]]:
        """Read each detected line, and drop those that are not text."""
        with self.stopwatch.time_stage("recognise"):
            lines = self.recogniser.read(images, [result.detections for result in results])
            return [filter_lines(image_lines) for image_lines in lines]

    @torch.inference_mode()
    def locate_characters(self, lines: list[list[RecognisedLine]]) -> list[CharacterBoxes]:
        """Compute a box for each character of each image's lines."""
        with self.stopwatch.time_stage("mser"):
            boxes, regions = self._locator.locate_boxes([line for image in lines for line in image])
            ranges = pairwise(accumulate(map(len, lines), initial=0))
            return [
                CharacterBoxes(boxes[start:end], regions.select_lines(start, end))
                for start, end in ranges
            ]

    @torch.inference_mode()
    def add_loose_lines(
        self, frame: Frame, result: DetectionResult, lines: list[Line]
    ) -> list[Line]:
        """Merge into `lines` the characters that form no straight line."""
        if self._loose_finder is None:
            return lines
        with self.stopwatch.time_stage("mser"):
            return self._loose_finder.merge_lines(
                frame.pixels, result.text_maps, lines, frame.number
            )

    def _decode_batch(self, sources: Iterator[Source]) -> list[DecodedImage | Page]:
        """Decode the next sources, up to a batch's limits. A failure is its failed page."""
        batch: list[DecodedImage | Page] = []
        pixel_count = 0
        for source in islice(sources, _BATCH_IMAGES):
            try:
                batch.append(image := self.decode_image(source))
            except DecodeError as error:
                batch.append(Page.from_error(error.code, str(error)))
                continue
            pixel_count += sum(frame.pixels.size // 3 for frame in image.frames)
            if pixel_count > _BATCH_PIXELS:
                break
        return batch

    def _read_batch(self, batch: list[DecodedImage | Page]) -> list[tuple[Page, list[Steps]]]:
        """If memory runs out, read the images one at a time and fail those that still do."""
        try:
            return self._read_together(batch)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        if len(batch) == 1:
            return [(Page.from_error(OUT_OF_MEMORY, "not enough memory to read the image"), [])]
        return [result for item in batch for result in self._read_batch([item])]

    def _read_together(self, batch: list[DecodedImage | Page]) -> list[tuple[Page, list[Steps]]]:
        frames = [frame for item in batch if not isinstance(item, Page) for frame in item.frames]
        remaining = iter(self._read_frames(frames) if frames else [])
        results: list[tuple[Page, list[Steps]]] = []
        for item in batch:
            if isinstance(item, Page):
                results.append((item, []))
            else:
                steps = list(islice(remaining, len(item.frames)))
                results.append((build_page(item, steps), steps))
        return results

    def _read_frames(self, frames: list[Frame]) -> list[Steps]:
        images = [frame.pixels for frame in frames]
        results = self.detect_text(images)
        lines = self.recognise_lines(images, results)
        boxes = self.locate_characters(lines)
        return list(map(self._finish_frame, frames, results, lines, boxes, strict=True))

    def _finish_frame(
        self,
        frame: Frame,
        result: DetectionResult,
        recognised: list[RecognisedLine],
        boxes: CharacterBoxes,
    ) -> Steps:
        height, width = frame.pixels.shape[:2]
        with self.stopwatch.time_stage("codes"):
            codes = read_codes(frame.pixels, frame.number)
        lines = [
            to_line(line, line_boxes, frame.number, (width, height))
            for line, line_boxes in zip(recognised, boxes.by_line, strict=True)
        ]
        lines = [line for line in lines if not is_code_pattern(line, codes)]
        lines = sort_in_reading_order(self.add_loose_lines(frame, result, lines))
        proposed, kept = boxes.regions.boxes, boxes.regions.boxes[boxes.regions.kept]
        if result.proposals is not None:
            proposed, kept = result.proposals, np.vstack([NO_BOXES, *boxes.by_line])
        return Steps(frame, proposed, kept, lines, codes)
