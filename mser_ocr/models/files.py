"""A model directory: safetensors files, each with a format version."""

import hashlib
import re
from importlib.util import find_spec
from pathlib import Path

from safetensors import SafetensorError, safe_open

from mser_ocr.errors import InputError
from mser_ocr.settings import OcrSettings

SHIPPED = Path(__file__).parent / "weights"
DETECTOR = "detector.safetensors"
READER = "reader.safetensors"
BIGRAMS = "bigrams.safetensors"
# Optional. It is trained together with READER, so it is never taken from another directory.
LARGE_READER = "large-reader.safetensors"
# Optional. A directory without these uses the package's.
BOXES = "boxes.safetensors"
CHARACTERS = "characters.safetensors"
# Format 2 adds int8 tensors.
FORMAT = "2"
_READABLE_FORMATS = ("1", FORMAT)
SECOND_READER = ("inference.onnx", "inference.yml")


def read_metadata(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "numpy") as file:
            metadata: dict[str, str] = file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is not a readable model file: {error}") from error
    if metadata.get("format") not in _READABLE_FORMATS:
        raise InputError(
            f"{path} has model format {metadata.get('format')}; "
            f"this release reads formats {' and '.join(_READABLE_FORMATS)}"
        )
    return metadata


def download_models(settings: OcrSettings) -> OcrSettings:
    """Return `settings` with `second_reader` as a directory, downloading it if it is a hub name."""
    name = settings.second_reader
    if name is None:
        return settings
    if not find_spec("openvino"):
        raise InputError(
            "a second reader needs its extra: pip install '.[second-reader]' in a clone"
        )
    if not Path(name).is_dir():
        if name.startswith(".") or not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
            raise InputError(f"the second reader {name} is neither a directory nor a hub name")
        from huggingface_hub import snapshot_download

        try:
            name = snapshot_download(name, allow_patterns=list(SECOND_READER))
        except Exception as error:  # the hub's errors share no base class
            raise InputError(f"cannot download the second reader {name}: {error}") from error
    return settings.model_copy(update={"second_reader": name})


def get_paper_file_name(method: str) -> str:
    return f"paper-{method}.safetensors"


def resolve_model_paths(settings: OcrSettings) -> dict[str, Path]:
    """Map the name of each file that the configured methods need to its path."""
    detector, recogniser = settings.methods
    names = [DETECTOR if detector == "default" else get_paper_file_name(detector)]
    names += [READER, BIGRAMS] if recogniser == "default" else [get_paper_file_name(recogniser)]
    names += [get_paper_file_name("cnn")] if recogniser == "cnn-hog" else []
    directory = settings.model or SHIPPED
    existing = [name for name in names if (directory / name).exists()]
    # A directory is trained for one preset. When presets are mixed, the package supplies the rest.
    is_mixed = existing and (detector == "default") != (recogniser == "default")
    paths = {
        name: (SHIPPED if is_mixed and name not in existing else directory) / name for name in names
    }
    if recogniser == "default":
        finds_loose_characters = settings.mser and detector == "default"
        for name in (BOXES, CHARACTERS) if finds_loose_characters else (BOXES,):
            paths[name] = (directory if (directory / name).exists() else SHIPPED) / name
        if (large_reader := paths[READER].with_name(LARGE_READER)).exists():
            paths[LARGE_READER] = large_reader
    return paths


def list_model_files(settings: OcrSettings) -> list[Path]:
    """Return every model file that `settings`, as returned by `download_models`, need."""
    second = (
        [Path(settings.second_reader, name) for name in SECOND_READER]
        if settings.second_reader
        else []
    )
    return [*resolve_model_paths(settings).values(), *second]


def compute_fingerprint(settings: OcrSettings) -> str:
    """Hash the methods and their weights. Raise InputError if they cannot be used."""
    methods: list[str] = [method for method in settings.methods if method != "default"]
    if settings.second_reader and settings.methods[1] != "default":
        raise InputError("a second reader works only with the default recogniser")
    if {"hog-svm", "cnn-hog"} & set(methods):
        require_paper_extra()
    digest = hashlib.sha256(f"{methods} {settings.mser}".encode())
    for path in list_model_files(settings):
        if not path.is_file():
            raise InputError(_describe_missing_file(path, methods))
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _describe_missing_file(path: Path, methods: list[str]) -> str:
    for method in methods:
        if path.name == get_paper_file_name(method):
            reason = "does not ship" if path.parent == SHIPPED else f"is not in {path.parent}"
            return (
                f"{method} {reason}, so it needs training first: run "
                "`mser-ocr train DIR --preset paper`, then give --model DIR"
            )
    return f"the model file {path} is missing"


def require_paper_extra() -> None:
    if not (find_spec("skimage") and find_spec("sklearn")):
        raise InputError(
            "HOG and the SVM need the `paper` extra: pip install '.[paper]' in a clone"
        )
