"""Accuracy and processor time beside RapidOCR on OpenVINO, one thread each.

    python3 -m venv .venv-peer && .venv-peer/bin/pip install rapidocr==3.10.1 openvino
    .venv/bin/python benchmarks/side_by_side.py IMAGE_DIR .venv-peer/bin/python

The readers alternate on the same batches, so that a noisy machine slows all alike.
Accuracy is scored when the images have labels.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from image_kinds import draw_kinds

from mser_ocr.evaluation.labels import read_labels
from mser_ocr.evaluation.scores import score_images
from mser_ocr.storage.images import is_skipped

BATCH_SIZE = 10
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
AVX2_LIMITS = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


class ReaderProcess:
    def __init__(self, name, python, argument, limits):
        self.name, self.seconds, self.pages, self.stages = name, 0, [], Counter()
        command = [python, Path(__file__).with_name("timed_reader.py"), argument]
        self.process = subprocess.Popen(
            command, stdin=-1, stdout=-1, text=True, env=os.environ | ONE_THREAD | limits
        )

    def read(self, paths):
        print(json.dumps([str(path) for path in paths]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def measure_batch(self, paths):
        reply = self.read(paths)
        self.seconds += reply["seconds"]
        self.stages.update(reply["stages"])
        self.peak_mb = reply["peak_mb"]
        self.pages += [[SimpleNamespace(**line) for line in page] for page in reply["pages"]]


def compare_readers(
    title, paths, warm_up_paths, settings_by_name, peer_python, limit_to_avx2=False
):
    """Print a row for each of our settings, and one for the peer."""
    limits, name = (AVX2_LIMITS, "peer in float32") if limit_to_avx2 else ({}, "peer")
    readers = [
        ReaderProcess(row, sys.executable, json.dumps(settings_by_name[row]), limits)
        for row in settings_by_name
    ]
    # OpenVINO crashes when oneDNN is held to AVX2, so the peer gives up only bfloat16.
    readers.append(peer := ReaderProcess(name, peer_python, name, {}))
    for reader in readers:
        reader.read(warm_up_paths)
    for start in range(0, len(paths), BATCH_SIZE):
        for reader in readers:
            reader.measure_batch(paths[start : start + BATCH_SIZE])
    label_files = [path.with_suffix(".txt") for path in paths]
    for reader in readers:
        reader.process.communicate()
        ms = 1000 * reader.seconds / len(paths)
        row = {
            "images": title,
            "reader": reader.name,
            "ms": round(ms, 1),
            "times_the_peer": round(peer.seconds / reader.seconds, 2),
            "core_hours_a_million": round(ms / 3.6, 1),
            "stage_ms": {k: round(1000 * s / len(paths), 1) for k, s in reader.stages.items()},
            "peak_mb": reader.peak_mb,
            "characters": sum(len(x.text) for page in reader.pages for x in page) // len(paths),
        }
        if all(path.exists() for path in label_files):
            row |= score_images(zip(map(read_labels, label_files), reader.pages, strict=True))
        print(json.dumps(row, ensure_ascii=False), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("peer_python")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--second-reader", metavar="MODEL", help="a row for this too")
    parser.add_argument("--paper", action="store_true", help="a row for the paper's preset too")
    parser.add_argument("--kinds", action="store_true", help="then drawn images of many sizes")
    parser.add_argument(
        "--older-processor", action="store_true", help="then ours with AVX2 at most"
    )
    options = parser.parse_args()
    files = sorted(options.images.iterdir())
    paths = [path for path in files if not is_skipped(f"/{path.name}", "")][: options.limit]
    settings_by_name = {"default": {}}
    if options.second_reader:
        settings_by_name["second reader"] = {"second_reader": options.second_reader}
    if options.paper:
        settings_by_name["paper"] = {"preset": "paper"}
    compare_readers(options.images.name, paths, paths[:2], settings_by_name, options.peer_python)
    if options.older_processor:
        compare_readers(
            options.images.name, paths, paths[:2], {"AVX2": {}}, options.peer_python, True
        )
    if options.kinds:
        with tempfile.TemporaryDirectory() as directory:
            for kind, drawn in draw_kinds(Path(directory)):
                compare_readers(kind, drawn, paths[:2], {"default": {}}, options.peer_python)


if __name__ == "__main__":
    main()
