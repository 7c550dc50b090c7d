"""The names of the detectors, recognisers and presets that settings and flags can select."""

from typing import Literal

Preset = Literal["default", "paper"]
DetectorName = Literal["default", "hog-svm", "lenet", "fast-rcnn"]
RecogniserName = Literal["default", "cnn", "cnn-hog", "ensemble", "double", "transfer"]

PRESETS: dict[Preset, tuple[DetectorName, RecogniserName]] = {
    "default": ("default", "default"),
    "paper": ("fast-rcnn", "cnn"),
}
