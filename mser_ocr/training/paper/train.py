"""Trains all of the paper's methods, and renders their test pages."""

import logging
import random
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from mser_ocr.engine import Engine
from mser_ocr.errors import InputError
from mser_ocr.models.device import Device, flush_denormals
from mser_ocr.paper.detector import propose_tiles
from mser_ocr.settings import OcrSettings
from mser_ocr.training.loop import Budget
from mser_ocr.training.paper.experiment import Experiment
from mser_ocr.training.paper.filter_trainers import train_filters
from mser_ocr.training.paper.recogniser_trainers import train_recognisers
from mser_ocr.training.paper.samples import Glyphs, LabelledTile
from mser_ocr.training.paper.tables import format_tables
from mser_ocr.training.paper.trainer import Trainer
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.boxed_pages import (
    BoxedPage,
    label_real_page,
    load_page_assets,
    render_degraded_page,
    render_page,
)

log = logging.getLogger(__name__)
# The page count grows with `minutes`, up to a limit that takes a few gigabytes.
_PAGES_PER_MINUTE, _PAGE_COUNT_RANGE = 130, (10, 4000)
_TEST_PAGES_PER_MINUTE, _TEST_PAGE_COUNT_RANGE = 7, (2, 100)
# Proposals are slow, so the filters see one page in this many.
_RENDERED_STEP, _REAL_STEP = 8, 3


@dataclass
class PaperRecipe:
    output: Path
    fonts: Path
    labelled: Path | None
    text: Path | None
    test_fonts: Path | None
    test_labelled: Path | None
    minutes: float
    seed: int

    @property
    def test_pages(self) -> Path:
        return self.output / "test-pages"


def reproduce_paper(recipe: PaperRecipe, device: Device) -> Iterator[str]:
    """Train unless `recipe.minutes` is 0, and return the tables."""
    if recipe.minutes:
        _draw_test_pages(recipe)
        _train_methods(recipe, device)
    elif not recipe.test_pages.is_dir():
        raise InputError(
            f"--minutes 0 measures a trained model directory, and {recipe.output} is not one"
        )
    log.info("Measuring, after %.0f minutes of processor time", time.process_time() / 60)
    return format_tables(Experiment(recipe.test_pages, recipe.test_labelled, device), recipe.output)


def _draw_test_pages(recipe: PaperRecipe) -> None:
    if not recipe.test_fonts:
        log.warning("Without --test-fonts, the test pages are set in the training fonts")
    assets = load_page_assets(
        recipe.test_fonts or recipe.fonts, recipe.text, recipe.test_labelled, recipe.output
    )
    rng = random.Random("the same test pages for every seed")
    shutil.rmtree(recipe.test_pages, ignore_errors=True)  # an earlier run may have drawn more
    recipe.test_pages.mkdir()
    for index in range(
        int(np.clip(_TEST_PAGES_PER_MINUTE * recipe.minutes, *_TEST_PAGE_COUNT_RANGE))
    ):
        render_page(assets, rng).save_files(recipe.test_pages / f"{index:03}", rng.randint(70, 95))


@flush_denormals()
def _train_methods(recipe: PaperRecipe, device: Device) -> None:
    torch.manual_seed(recipe.seed)
    # Processor time, so that a busy machine gives every method an equal amount of training.
    budget = Budget(recipe.minutes, clock=time.process_time)
    trainer = Trainer(recipe.output, budget, device, np.random.default_rng(recipe.seed))
    assets = load_page_assets(recipe.fonts, recipe.text, recipe.labelled, recipe.output)
    tiles, glyphs = [], []
    log.info("Drawing pages and proposing boxes")
    for page, for_filters in _iter_pages(recipe, assets, device):
        glyphs.append(
            Glyphs.from_boxes(page.pixels, page.chars.boxes, page.chars.texts, trainer.rng)
        )
        if for_filters:
            tiles += [LabelledTile.from_tile(tile, page) for tile in propose_tiles(page.pixels)]
    counts = np.unique(Glyphs.from_parts(glyphs).codes, return_counts=True)[1]
    log.info(
        "%d pages hold %d characters of %d classes; the commonest has %d and the median one %d",
        *(len(glyphs), counts.sum(), len(counts), counts.max(), np.median(counts)),
    )
    train_filters(tiles, trainer)
    train_recognisers(glyphs, assets.fonts, trainer)


def _iter_pages(
    recipe: PaperRecipe, assets: SynthesisAssets, device: Device
) -> Iterator[tuple[BoxedPage, bool]]:
    rng = random.Random(recipe.seed)
    count = int(np.clip(_PAGES_PER_MINUTE * recipe.minutes, *_PAGE_COUNT_RANGE))
    for index in range(count):
        yield render_degraded_page(assets, rng), index % _RENDERED_STEP == 0
    engine = Engine(OcrSettings(device=str(device.torch_device)))
    for index, photo in enumerate(assets.photos[:count]):
        yield label_real_page(photo, engine), index % _REAL_STEP == 0
