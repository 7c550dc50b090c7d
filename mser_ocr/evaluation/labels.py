"""Labelled images: beside each image, a .txt file with rows of `x1,y1,…,x4,y4,text`."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mser_ocr.errors import InputError, read_utf8
from mser_ocr.storage.images import is_skipped

ILLEGIBLE = "###"
_SEPARATORS = ",;\t"


@dataclass(frozen=True)
class Label:
    quad: np.ndarray
    text: str

    @property
    def legible(self) -> bool:
        return self.text != ILLEGIBLE


def _split_cells(row: str) -> list[str]:
    separator = next((char for char in row if char in _SEPARATORS), ",")
    # MTWI quotes nothing, so its text can hold any quote or separator.
    if row.startswith('"'):
        return next(csv.reader([row], delimiter=separator))
    return row.split(separator, 8)


def read_labels(path: Path) -> list[Label]:
    labels = []
    for number, row in enumerate(read_utf8(path).splitlines(), 1):
        if row.strip(f"{_SEPARATORS} "):
            *corners, text = _split_cells(row)
            try:
                labels.append(
                    Label(np.asarray_chkfinite(corners, float).reshape(4, 2), text.strip())
                )
            except ValueError as error:
                raise InputError(f"{path}, row {number}: expected x1,y1,…,x4,y4,text") from error
    return labels


def find_label_files(directory: Path, suffixes: tuple[str, ...]) -> list[tuple[Path, Path]]:
    """Pair each image with its label file. The suffix that the most images have is used."""
    files = [path for path in sorted(directory.rglob("*")) if path.is_file()]
    images = [
        path for path in files if not is_skipped(str(path.absolute()), str(directory.absolute()))
    ]
    if not images:
        raise InputError(f"found no images in {directory}")
    paths_by_key = {(path.with_suffix(""), path.suffix.lower()): path for path in files}
    stems = [path.with_suffix("") for path in images]
    suffix = max(suffixes, key=lambda suffix: sum((stem, suffix) in paths_by_key for stem in stems))
    unlabelled = [path for path in images if (path.with_suffix(""), suffix) not in paths_by_key]
    if unlabelled:
        kinds = " or ".join(suffixes) if unlabelled == images else suffix
        raise InputError(
            f"{unlabelled[0]} has no {kinds} file; an image with no text needs an empty one"
        )
    return [(path, paths_by_key[stem, suffix]) for path, stem in zip(images, stems, strict=True)]


def load_labelled_images(directory: Path) -> list[tuple[Path, list[Label]]]:
    return [(image, read_labels(file)) for image, file in find_label_files(directory, (".txt",))]
