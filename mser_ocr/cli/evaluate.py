"""`mser-ocr evaluate`: score the engine on labelled images."""

import json
from pathlib import Path
from typing import Annotated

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
    start_engine,
)


def evaluate(
    directory: Annotated[
        Path, Argument(metavar="LABELLED_DIR", help="Images, each with a .box or .txt file.")
    ],
    draw: Annotated[
        Path | None, Option(file_okay=False, help="A directory for pictures of the worst images.")
    ] = None,
    worst: Annotated[int, Option(min=1, help="How many to draw.")] = 10,
    threads: Threads = None,
    preset: Preset = None,
    detector: Detector = None,
    recogniser: Recogniser = None,
    model: Model = None,
    second_reader: SecondReaderName = None,
    device: DeviceName = None,
    config: Config = None,
) -> None:
    """Score the engine on labelled images."""
    from mser_ocr.evaluation.results import LabelledDirectory, compute_metrics
    from mser_ocr.evaluation.worst import draw_worst

    labelled = LabelledDirectory(directory)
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
    results = labelled.compare_pages(engine.read_many(labelled.truth))
    print(
        json.dumps(
            compute_metrics(results) | {"boxes": labelled.unit, "dropped": +labelled.dropped}
        )
    )
    if draw:
        draw_worst(results, labelled.unit, worst, draw, engine.settings)
