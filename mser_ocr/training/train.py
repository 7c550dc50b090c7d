"""Trains a model directory, from random weights or from another model directory."""

import shutil
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from mser_ocr.evaluation.labels import load_labelled_images
from mser_ocr.models import checkpoint, files
from mser_ocr.models.bigrams import Bigrams
from mser_ocr.models.device import Device, flush_denormals
from mser_ocr.models.line_net import LineNet
from mser_ocr.models.reader_net import LARGE, ReaderNet
from mser_ocr.training.alignment import align_real_lines
from mser_ocr.training.alphabet import FULL_WIDTH, build_default_alphabet
from mser_ocr.training.detector_trainer import compute_detector_losses, render_detector_batch
from mser_ocr.training.holdout import Holdout, select_holdout_indexes
from mser_ocr.training.loop import Budget, train_networks
from mser_ocr.training.new_classes import add_classes
from mser_ocr.training.reader_batches import ReaderBatchRenderer
from mser_ocr.training.reader_trainer import compute_reader_losses
from mser_ocr.training.synthesis.assets import SynthesisAssets, load_photos
from mser_ocr.training.synthesis.corpus import Corpus, load_stock_phrases, read_text_files
from mser_ocr.training.synthesis.fonts import Fonts
from mser_ocr.training.synthesis.real_lines import RealLine
from mser_ocr.training.workers import stream_batches

SCRATCH_RATE, FINE_TUNING_RATE = 3e-3, 5e-4
# Labelled lines and stock phrases are few, and much closer to listing images than other text.
_LISTING_TEXT_WEIGHT = 5
# From random weights, this fraction of the run has no real lines: the reader cannot align them yet.
_BOOTSTRAP_FRACTION = 0.1
# Pages or strips per step.
_CPU_BATCH_SIZE, _GPU_PAGE_COUNT, _GPU_STRIP_COUNT = 4, 32, 64


@dataclass
class Recipe:
    output: Path
    start: Path | None
    fonts: Path
    detector_budget: Budget
    reader_budget: Budget
    learning_rate: float
    seed: int
    labelled: Path | None = None
    text: Path | None = None
    hold_out: bool = True
    # None: train one unless `start` lacks one.
    large_reader: bool | None = None
    batch_size: int | None = None
    worker_count: int = 0


@flush_denormals()
def train_model(recipe: Recipe, device: Device) -> None:
    torch.manual_seed(recipe.seed)
    torch.backends.cudnn.benchmark = True
    start, output = recipe.start, recipe.output
    detector = checkpoint.load_detector(start) if start else LineNet()
    reader = checkpoint.load_reader(start) if start else ReaderNet(build_default_alphabet())
    large_reader = _load_large_reader(recipe, reader.alphabet)
    photos = load_photos(recipe.labelled) if recipe.labelled else []
    holdout = Holdout([], device)
    if start and recipe.labelled and recipe.hold_out:
        images, indexes = load_labelled_images(recipe.labelled), select_holdout_indexes(len(photos))
        holdout.images = [images[index] for index in indexes]
        photos = [photo for index, photo in enumerate(photos) if index not in indexes]
    sources = read_text_files(recipe.text) if recipe.text else []
    labelled_text = [text for photo in photos for _, text in photo.lines]
    alphabet = "".join(dict.fromkeys(reader.alphabet + build_default_alphabet()))
    fonts = Fonts(recipe.fonts, alphabet + FULL_WIDTH, output / "glyph-cache", recipe.worker_count)
    assets = SynthesisAssets(fonts, Corpus(alphabet, sources, labelled_text), photos)

    # From here on `output` is a complete model. Existing files may belong to a concurrent run.
    names = [files.DETECTOR, files.READER, files.BIGRAMS] + [files.LARGE_READER] * bool(
        large_reader
    )
    for name in names:
        if start and (start / name).exists() and not (output / name).exists():
            shutil.copyfile(start / name, output / name)
    for name, network in ((files.DETECTOR, detector), (files.READER, reader)):
        if not (output / name).exists():
            checkpoint.save_network(network, output / name)
    if sources or not start:
        listing_text = (labelled_text + load_stock_phrases()) * _LISTING_TEXT_WEIGHT
        Bigrams.count([line for source in sources for line in source] + listing_text).save(output)

    if recipe.detector_budget:
        with holdout.reject_regression([output / files.DETECTOR]):
            _train_detector(detector, assets, recipe, device)
    if recipe.reader_budget:
        readers = {output / files.READER: reader}
        if large_reader:
            readers[output / files.LARGE_READER] = large_reader
        else:  # a stale one would override the new reader on low-confidence lines
            (output / files.LARGE_READER).unlink(missing_ok=True)
        with holdout.reject_regression(list(readers)):
            _train_readers(readers, alphabet, assets, recipe, device)


def _load_large_reader(recipe: Recipe, alphabet: str) -> ReaderNet | None:
    if recipe.large_reader is False:
        return None
    if recipe.start and (recipe.start / files.LARGE_READER).exists():
        return checkpoint.load_reader(recipe.start, files.LARGE_READER)
    return ReaderNet(alphabet, LARGE) if recipe.large_reader or not recipe.start else None


def _train_detector(
    detector: LineNet, assets: SynthesisAssets, recipe: Recipe, device: Device
) -> None:
    page_count = recipe.batch_size or (_GPU_PAGE_COUNT if device.is_gpu else 2 * _CPU_BATCH_SIZE)
    render_batch = partial(render_detector_batch, assets, page_count)
    with closing(stream_batches(render_batch, device, recipe.worker_count, recipe.seed)) as batches:
        train_networks(
            {recipe.output / files.DETECTOR: detector},
            lambda: compute_detector_losses(detector, next(batches)),
            device,
            recipe.detector_budget,
            recipe.learning_rate,
        )


def _train_readers(
    readers: dict[Path, ReaderNet],
    alphabet: str,
    assets: SynthesisAssets,
    recipe: Recipe,
    device: Device,
) -> None:
    reader = readers[recipe.output / files.READER]
    large_reader = readers.get(recipe.output / files.LARGE_READER)
    strip_count = recipe.batch_size or (_GPU_STRIP_COUNT if device.is_gpu else _CPU_BATCH_SIZE)

    def run_phase(real_lines: list[RealLine], budget: Budget, seed: int) -> None:
        render = ReaderBatchRenderer(reader.alphabet, assets, real_lines, strip_count).render_batch
        with closing(stream_batches(render, device, recipe.worker_count, seed)) as batches:
            train_networks(
                readers,
                lambda: compute_reader_losses(reader, large_reader, next(batches)),
                device,
                budget,
                recipe.learning_rate,
            )

    budget = recipe.reader_budget
    if assets.photos and not recipe.start:
        run_phase([], budget.scale_by(_BOOTSTRAP_FRACTION), recipe.seed + 1)
        budget = budget.scale_by(1 - _BOOTSTRAP_FRACTION)
    real_lines = align_real_lines(assets.photos, reader, device)
    for network in readers.values():
        add_classes(network, alphabet, assets, device, recipe.worker_count, recipe.seed)
    run_phase(real_lines, budget, recipe.seed)
