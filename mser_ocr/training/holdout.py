"""Labelled images that are excluded from training and decide whether its result is kept."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mser_ocr.engine import Engine
from mser_ocr.evaluation.labels import Label
from mser_ocr.evaluation.scores import score_images
from mser_ocr.models.device import Device
from mser_ocr.settings import OcrSettings

log = logging.getLogger(__name__)
_INTERVAL = 10


def select_holdout_indexes(count: int) -> range:
    return range(_INTERVAL - 1, count, _INTERVAL)


@dataclass
class Holdout:
    images: list[tuple[Path, list[Label]]]
    device: Device

    @contextmanager
    def reject_regression(self, paths: list[Path]) -> Iterator[None]:
        """Restore the model files at `paths` if the block lowers the score on `images`."""
        if not self.images:
            yield
            return
        directory, name = paths[0].parent, paths[0].stem
        backups = {path: path.read_bytes() for path in paths if path.exists()}
        before = self._compute_f1(directory)
        yield
        after = self._compute_f1(directory)
        log.info(
            "%s: F1 on %d held-out images went from %.3f to %.3f",
            *(name, len(self.images), before, after),
        )
        if after < before:
            for path in paths:
                rejected = path.replace(path.with_stem(f"{path.stem}-rejected"))
                log.warning("%s: rejected; the new weights are in %s", path.stem, rejected)
            for path, data in backups.items():
                path.write_bytes(data)

    def _compute_f1(self, model: Path) -> float:
        engine = Engine(OcrSettings(model=model, device=str(self.device.torch_device)))
        pages = zip(self.images, engine.read_many(path for path, _ in self.images), strict=True)
        scores = score_images((labels, page.lines) for (_, labels), page in pages)
        return (scores["term_f1"] + scores["char_f1"]) / 2
