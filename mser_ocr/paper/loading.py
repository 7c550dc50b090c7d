"""Constructs the paper's detectors and recognisers by name."""

from pathlib import Path

from mser_ocr.methods import DetectorName, RecogniserName
from mser_ocr.models import files
from mser_ocr.models.device import Device
from mser_ocr.ocr.protocols import LineDetector, LineRecogniser
from mser_ocr.paper.classifiers import NetworkEnsemble, TemplateFallback
from mser_ocr.paper.detector import PaperDetector
from mser_ocr.paper.filters import FILTERS
from mser_ocr.paper.recogniser import PaperRecogniser


def load_paper_detector(name: DetectorName, paths: dict[str, Path], device: Device) -> LineDetector:
    return PaperDetector(FILTERS[name](paths[files.get_paper_file_name(name)], device))


def load_paper_recogniser(
    name: RecogniserName, paths: dict[str, Path], device: Device
) -> LineRecogniser:
    path = paths[files.get_paper_file_name(name)]
    if name == "cnn-hog":
        network = NetworkEnsemble(paths[files.get_paper_file_name("cnn")], device)
        return PaperRecogniser(TemplateFallback(network, path))
    return PaperRecogniser(NetworkEnsemble(path, device))
