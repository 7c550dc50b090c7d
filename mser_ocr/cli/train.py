import secrets
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mser_ocr import methods
from mser_ocr.cli.options import DeviceName, Threads
from mser_ocr.errors import InputError


def _make_directory_option(name: str, description: str) -> Any:
    return Option(name, exists=True, file_okay=False, help=description)


def train(
    output: Annotated[Path, Argument(metavar="MODEL_DIR", file_okay=False, help="For --model.")],
    labelled: Annotated[
        Path | None, _make_directory_option("--labelled", "Images with .txt labels.")
    ] = None,
    text: Annotated[
        Path | None, _make_directory_option("--text", ".txt files of lines to render.")
    ] = None,
    fonts: Annotated[
        Path | None, _make_directory_option("--fonts", "Default: one packaged font.")
    ] = None,
    start: Annotated[
        Path | None, _make_directory_option("--start", "Default: the shipped weights.")
    ] = None,
    scratch: Annotated[bool, Option("--scratch", help="Start from random weights.")] = False,
    detector_minutes: Annotated[float | None, Option(min=0, help="Default: 1.")] = None,
    reader_minutes: Annotated[float | None, Option(min=0, help="Default: 2.")] = None,
    detector_steps: Annotated[
        int | None, Option(min=0, help="A fixed length, in place of --detector-minutes.")
    ] = None,
    reader_steps: Annotated[
        int | None, Option(min=0, help="A fixed length, in place of --reader-minutes.")
    ] = None,
    large_reader: Annotated[
        bool | None, Option(help="Train a large reader too. Default: unless --start lacks one.")
    ] = None,
    batch_size: Annotated[
        int | None, Option(min=1, help="Pages or strips of lines per step. Default: by device.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=0, help="Rendering processes. Default: cores - 2 on a GPU, else 0.")
    ] = None,
    box_minutes: Annotated[
        float | None, Option(min=0, help="For the regression of character boxes. Default: 0.")
    ] = None,
    character_minutes: Annotated[
        float | None, Option(min=0, help="For the filter of MSER proposals. Default: 0.")
    ] = None,
    rate: Annotated[
        float | None, Option(min=0, help="Default: 5e-4, or 3e-3 from scratch.")
    ] = None,
    hold_out: Annotated[
        bool, Option(help="Check on every tenth labelled image, and keep only what is no worse.")
    ] = True,
    preset: Annotated[
        methods.Preset, Option(help="paper: train all of its methods and print its tables.")
    ] = "default",
    minutes: Annotated[
        float | None,
        Option(min=0, help="paper: processor time for its networks. Default: 18. 0: tables only."),
    ] = None,
    test_fonts: Annotated[
        Path | None,
        _make_directory_option("--test-fonts", "paper: other fonts, for the test pages."),
    ] = None,
    test_labelled: Annotated[
        Path | None,
        _make_directory_option("--test-labelled", "paper: other labelled images, to test on."),
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="Default: a new one.")] = None,
    threads: Threads = None,
    device: DeviceName = None,
) -> None:
    """Train or fine-tune the networks. Saves a checkpoint every two minutes."""
    if not find_spec("fontTools"):
        raise InputError("training needs the `train` extra: pip install '.[train]' in a clone")
    if scratch and start:
        raise InputError("give --scratch or --start, not both")
    inapplicable = {
        "paper": {
            "start": start,
            "detector-minutes": detector_minutes,
            "reader-minutes": reader_minutes,
            "detector-steps": detector_steps,
            "reader-steps": reader_steps,
            "large-reader": large_reader,
            "batch-size": batch_size,
            "workers": workers,
            "box-minutes": box_minutes,
            "character-minutes": character_minutes,
            "rate": rate,
        },
        "default": {"minutes": minutes, "test-fonts": test_fonts, "test-labelled": test_labelled},
    }
    for flag, value in inapplicable[preset].items():
        if value is not None:
            raise InputError(f"--{flag} does not apply to --preset {preset}")
    from mser_ocr.models.device import Device, keep_freed_memory, use_threads
    from mser_ocr.models.files import SHIPPED, require_paper_extra
    from mser_ocr.ocr.typeface import FONT
    from mser_ocr.settings import load_settings
    from mser_ocr.training.box_trainer import train_boxes
    from mser_ocr.training.character_trainer import train_characters
    from mser_ocr.training.loop import Budget
    from mser_ocr.training.synthesis.boxed_pages import load_page_assets
    from mser_ocr.training.train import FINE_TUNING_RATE, SCRATCH_RATE, Recipe, train_model
    from mser_ocr.training.workers import count_default_workers

    if threads:
        use_threads(threads)
    keep_freed_memory()
    selected_device = Device.from_name(load_settings(None, ocr={"device": device}).ocr.device)
    fonts, seed = fonts or FONT.parent, secrets.randbits(32) if seed is None else seed
    if preset == "paper":
        require_paper_extra()
        from mser_ocr.training.paper.train import PaperRecipe, reproduce_paper

        minutes = 18 if minutes is None else minutes
        plan = PaperRecipe(output, fonts, labelled, text, test_fonts, test_labelled, minutes, seed)
        for table in reproduce_paper(plan, selected_device):
            print(table, flush=True)
        return
    recipe = Recipe(
        output=output,
        start=None if scratch else start or SHIPPED,
        fonts=fonts,
        labelled=labelled,
        text=text,
        detector_budget=Budget(1 if detector_minutes is None else detector_minutes, detector_steps),
        reader_budget=Budget(2 if reader_minutes is None else reader_minutes, reader_steps),
        learning_rate=rate or (SCRATCH_RATE if scratch else FINE_TUNING_RATE),
        seed=seed,
        hold_out=hold_out,
        large_reader=large_reader,
        batch_size=batch_size,
        worker_count=count_default_workers(selected_device) if workers is None else workers,
    )
    train_model(recipe, selected_device)
    if box_minutes or character_minutes:
        assets = load_page_assets(fonts, text, labelled, output)
        if box_minutes:
            train_boxes(output, assets, box_minutes, seed)
        if character_minutes:
            train_characters(
                output, assets, Budget(character_minutes, clock=time.process_time), seed
            )
    print(output)
