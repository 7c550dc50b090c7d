"""Reads low-confidence lines again with a PP-OCR recognition model, on the CPU."""

import math
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from mser_ocr.errors import InputError, read_utf8
from mser_ocr.models.files import SECOND_READER
from mser_ocr.ocr.recognition.crops import sample_box
from mser_ocr.ocr.recognition.result import RecognitionResult

_HEIGHT = 48
_BUCKET = 32
_MIN_CHARACTER_CONFIDENCE = 0.8
_MIN_LINE_CONFIDENCE = 0.2
_CONFIDENCE_MARGIN = 0.1
_BLANK = 0


class SecondReader:
    def __init__(self, directory: Path, threads: int) -> None:
        # OpenVINO reports usage unless its telemetry package cannot be imported.
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
        import openvino
        import yaml

        network, config = (directory / name for name in SECOND_READER)
        try:
            characters = yaml.load(read_utf8(config), yaml.CBaseLoader)["PostProcess"][
                "character_dict"
            ]
            model = openvino.Core().compile_model(
                network, "CPU", {"INFERENCE_NUM_THREADS": threads}
            )
        except (yaml.YAMLError, KeyError, TypeError, RuntimeError) as error:
            raise InputError(f"{directory} holds no PP-OCR recognition model: {error!r}") from error
        self._request = model.create_infer_request()
        # The classes are a blank, the dictionary, then a space.
        self._code_points = np.array(
            [ord(c[0]) if c.strip() else 32 for c in ("", *characters, "")]
        )
        if self._compute_probabilities(np.zeros((_HEIGHT, _BUCKET, 3), np.uint8)).shape[1] != len(
            self._code_points
        ):
            raise InputError(f"the dictionary in {config} does not fit {network}")

    def refine_result(self, image: np.ndarray, first: RecognitionResult) -> RecognitionResult:
        chinese = first.chinese_probabilities
        if (
            not len(chinese)
            or chinese.min() > _MIN_CHARACTER_CONFIDENCE
            or first.confidence < _MIN_LINE_CONFIDENCE
        ):
            return first
        second = self._read_line(image, first)
        return second if second.confidence > first.confidence - _CONFIDENCE_MARGIN else first

    def _compute_probabilities(self, pixels: np.ndarray) -> np.ndarray:
        blue_first = pixels[..., ::-1].transpose(2, 0, 1)[None].astype(np.float32)
        return self._request.infer([np.ascontiguousarray(blue_first / 127.5 - 1)])[0][0]

    def _read_line(self, image: np.ndarray, first: RecognitionResult) -> RecognitionResult:
        pieces = first.crop.pieces
        piece_width = max(8, round(_HEIGHT * pieces[0].length / pieces[0].height))
        pixels = np.hstack([sample_box(image, piece, piece_width, _HEIGHT) for piece in pieces])
        width = pixels.shape[1]
        padded = math.ceil(width / _BUCKET) * _BUCKET
        probabilities = self._compute_probabilities(
            np.pad(pixels, ((0, 0), (0, padded - width), (0, 0)), constant_values=128)
        )
        best = probabilities.argmax(1)
        starts = np.flatnonzero((best != _BLANK) & (np.diff(best, prepend=_BLANK) != 0))
        is_space = self._code_points[best[starts]] == 32
        space_before = np.append(False, is_space[:-1])[: len(starts)][~is_space]
        space_before[:1] = False
        frames = starts[~is_space]
        character_probabilities = probabilities[frames] * (self._code_points != 32)
        count = first.candidates.shape[1]
        top = np.argpartition(-character_probabilities, range(count), 1)[:, :count]
        columns = (frames + 0.5) * padded / len(probabilities) * first.crop.width / width
        return replace(
            first,
            columns=_select_centres(columns.clip(max=first.crop.width - 1), first.columns),
            candidates=self._code_points[top],
            probabilities=np.take_along_axis(character_probabilities, top, 1),
            space_before=space_before,
        )


def _select_centres(columns: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Prefer the first reader's `centres`, which are more precise, if the counts agree."""
    return centres if len(centres) == len(columns) else columns
