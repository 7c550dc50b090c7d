"""Reads detected lines: a first pass, then passes for rotated, distorted and uncertain ones."""

from dataclasses import dataclass
from itertools import chain, islice, repeat

import numpy as np

from mser_ocr.models.bigrams import Bigrams
from mser_ocr.ocr.detection.detector import Detection
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.recognition.crops import MARGIN, Crop
from mser_ocr.ocr.recognition.kana import correct_kana
from mser_ocr.ocr.recognition.language import rescore_with_bigrams
from mser_ocr.ocr.recognition.restoration import (
    restore_crops,
    select_restored_result,
)
from mser_ocr.ocr.recognition.result import RecognitionResult
from mser_ocr.ocr.recognition.second_reader import SecondReader
from mser_ocr.ocr.recognition.spans import find_uncertain_span
from mser_ocr.ocr.recognition.strips import StripReader
from mser_ocr.ocr.recognition.turns import list_upright_regions, select_best_turn

# The pieces of one crop.
type CropRegions = list[LineBox]

# The large reader's weight in a vote with the small one.
_LARGE_READER_WEIGHT = 3
# Without a large reader, the small one reads uncertain spans again at these crop heights.
_HEIGHT_SCALES = (0.87, 1.14)


@dataclass
class RecognisedLine:
    """`box` points in the reading direction."""

    detection: Detection
    box: LineBox
    result: RecognitionResult


@dataclass
class _ImageBatch:
    images: list[np.ndarray]
    line_counts: list[int]

    def crop_regions(self, regions: list[list[CropRegions]]) -> list[list[Crop]]:
        images = chain(*map(repeat, self.images, self.line_counts, strict=True))
        return [
            [Crop.from_image(image, pieces) for pieces in line_regions]
            for image, line_regions in zip(images, regions, strict=True)
        ]

    def read_crops(
        self, reader: StripReader, crops: list[list[Crop]]
    ) -> list[list[RecognitionResult]]:
        """Read any number of crops for each line of the batch, in one call of `reader`."""
        crops_by_image = [list(chain(*lines)) for lines in _split_list(crops, self.line_counts)]
        return _split_list(list(chain(*reader.read(crops_by_image))), [*map(len, crops)])


@dataclass
class Recogniser:
    reader: StripReader
    bigrams: Bigrams
    # If given, it runs in place of the pass for uncertain characters.
    second_reader: SecondReader | None = None
    large_reader: StripReader | None = None

    def read(
        self, images: list[np.ndarray], detections: list[list[Detection]]
    ) -> list[list[RecognisedLine]]:
        batch = _ImageBatch(images, [*map(len, detections)])
        flat = list(chain.from_iterable(detections))
        crops = batch.crop_regions([[[d.box.add_margin(*MARGIN)]] for d in flat])
        first = batch.read_crops(self.reader, crops)
        lines = [RecognisedLine(d, d.box, result) for d, [result] in zip(flat, first, strict=True)]
        self._read_rotated_lines(batch, lines)
        self._read_distorted_lines(batch, lines)
        lines_by_image = _split_list(lines, batch.line_counts)
        if self.second_reader:
            for image, image_lines in zip(images, lines_by_image, strict=True):
                for line in image_lines:
                    line.result = self.second_reader.refine_result(image, line.result)
        else:
            self._read_uncertain_spans(batch, lines)
        for line, result in zip(lines, self._rescore_lines(lines), strict=True):
            line.result = correct_kana(result)
        return lines_by_image

    def _read_rotated_lines(self, batch: _ImageBatch, lines: list[RecognisedLine]) -> None:
        crops = batch.crop_regions([list_upright_regions(line.box, line.result) for line in lines])
        for line, results in zip(lines, batch.read_crops(self.reader, crops), strict=True):
            if results:
                line.box, line.result = select_best_turn(line.box, line.result, results)

    def _read_distorted_lines(self, batch: _ImageBatch, lines: list[RecognisedLine]) -> None:
        crops = [restore_crops(line.result) for line in lines]
        for line, results in zip(lines, batch.read_crops(self.reader, crops), strict=True):
            if results:
                line.result = select_restored_result(line.result, results)

    def _read_uncertain_spans(self, batch: _ImageBatch, lines: list[RecognisedLine]) -> None:
        first = [line.result for line in lines]
        spans = list(map(find_uncertain_span, first, self._rescore_lines(lines), strict=True))
        scales, weight = ((1,), _LARGE_READER_WEIGHT) if self.large_reader else (_HEIGHT_SCALES, 1)
        regions = [[*map(span.get_pieces, scales)] if span else [] for span in spans]
        crops = batch.crop_regions(regions)
        second = batch.read_crops(self.large_reader or self.reader, crops)
        for line, span, results in zip(lines, spans, second, strict=True):
            if span:
                line.result = span.merge_results(results, weight)

    def _rescore_lines(self, lines: list[RecognisedLine]) -> list[RecognitionResult]:
        return rescore_with_bigrams([line.result for line in lines], self.bigrams)


def _split_list[Item](items: list[Item], counts: list[int]) -> list[list[Item]]:
    iterator = iter(items)
    return [list(islice(iterator, count)) for count in counts]
