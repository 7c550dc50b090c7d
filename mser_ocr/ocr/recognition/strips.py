"""Runs the reader. Crops are concatenated into a strip, which is read in a few fixed widths."""

import numpy as np
import torch

from mser_ocr.models import reader_net as net
from mser_ocr.models.bigrams import is_han_array
from mser_ocr.models.device import Device
from mser_ocr.models.int8 import INPUT_ZERO_POINT, get_input_scale
from mser_ocr.ocr.recognition.crops import GAP, Crop, quantize_crop
from mser_ocr.ocr.recognition.result import RecognitionResult
from mser_ocr.ocr.windows import Window, split_windows

# Window widths in columns. Each new shape costs a compilation on a CPU and a plan on a GPU.
_WIDTHS = (256, 384, 512, 768, 1024, 1536, 2048, 2560, 3072, 3584, 4096)
_FIXED_WIDTHS = (2048, 16384, 65536)
_CANDIDATE_COUNT = 8
_GROUP_SIZE = 16
_PADDING_LOGIT = -1000
_MIN_CENTRE_PROBABILITY = 0.33
# Two peaks are one character if the valley between them is above this share of the lower peak.
_MIN_VALLEY_RATIO = 0.6
_MIN_SPACE_PROBABILITY = 0.35


class StripReader:
    def __init__(self, network: net.ReaderNet, device: Device) -> None:
        _pad_alphabet(network)
        self._input_scale = get_input_scale(network.entry)
        self._context_size = network.size.context_size
        self._network, self._device = device.prepare_int8_inference(network), device
        self._code_points = np.array([ord(char) for char in network.alphabet])
        self._widths = _FIXED_WIDTHS if device.fixed_shapes else _WIDTHS

    def read(self, images: list[list[Crop]]) -> list[list[RecognitionResult]]:
        """Read each image's crops. Padding between images keeps their results independent."""
        ranges, column = [], 0
        for crops in images:
            column += self._context_size if crops else 0
            for crop in crops:
                ranges.append((column, column + crop.width))
                column += crop.width + GAP
        crops = [crop for crops in images for crop in crops]
        results = iter(self._read_strip(crops, *np.array(ranges).T) if crops else [])
        return [[next(results) for _ in crops] for crops in images]

    def _read_strip(
        self, crops: list[Crop], starts: np.ndarray, ends: np.ndarray
    ) -> list[RecognitionResult]:
        length = int(ends[-1]) + self._context_size
        parts = [
            self._read_window(self._draw_window(crops, starts, ends, window), window)
            for window in split_windows(length, self._widths[-1], self._context_size)
        ]
        marks, columns, classes, probabilities = map(np.concatenate, zip(*parts, strict=True))
        candidates, has_space = self._code_points[classes], _find_spaces(marks, columns)
        firsts, lasts = columns.searchsorted(starts), columns.searchsorted(ends)
        has_space[firsts[firsts < len(columns)]] = False
        frame_ranges = np.column_stack([starts, ends]) // net.STRIDE
        turn_sums = np.add.reduceat(marks[:, net.TURNS], frame_ranges.ravel())[::2]
        turns = turn_sums / np.diff(frame_ranges)
        results = []
        for index, crop in enumerate(crops):
            chars, start = slice(firsts[index], lasts[index]), starts[index]
            crop_columns = columns[chars] - start
            characters = crop_columns, candidates[chars], probabilities[chars], has_space[chars]
            results.append(RecognitionResult(crop, *characters, turns[index]))
        return results

    def _draw_window(
        self, crops: list[Crop], starts: np.ndarray, ends: np.ndarray, window: Window
    ) -> np.ndarray:
        width = next(width for width in self._widths if width >= window.end - window.start)
        pixels = np.full((net.HEIGHT, width, net.CHANNELS), INPUT_ZERO_POINT, np.uint8)
        for index in range(
            ends.searchsorted(window.start, "right"), starts.searchsorted(window.end)
        ):
            crop, start, end = crops[index].pixels, int(starts[index]), int(ends[index])
            quantized = quantize_crop(crop, self._input_scale, INPUT_ZERO_POINT)
            left, right = max(window.start, start), min(window.end, end)
            pixels[:, left - window.start : right - window.start] = quantized[
                :, left - start : right - start
            ]
        return pixels

    def _read_window(self, pixels: np.ndarray, window: Window) -> tuple[np.ndarray, ...]:
        """Return the window's marks, and each character's column, classes and probabilities."""
        first, last = window.first - window.start, window.last - window.start
        [features], [logits] = self._network(self._device.upload_raw_images(pixels[None]))
        logits = logits[: (window.end - window.start) // net.STRIDE].float()
        activations = logits.sigmoid()
        activations[:, net.TURNS] = logits[:, net.TURNS].softmax(1)
        marks = activations.cpu().numpy()
        curve = marks[:, net.CENTRE].ravel()
        columns = _find_peaks(curve) * net.CENTRE_STRIDE
        frames = torch.from_numpy(columns.astype(int) // net.STRIDE).to(features.device)
        classes, probabilities = _find_top_classes(self._network.classify(features, frames))
        is_han = is_han_array(self._code_points[classes[:, 0]])
        is_kept = (
            ~_find_duplicate_peaks(curve, columns, is_han) & (columns >= first) & (columns < last)
        )
        marks = marks[first // net.STRIDE : last // net.STRIDE]
        return marks, columns[is_kept] + window.start, classes[is_kept], probabilities[is_kept]


def _pad_alphabet(network: net.ReaderNet) -> None:
    """Add classes that are never predicted, up to a multiple of `_GROUP_SIZE`."""
    class_count = len(network.alphabet)
    private_use_area = range(0xF0000, 0xF0000 + -class_count % _GROUP_SIZE)
    network.extend_alphabet("".join(map(chr, private_use_area)))
    network.class_head.bias.data[class_count:] = _PADDING_LOGIT


def _find_top_classes(logits: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's best classes and their probabilities.

    Only the groups of classes with the highest maxima are ranked, which is faster than `topk`.
    """
    group_count = logits.shape[1] // _GROUP_SIZE
    maxima = logits.unflatten(1, (_GROUP_SIZE, group_count)).amax(1)
    groups = maxima.topk(min(_GROUP_SIZE, group_count), sorted=False).indices
    offsets = torch.arange(_GROUP_SIZE, device=logits.device) * group_count
    classes = (groups[:, :, None] + offsets).flatten(1)
    best = logits.gather(1, classes).float().softmax(1).topk(_CANDIDATE_COUNT)
    return classes.gather(1, best.indices).cpu().numpy(), best.values.cpu().numpy()


def _find_duplicate_peaks(
    curve: np.ndarray, columns: np.ndarray, is_wide: np.ndarray
) -> np.ndarray:
    """Return a mask of the peaks that are a second, lower maximum of a wide character's mark."""
    is_duplicate = np.zeros(len(columns), bool)
    if len(columns) > 1:
        indexes = (columns / net.CENTRE_STRIDE).astype(int)
        peaks, valleys = curve[indexes], np.minimum.reduceat(curve, indexes)[:-1]
        is_shallow = valleys > _MIN_VALLEY_RATIO * np.minimum(peaks[:-1], peaks[1:])
        is_joined = is_wide[:-1] & is_wide[1:] & is_shallow
        is_duplicate[1:] |= is_joined & (peaks[1:] <= peaks[:-1])
        is_duplicate[:-1] |= is_joined & (peaks[1:] > peaks[:-1])
    return is_duplicate


def _find_peaks(curve: np.ndarray) -> np.ndarray:
    """Return the positions of the curve's local maxima, refined by a parabola."""
    before, value, after = curve[:-2], curve[1:-1], curve[2:]
    indexes = np.flatnonzero(
        (value > _MIN_CENTRE_PROBABILITY) & (value > before) & (value >= after)
    )
    before, value, after = before[indexes], value[indexes], after[indexes]
    return indexes + 1.5 + (after - before) / (2 * (2 * value - before - after))


def _find_spaces(marks: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return a mask of the characters that a space separates from the previous one."""
    has_space = np.zeros(len(columns), bool)
    if len(columns) > 1:
        between = np.maximum.reduceat(marks[:, net.SPACE], columns.astype(int) // net.STRIDE)
        has_space[1:] = between[:-1] > _MIN_SPACE_PROBABILITY
    return has_space
