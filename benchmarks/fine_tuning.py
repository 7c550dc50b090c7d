"""Measures what fine-tuning gains on a typeface that the shipped weights have never seen.

    python benchmarks/fine_tuning.py FONT_DIR TEXT_DIR OTHER_LABELLED_DIR [options of train]

FONT_DIR holds that typeface. It renders the labelled pages and is not given to the trainer.
The score on OTHER_LABELLED_DIR shows what the model forgets.
"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from mser_ocr.ocr.geometry import LineBox
from mser_ocr.training.alphabet import build_default_alphabet
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.corpus import Corpus, read_text_files
from mser_ocr.training.synthesis.fonts import Fonts
from mser_ocr.training.synthesis.page_samples import draw_line
from mser_ocr.training.synthesis.typeset import typeset_line


def write_pages(directory, page_count, assets, rng):
    directory.mkdir()
    for index in range(page_count):
        pixels, rows = assets.sample_background(640, 400, rng), []
        for y in range(40, 400, 64):
            text = assets.corpus.sample_chinese(rng)[:8]
            if line := typeset_line(text, assets.fonts.sample_faces(rng), rng):
                length = min(600, 36 * line.mask.shape[1] / line.mask.shape[0])
                ink = LineBox(320, y, length, 36, 0)
                draw_line(pixels, line, ink, rng)
                corners = ink.add_margin(0.07, 0.07).get_corners().ravel().round()
                rows.append(",".join([*map(str, corners), line.text]))
        Image.fromarray(pixels).save(directory / f"{index}.jpg", quality=90)
        (directory / f"{index}.txt").write_text("\n".join(rows), "utf-8")


def run_cli(*arguments):
    subprocess.run(
        [Path(sys.executable).with_name("mser-ocr"), *arguments, "--threads=1"], check=True
    )


with tempfile.TemporaryDirectory() as scratch:
    train, test, model = (Path(scratch, name) for name in ("train", "test", "model"))
    alphabet = build_default_alphabet()
    fonts = Fonts(Path(sys.argv[1]), alphabet, Path(scratch, "glyphs"))
    assets = SynthesisAssets(fonts, Corpus(alphabet, read_text_files(Path(sys.argv[2])), []), [])
    write_pages(train, 200, assets, random.Random(1))
    write_pages(test, 60, assets, random.Random(2))
    run_cli("evaluate", test)
    run_cli("train", model, "--labelled", train, *sys.argv[4:])
    for directory in (test, sys.argv[3]):
        run_cli("evaluate", directory, "--model", model)
