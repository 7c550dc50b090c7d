"""What the loose-character step costs and changes on labelled images, and its worst-case time.

python benchmarks/loose_cost.py LABELLED_DIR
"""

import random
import sys
import time
from pathlib import Path

import numpy as np
from odd_layouts import render_image

from mser_ocr import Engine
from mser_ocr.evaluation.labels import load_labelled_images
from mser_ocr.evaluation.scores import score_images
from mser_ocr.models.device import keep_freed_memory, use_threads
from mser_ocr.ocr.decode import decode_frame
from mser_ocr.ocr.typeface import FONT
from mser_ocr.settings import OcrSettings


class TimedEngine(Engine):
    """Records the step's processor time, and its input and output for each first frame."""

    def measure_images(self, name, sources):
        self.step_seconds, self.first_frames = 0.0, []
        started = time.process_time()
        list(self.read_many(sources))
        total, step = (
            1000 * seconds / len(sources)
            for seconds in (time.process_time() - started, self.step_seconds)
        )
        print(f"| {name} | {total:.0f} | {step:.1f} | {step / total:.1%} |")

    def add_loose_lines(self, frame, result, lines):
        started = time.process_time()
        merged = super().add_loose_lines(frame, result, lines)
        self.step_seconds += time.process_time() - started
        if frame.number == 0:
            self.first_frames.append((lines, merged))
        return merged


def render_badge_page(count):
    rng, settings = random.Random(0), OcrSettings()
    files = [render_image("badge", "全国销量第一", FONT, None, rng) for _ in range(count)]
    return np.vstack([decode_frame(data, 0, settings)[:, :560] for data in files])


def main():
    use_threads(1)
    keep_freed_memory()
    engine = TimedEngine(OcrSettings(device="cpu"))
    paths, labels = zip(*load_labelled_images(Path(sys.argv[1])), strict=True)
    print("| Images | ms each | The step's ms | Share |\n|---|---|---|---|")
    engine.measure_images(f"{len(paths)} labelled", paths)
    before, after = zip(*engine.first_frames, strict=True)
    noise = np.random.default_rng(0).integers(0, 256, (8000, 790, 3), np.uint8)
    engine.measure_images("Noise, 790×8,000", [noise])
    for count in (4, 40):
        engine.measure_images(f"A page of {count} badges", [render_badge_page(count)])
    print("\n| The step | Term recall | Term precision |\n|---|---|---|")
    for name, lines in (("Off", before), ("On", after)):
        scores = score_images(zip(labels, lines, strict=True))
        print(f"| {name} | {scores['term_recall']:.4f} | {scores['term_precision']:.4f} |")


if __name__ == "__main__":
    main()
