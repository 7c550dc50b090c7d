"""Int8 inference and the GPU's fixed shapes agree with plain float inference."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from mser_ocr import Engine
from mser_ocr.models import checkpoint, files, line_net
from mser_ocr.models.device import Device
from tests.support import REPOSITORY

EXAMPLES = sorted((REPOSITORY / "examples/images").iterdir())
CPU, FLOAT = Device.from_name("cpu"), Device(torch.device("cpu"), torch.float32)
needs_int8 = pytest.mark.skipif(not CPU.int8, reason="int8 needs an x86 processor")


def read_examples(monkeypatch, device, paths):
    monkeypatch.setattr(Device, "from_name", lambda name: device)
    return [page.text.replace(" ", "") for page in Engine().read_many(paths)]


@needs_int8
@pytest.mark.parametrize("size", [(128, 128), (416, 320), (192, 640)])
def test_the_detector_marks_the_same_bands(size):
    pixels = np.stack([ImageOps.pad(Image.open(path), size) for path in EXAMPLES[:2]])
    expected, actual = (
        device.prepare_int8_inference(checkpoint.load_detector(files.SHIPPED))(
            device.upload_raw_images(pixels)
        )[:, line_net.BAND].sigmoid()
        for device in (FLOAT, CPU)
    )
    assert expected.sum() > 100
    assert (expected - actual).abs().sum() < 0.05 * expected.sum()


@needs_int8
def test_the_examples_read_the_same_in_int8(monkeypatch):
    expected = read_examples(monkeypatch, FLOAT, EXAMPLES)
    assert len("".join(expected)) > 200
    assert read_examples(monkeypatch, CPU, EXAMPLES) == expected


def test_the_examples_read_the_same_in_fixed_shapes(monkeypatch):
    expected = read_examples(monkeypatch, CPU, EXAMPLES[:6])
    assert read_examples(monkeypatch, replace(CPU, fixed_shapes=True), EXAMPLES[:6]) == expected
