"""Claims in layouts that form no straight line: how many the audit flags with and without MSER.

    python benchmarks/odd_layouts.py [--fonts DIR] [--photos DIR] [--count N] [--seed N]

Renders `count` images of each layout. `--fonts` is searched recursively; the default is the
packaged font. With `--photos`, a third of the backgrounds are those images, faded.
"""

import argparse
import io
import random
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

from mser_ocr import Engine
from mser_ocr.compliance.checker import Checker
from mser_ocr.compliance.loaders.packs import load_rules
from mser_ocr.models.device import keep_freed_memory, use_threads
from mser_ocr.ocr.loose_characters.cells import CENTRE, SIDE
from mser_ocr.ocr.typeface import FONT
from mser_ocr.settings import OcrSettings
from mser_ocr.training.synthesis.layouts import LAYOUTS, fit_canvas
from mser_ocr.training.synthesis.loose_pages import (
    EM_CENTRE_HEIGHT,
    Glyph,
    draw_frames,
    draw_glyphs,
)

CLAIMS = """全国销量第一 行业排名第一 效果最佳 性价比最高 国家级产品 独一无二 根治鼻炎 治疗失眠
全球最先进 最低价格 包治百病 保本保收益 宇宙第一 顶尖技术 全网第1 最受欢迎""".split()  # noqa: SIM905
CAPTIONS = ["春季新款 舒适透气", "净含量500克", "支持货到付款", "到手价¥59.9", "NEW ARRIVAL"]


def find_fonts(directory: Path) -> list[Path]:
    """Return the fonts that have every character of the benchmark."""
    code_points = {*map(ord, "".join(CLAIMS + CAPTIONS))}
    paths = sorted(path for path in directory.rglob("*.[ot]t[fc]") if "@" not in path.name)
    return [p for p in paths if code_points <= TTFont(p, fontNumber=0).getBestCmap().keys()]


def render_glyph(char: str, font_path: Path, size: int) -> Glyph:
    mask = Image.new("L", (2 * size, 2 * size))
    origin = size, size + EM_CENTRE_HEIGHT * size
    ImageDraw.Draw(mask).text(origin, char, 255, ImageFont.truetype(font_path, size), anchor="ms")
    return Glyph(np.asarray(mask), size, (size, size))


def render_image(
    layout: str, claim: str, font_path: Path, photo: Path | None, rng: random.Random
) -> bytes:
    cells, extent = fit_canvas(LAYOUTS[layout](len(claim), rng), rng.uniform(30, 72), 10)
    size = max(extent[0], rng.randint(560, 800)), max(extent[1] + 140, rng.randint(420, 800))
    cells[:, CENTRE] += rng.uniform(0, size[0] - extent[0]), (size[1] - extent[1]) / 2
    light, dark = (tuple(rng.randint(*span) for _ in range(3)) for span in ((190, 255), (0, 130)))
    ink, ground = rng.sample((light, dark), 2)
    image = Image.new("RGB", size, ground)
    if photo:
        image = Image.blend(image, Image.open(photo).convert("RGB").reduce(8).resize(size), 0.35)
    sides = cells[:, SIDE].round().astype(int).tolist()
    glyphs = [render_glyph(char, font_path, side) for char, side in zip(claim, sides, strict=True)]
    mask = draw_glyphs(size[::-1], glyphs, cells)
    image.paste(
        ink, mask=Image.fromarray(draw_frames(mask, cells, rng) if layout == "framed" else mask)
    )
    # One caption is in a corner and one is directly under the claim.
    below = cells[:, 0].mean(), cv2.boundingRect(mask)[1::2]
    for position in ((size[0] / 4, 15), (below[0], sum(below[1]) + rng.uniform(20, 40))):
        font = ImageFont.truetype(font_path, rng.randint(16, 30))
        ImageDraw.Draw(image).text(position, rng.choice(CAPTIONS), ink, font, anchor="mt")
    image.save(data := io.BytesIO(), "JPEG", quality=rng.randint(70, 92))
    return data.getvalue()


def generate_cases(
    fonts: list[Path], photos: list[Path], count: int, seed: int
) -> Iterator[tuple[str, str, bytes]]:
    """Yield the layout, the claim and the JPEG file of each image."""
    rng = random.Random(seed)
    for layout in LAYOUTS:
        for _ in range(count):
            claim = rng.choice(CLAIMS)
            photo = rng.choice(photos) if photos and rng.random() < 1 / 3 else None
            yield layout, claim, render_image(layout, claim, rng.choice(fonts), photo, rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fonts", type=Path)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--count", type=int, default=25)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    use_threads(1)
    keep_freed_memory()
    fonts = find_fonts(arguments.fonts) if arguments.fonts else [FONT]
    photos = sorted(arguments.photos.glob("*.jpg")) if arguments.photos else []
    cases = list(generate_cases(fonts, photos, arguments.count, arguments.seed))
    checker = Checker(load_rules(()))
    print(f"| MSER | Measure | {' | '.join(LAYOUTS)} | All | ms |")
    print("|---" * (len(LAYOUTS) + 4) + "|")
    for mser in (True, False):
        engine = Engine(OcrSettings(mser=mser, device="cpu"))
        started = time.process_time()
        pages = list(engine.read_many(data for *_, data in cases))
        milliseconds = 1000 * (time.process_time() - started) / len(cases)
        flagged, exact = Counter(), Counter()
        for (layout, claim, _), page in zip(cases, pages, strict=True):
            flagged[layout] += bool(checker.check_lines(page.lines, page.codes, None)["hits"])
            exact[layout] += claim in page.text_norm
        for measure, counts in (("Flagged", flagged), ("Exact text", exact)):
            shares = [counts[layout] / arguments.count for layout in LAYOUTS]
            cells = " | ".join(f"{share:.2f}" for share in [*shares, np.mean(shares)])
            print(f"| {'On' if mser else 'Off'} | {measure} | {cells} | {milliseconds:.0f} |")


if __name__ == "__main__":
    main()
