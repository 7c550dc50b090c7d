import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from mser_ocr.cli.options import (
    Config,
    Detector,
    DeviceName,
    Model,
    Preset,
    Recogniser,
    SecondReaderName,
    Threads,
    find_images,
    start_engine,
)

if TYPE_CHECKING:
    from mser_ocr.engine import Steps
    from mser_ocr.page import Page

log = logging.getLogger(__name__)


def read(
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="Images, or directories of them.")
    ],
    output_format: Annotated[Literal["text", "jsonl", "box"], Option("--format")] = "text",
    draw: Annotated[Path | None, Option(help="A directory for an image of each step.")] = None,
    threads: Threads = None,
    preset: Preset = None,
    detector: Detector = None,
    recogniser: Recogniser = None,
    model: Model = None,
    second_reader: SecondReaderName = None,
    device: DeviceName = None,
    config: Config = None,
) -> None:
    """Read images in this process, without Spark."""
    from mser_ocr.storage.local import to_uri

    images = find_images(paths)
    engine = start_engine(
        config,
        threads,
        preset=preset,
        detector=detector,
        recogniser=recogniser,
        model=model,
        second_reader=second_reader,
        device=device,
    )
    results = engine.trace(images)
    for index, path in enumerate(images):
        page, frames = next(results)
        name = to_uri(str(path))
        _log_faults(name, page)
        if output_format != "jsonl" and len(images) > 1:
            print(f"==> {name} <==")
        sys.stdout.writelines(f"{row}\n" for row in _format_page(name, page, output_format))
        if draw:
            _save_steps(frames, draw, f"{index:04}-{path.stem}")
        del frames  # Frees the pixels before the next image is decoded.


def _log_faults(name: str, page: Page) -> None:
    if page.error:
        log.warning("%s: %s: %s", name, page.error.code, page.error.message)
    if page.partial:
        log.warning("%s: part of the image is missing or damaged; the rest was read", name)
    if page.skipped_frames:
        log.warning("%s: %d frames were not read; see max_frames", name, page.skipped_frames)


def _format_page(name: str, page: Page, output_format: str) -> list[str]:
    from pydantic_core import to_json

    from mser_ocr.evaluation.box_files import format_box_rows
    from mser_ocr.evaluation.box_scores import BoxedText

    if output_format == "jsonl":
        fields = {field: getattr(page, field) for field in page.__match_args__}
        return [to_json({"image": name} | fields).decode()]
    if output_format == "box":
        return format_box_rows(BoxedText.from_page(page), page.height or 0)
    return page.text.splitlines()


def _save_steps(frames: list[Steps], directory: Path, stem: str) -> None:
    from mser_ocr.evaluation.draw import draw_steps

    directory.mkdir(parents=True, exist_ok=True)
    for steps in frames:
        for step, image in draw_steps(steps).items():
            image.save(directory / f"{stem}-frame{steps.frame.number}-{step}.png", compress_level=1)
