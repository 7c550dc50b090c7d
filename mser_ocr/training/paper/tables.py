"""Formats the paper's tables in Markdown, with its published figures beside ours."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from mser_ocr.models import files
from mser_ocr.models.checkpoint import load_tensors
from mser_ocr.models.device import Device
from mser_ocr.ocr.protocols import LineRecogniser
from mser_ocr.paper.classifiers import NetworkEnsemble, TemplateFallback
from mser_ocr.paper.filters import FILTERS
from mser_ocr.paper.recogniser import PaperRecogniser
from mser_ocr.training.paper.experiment import (
    Experiment,
    KnownLines,
    iter_character_results,
    measure_engine,
    time_call,
)
from mser_ocr.training.paper.recogniser_trainers import BEFORE_FINE_TUNING

Row = Sequence[str | float | None]
# What the paper reports, on its own data.
_PAPER_SECONDS = {"proposals": 9.34, "hog-svm": 1.53, "lenet": 1.12, "fast-rcnn": 0.86}
_PAPER_FILTER_ACCURACY = {"hog-svm": 0.926, "lenet": 0.974}
_PAPER_DETECTION = {"hog-svm": 0.478, "fast-rcnn": 0.524}
_PAPER_END_TO_END = (0.3093, 0.2435, 0.7064, 0.2676)
_PAPER_RECOGNITION = {
    "cnn": 0.9307,
    "cnn-hog, threshold 1.0": 0.6808,
    "ensemble": 0.8865,
    "double": 0.8685,
    BEFORE_FINE_TUNING: 0.0665,
}
_THRESHOLDS = (0.4, 0.8, 1.0)
_END_TO_END = (
    "end_to_end_precision",
    "end_to_end_recall",
    "recognition_rate",
    "end_to_end_mean_f1",
)


def _format_table(title: str, columns: str, rows: Sequence[Row]) -> str:
    heading = columns.split("|")
    cells = [[f"{c:.3f}" if isinstance(c, float) else str(c or "") for c in row] for row in rows]
    lines = ["| " + " | ".join(row) + " |" for row in [heading, ["---"] * len(heading), *cells]]
    return "\n".join([f"### {title}", "", *lines, ""])


def format_tables(experiment: Experiment, model: Path | None) -> Iterator[str]:
    """If `model` is None, yield only the default pipeline's rows."""
    engines = {
        "default": experiment.create_engine(),
        "default, MSER off": experiment.create_engine(mser=False),
    }
    if model:
        engines["paper"] = experiment.create_engine(preset="paper", model=model)
    rendered, real = {}, {}
    for name, engine in engines.items():
        rendered[name], real[name] = (
            measure_engine(engine, f) for f in (experiment.rendered, experiment.real)
        )
    yield from _format_detection_tables(experiment, model, rendered["default"])
    readers = _load_recognisers(model, experiment.device) if model else {}
    yield _format_recognition_table(
        experiment, readers | {"default": engines["default"].recogniser}, model
    )
    rows: list[Row] = [("the paper, on its data", *_PAPER_END_TO_END, None, None, None)]
    for name in ("paper", "default") if model else ("default",):
        on_real = map(real[name].get, ("term_recall", "char_f1", "seconds"))
        rows.append((name, *map(rendered[name].get, _END_TO_END), *on_real))
    yield _format_table(
        "Table 4: end to end",
        "Preset|Precision|Recall|Recognition rate|Score|Real: term recall|Character F1|Seconds",
        rows,
    )
    yield _format_table(
        "What MSER adds to the default",
        "MSER|Detection F1|End-to-end score|Real: term recall|ms for character boxes",
        [
            (
                state,
                *map(rendered[name].get, ("detection_mean_f1", "end_to_end_mean_f1")),
                real[name].get("term_recall"),
                f"{1000 * real[name]['mser']:.1f}" if real[name] else None,
            )
            for state, name in (("on", "default"), ("off", "default, MSER off"))
        ],
    )


def _format_detection_tables(
    experiment: Experiment, model: Path | None, default: dict[str, float]
) -> Iterator[str]:
    seconds, accuracy, f1 = {}, {}, {}
    if model:
        seconds["proposals"] = experiment.proposals[1] / len(experiment.pages)
        for name, filter_class in FILTERS.items():
            character_filter = filter_class(
                model / files.get_paper_file_name(name), experiment.device
            )
            scores, seconds[name] = experiment.measure_detection(character_filter)
            accuracy[name], f1[name] = (
                experiment.measure_filter_accuracy(character_filter),
                scores["detection_mean_f1"],
            )
    seconds["default"] = default["detect"] + default["mser"]
    f1["default"] = default["detection_mean_f1"]
    for title, ours, published in (
        ("Table 1: seconds a page to detect", seconds, _PAPER_SECONDS),
        ("Table 2: telling characters from background", accuracy, _PAPER_FILTER_ACCURACY),
        ("Table 3: detection F1", f1, _PAPER_DETECTION),
    ):
        if ours:
            yield _format_table(
                title, "Method|Ours|The paper", [(n, v, published.get(n)) for n, v in ours.items()]
            )


def _load_recognisers(model: Path, device: Device) -> dict[str, LineRecogniser]:
    names = ("cnn", "ensemble", "double", BEFORE_FINE_TUNING, "transfer")
    networks = {
        name: NetworkEnsemble(model / files.get_paper_file_name(name), device) for name in names
    }
    matching = partial(
        TemplateFallback, networks["cnn"], model / files.get_paper_file_name("cnn-hog")
    )
    with_templates = {f"cnn-hog, threshold {level}": matching(level) for level in _THRESHOLDS}
    return {name: PaperRecogniser(c) for name, c in (networks | with_templates).items()}


def _format_recognition_table(
    experiment: Experiment, readers: dict[str, LineRecogniser], model: Path | None
) -> str:
    alphabet = load_tensors((model or files.SHIPPED) / files.get_paper_file_name("cnn"))[
        "0.code_points"
    ]
    common = set(map(chr, alphabet[: len(alphabet) // 2].tolist()))

    def check_characters(
        reader: LineRecogniser, images: list[KnownLines]
    ) -> tuple[list[tuple[str, bool]], float]:
        return time_call(lambda: list(iter_character_results(reader, images)))

    rows: list[Row] = []
    for name, reader in readers.items():
        rendered, seconds = check_characters(reader, experiment.rendered_lines)
        rare = [(char, is_correct) for char, is_correct in rendered if char not in common]
        sets = rendered, rare, check_characters(reader, experiment.real_lines)[0]
        shares = [
            fmean(is_correct for _, is_correct in results) if results else None for results in sets
        ]
        rows.append((name, *shares, seconds / len(experiment.pages), _PAPER_RECOGNITION.get(name)))
    return _format_table(
        "Recognisers: the share of characters read, given the labelled boxes",
        "Method|Rendered|Rare ones|Real lines|Seconds a page|The paper",
        rows,
    )
