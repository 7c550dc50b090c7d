import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from mser_ocr import Engine
from mser_ocr.errors import InputError
from mser_ocr.models import checkpoint, files
from mser_ocr.models.line_net import LineNet
from mser_ocr.models.reader_net import LARGE, ReaderNet
from mser_ocr.settings import OcrSettings
from tests.images import draw_png

FORMAT_1_CLASS_COUNT = 8368


def test_a_format_1_directory_loads_and_reads(tmp_path):
    """Format 1 has fewer classes and no large reader."""
    for name in (files.DETECTOR, files.READER, files.BIGRAMS):
        tensors, metadata = load_file(files.SHIPPED / name), {"format": "1"}
        if name == files.READER:
            alphabet = files.read_metadata(files.SHIPPED / name)["alphabet"]
            metadata["alphabet"] = alphabet[:FORMAT_1_CLASS_COUNT]
            for key in ("class_head.weight", "class_head.bias"):
                tensors[key] = tensors[key][:FORMAT_1_CLASS_COUNT].clone()
        save_file(tensors, tmp_path / name, metadata)
    engine = Engine(OcrSettings(model=tmp_path))
    assert engine.read(draw_png("全国包邮")).text == "全国包邮"
    assert engine.recogniser.large_reader is None


def test_the_large_reader_round_trips_through_int8(tmp_path):
    reader = ReaderNet("正品", LARGE)
    checkpoint.save_network(reader, tmp_path / files.LARGE_READER)
    loaded = checkpoint.load_reader(tmp_path, files.LARGE_READER)
    assert loaded.alphabet == "正品"
    for expected, actual in zip(reader.parameters(), loaded.parameters(), strict=True):
        assert (expected - actual).abs().max() <= expected.abs().max() / 250
    parameter_count = sum(parameter.numel() for parameter in reader.parameters())
    assert (tmp_path / files.LARGE_READER).stat().st_size < 1.05 * parameter_count


def test_a_newer_format_is_refused(tmp_path):
    save_file({"weight": torch.zeros(1)}, tmp_path / files.DETECTOR, {"format": "3"})
    with pytest.raises(InputError, match="has model format 3; this release reads formats 1 and 2"):
        checkpoint.load_detector(tmp_path)


def test_a_file_of_another_network_is_refused(tmp_path):
    shutil.copyfile(files.SHIPPED / files.BOXES, tmp_path / files.DETECTOR)
    with pytest.raises(InputError, match="holds another network"):
        checkpoint.load_network(LineNet(), tmp_path / files.DETECTOR)
