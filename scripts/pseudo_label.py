"""Copy unlabelled images with model-labelled .txt files, as input for `train --labelled`.

Usage: pseudo_label.py IMAGE_DIR OUTPUT_DIR

A line with a low-confidence character is marked illegible, so training ignores it.
"""

import shutil
import sys
from pathlib import Path

from mser_ocr import Engine
from mser_ocr.evaluation.labels import ILLEGIBLE

MIN_CONFIDENCE = 0.9

image_directory, output_directory = map(Path, sys.argv[1:])
output_directory.mkdir(parents=True, exist_ok=True)
paths = sorted(image_directory.iterdir())
for path, page in zip(paths, Engine().read_many(paths), strict=True):
    if page.status == "failed":
        continue
    rows = []
    for line in page.lines:
        is_confident = min(char.confidence for char in line.chars) >= MIN_CONFIDENCE
        rows.append(",".join([*map(str, line.quad), line.text if is_confident else ILLEGIBLE]))
    shutil.copyfile(path, output_directory / path.name)
    (output_directory / path.name).with_suffix(".txt").write_text("\n".join(rows), "utf-8")
