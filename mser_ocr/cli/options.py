"""Arguments that several commands share. Nothing here may be slow to import."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mser_ocr import methods
from mser_ocr.errors import InputError

if TYPE_CHECKING:
    from mser_ocr import Engine
    from mser_ocr.settings import Settings
    from mser_ocr.tables.output import Output

log = logging.getLogger(__name__)

OutputArgument = Annotated[
    str, Argument(metavar="OUTPUT", help="The tables' directory or s3:// prefix.")
]
Config = Annotated[Path | None, Option("--config", help="A TOML file of settings.")]
Model = Annotated[Path | None, Option("--model", help="A directory written by `train`.")]
Preset = Annotated[
    methods.Preset | None, Option("--preset", help="paper: Fast R-CNN and the single CNN.")
]
Detector = Annotated[
    methods.DetectorName | None, Option("--detector", help="Overrides the preset's.")
]
Recogniser = Annotated[
    methods.RecogniserName | None, Option("--recogniser", help="Overrides the preset's.")
]
SecondReaderName = Annotated[
    str | None,
    Option("--second-reader", help="A PP-OCR recognition model, by directory or hub name."),
]
DeviceName = Annotated[str | None, Option("--device", help="auto, cpu, cuda or cuda:N.")]
Threads = Annotated[int | None, Option("--threads", min=1, help="Default: all cores.")]


def open_output(location: str, settings: Settings) -> Output:
    from mser_ocr.storage.stores import Stores
    from mser_ocr.tables.output import Output

    return Output.open(location, Stores(settings.s3))


def start_engine(config: Path | None, threads: int | None, **flags: object) -> Engine:
    from mser_ocr import Engine
    from mser_ocr.models.device import keep_freed_memory, use_threads
    from mser_ocr.settings import load_settings

    if threads:
        use_threads(threads)
    keep_freed_memory()
    return Engine(load_settings(config, ocr=flags).ocr)


def find_images(paths: list[Path]) -> list[Path]:
    """Each file in `paths`, and the images under each directory in `paths`."""
    from mser_ocr.storage.images import is_skipped
    from mser_ocr.storage.local import LocalStore, to_path, to_uri

    images = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if not path.is_dir():
            images.append(path)
            continue
        files = sorted(to_path(file.uri) for file in LocalStore().walk(to_uri(str(path))))
        selected = [file for file in files if not is_skipped(f"/{file.relative_to(path)}", "")]
        if skipped_count := len(files) - len(selected):
            log.info("%s: skipped %d files that are hidden or not images", path, skipped_count)
        images += selected
    return images
