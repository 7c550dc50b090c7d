"""Forced alignment: locates the characters of labelled lines with a reader's own scores."""

import re
from collections.abc import Iterator

import cv2
import numpy as np
import torch

from mser_ocr.models import reader_net as net
from mser_ocr.models.device import Device
from mser_ocr.ocr.recognition import crops
from mser_ocr.text import HAN, is_han
from mser_ocr.training.alphabet import to_classes
from mser_ocr.training.reader_batches import STRIP_WIDTH
from mser_ocr.training.synthesis.assets import Photo
from mser_ocr.training.synthesis.real_lines import RealLine

# A steeper line's label does not say which way up it is.
_MAX_ANGLE = 1.1
_MAX_LENGTH_IN_HEIGHTS = 40


@torch.no_grad()
def align_real_lines(photos: list[Photo], reader: net.ReaderNet, device: Device) -> list[RealLine]:
    """Return the usable lines of `photos`, with their characters' offsets."""
    classes = {char: index for index, char in enumerate(reader.alphabet)}
    lines = [
        RealLine(photo.pixels, box, text, np.zeros(0))
        for photo in photos
        for box, label in photo.lines
        if (text := to_classes(label).replace(" ", ""))
        and all(char in classes and char != "?" for char in text)
        and abs(box.angle) < _MAX_ANGLE
        and 0.2 * len(text) < box.length / box.height < _MAX_LENGTH_IN_HEIGHTS
    ]
    reader.to(device.torch_device).eval()
    for strip, spans in _pack_strips(lines):
        [features], [marks] = reader(device.upload_raw_images(strip[None]))
        frames = torch.arange(len(features), device=features.device)
        probabilities = reader.classify(features, frames).softmax(1)
        strip_classes = [classes[char] for line, _ in spans for char in line.text]
        class_scores = probabilities[:, strip_classes].T.repeat_interleave(2, 1).cpu().numpy()
        centre_scores = marks[:, net.CENTRE].flatten().sigmoid().cpu().numpy()
        row = 0
        for line, span in spans:
            rows = slice(row, row := row + len(line.text))
            line.offsets = _locate_characters(line, class_scores[rows, span], centre_scores[span])
    return lines


def _pack_strips(
    lines: list[RealLine],
) -> Iterator[tuple[np.ndarray, list[tuple[RealLine, slice]]]]:
    """Yield strips, each with its lines and their ranges of centre-mark positions."""
    strip = np.zeros((net.HEIGHT, STRIP_WIDTH, net.CHANNELS), np.float32)
    spans: list[tuple[RealLine, slice]] = []
    start = crops.GAP
    for line in lines:
        frame = line.box.add_margin(*crops.MARGIN)
        width = crops.round_to_frames(net.HEIGHT * frame.length / frame.height)
        if start + width > STRIP_WIDTH:
            yield strip, spans
            strip, spans, start = np.zeros_like(strip), [], crops.GAP
        pixels = crops.sample_box(line.image, frame, width, net.HEIGHT)
        strip[:, start : start + width] = crops.standardise_crop(pixels)
        spans.append(
            (line, slice(start // net.CENTRE_STRIDE, (start + width) // net.CENTRE_STRIDE))
        )
        start += width + crops.GAP
    if spans:
        yield strip, spans


def _locate_characters(
    line: RealLine, class_scores: np.ndarray, centre_scores: np.ndarray
) -> np.ndarray:
    # Following the class scores' maxima would make centres drift over successive runs. So they
    # are clipped, and a wide character is located by the smoothed centre mark.
    smoothed = cv2.GaussianBlur(centre_scores[None], (0, 0), 2)[0]
    centres = np.array([smoothed if is_han(char) else centre_scores for char in line.text])
    scores = 0.5 * np.log(class_scores.clip(1e-3, 0.1)) + np.log(centres.clip(1e-4))
    margin = crops.MARGIN[0] * net.HEIGHT / net.CENTRE_STRIDE
    fractions = (align_characters(line.text, scores, margin) + 0.5) / len(centre_scores)
    return (fractions - 0.5) * line.box.add_margin(*crops.MARGIN).length


def _get_nominal_width(char: str) -> float:
    return 1.0 if is_han(char) else 0.3 if char in "iIl.,:;'!|" else 0.58


def align_characters(text: str, scores: np.ndarray, margin: float) -> np.ndarray:
    """Return the best increasing positions, given `scores` shaped (character, position).

    `margin` is the number of positions expected to be empty at each end.
    """
    count = scores.shape[1]
    widths = np.array([_get_nominal_width(char) for char in text])
    widths *= max(1, count - 2 * margin) / widths.sum()
    expected = margin + widths.cumsum() - widths / 2
    positions = np.arange(count)
    scores = scores - ((positions - expected[:, None]) / (1.5 * margin + 0.06 * count)) ** 2 / 2
    steps = np.maximum(1, np.diff(expected) * 0.45).astype(int)
    totals = [scores[0]]
    for step, row in zip(steps, scores[1:], strict=True):
        best_before = np.maximum.accumulate(totals[-1])[: count - step]
        totals.append(row + np.concatenate([np.full(step, -np.inf), best_before]))
    path = [int(totals[-1].argmax())]
    for step, total in zip(steps[::-1], totals[-2::-1], strict=True):
        path.append(int(total[: max(1, path[-1] - step + 1)].argmax()))
    return _regularise_pitch(text, np.array(path[::-1], float))


def _regularise_pitch(text: str, positions: np.ndarray) -> np.ndarray:
    """Snap each nearly evenly spaced run of Chinese characters to a constant pitch."""
    for run in re.finditer(f"[{HAN[0]}-{HAN[1]}]{{3,}}", text):
        run_positions, steps = positions[run.start() : run.end()], np.arange(len(run[0]))
        pitch, first = np.polyfit(steps, run_positions, 1)
        if np.abs(first + pitch * steps - run_positions).max() < 0.3 * pitch:
            run_positions[:] = first + pitch * steps
    return positions
