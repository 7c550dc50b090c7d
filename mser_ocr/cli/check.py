"""`mser-ocr check`: apply the rules to text or images, without Spark."""

import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from mser_ocr.cli.options import Config, Threads, start_engine
from mser_ocr.errors import InputError, TooManyFailures, make_encoding_error

if TYPE_CHECKING:
    from mser_ocr.compliance.checker import Checker

RuleFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--rules",
        metavar="PATH",
        help="Your own rules: TOML, a word list, CSV or xlsx. Can be repeated.",
    ),
]
DefaultRules = Annotated[
    bool, typer.Option("--default-rules/--no-default-rules", help="Use the default pack too.")
]

_STANDARD_INPUT = Path("-")
_TEXT_SUFFIXES = (".jsonl", ".ndjson", ".json", ".txt")
_ROW_SHAPE = 'expected one JSON object a line, such as {"lines": ["全网最低价"]}'


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...",
            help='Images, directories of images, or JSON Lines of {"lines": ["…"]}. '
            "Default: JSON Lines on standard input.",
        ),
    ] = None,
    rules: RuleFiles = None,
    default_rules: DefaultRules = True,
    product_category: Annotated[
        str | None, typer.Option(help="For images, and for rows that name none.")
    ] = None,
    threads: Threads = None,
    config: Config = None,
) -> None:
    """Apply the rules to images or text. Prints a JSON line for each, with `hits` and `exempt`."""
    from mser_ocr.compliance.checker import Checker
    from mser_ocr.compliance.loaders.packs import load_rules
    from mser_ocr.compliance.matching.transcript import lay_out_lines
    from mser_ocr.settings import load_settings

    paths = paths or [_STANDARD_INPUT]
    text_paths = list(filter(_is_text_input, paths))
    checker = Checker(load_rules(rules or (), default_rules, load_settings(config).rules))
    for path in text_paths:
        for row in _iter_rows(path):
            category = row.get("product_category") or product_category
            _print_row(row | checker.check_lines(lay_out_lines(row["lines"]), [], category))
    if image_paths := [path for path in paths if path not in text_paths]:
        _check_images(image_paths, checker, product_category, config, threads)


def _check_images(
    paths: list[Path],
    checker: Checker,
    product_category: str | None,
    config: Path | None,
    threads: int | None,
) -> None:
    from mser_ocr.cli.options import find_images
    from mser_ocr.storage.local import to_uri

    images = find_images(paths)
    if not images:
        raise InputError(f"found no images in {paths[0]}")
    failure_count = 0
    for image, page in zip(images, start_engine(config, threads).read_many(images), strict=True):
        failure_count += page.status == "failed"
        row = {
            "image": to_uri(str(image)),
            "status": page.status,
            "error": page.error and asdict(page.error),
            "text": page.text,
        }
        _print_row(row | checker.check_lines(page.lines, page.codes, product_category))
    # An unreadable upload has no hits, and must not pass for a clean one.
    if failure_count:
        raise TooManyFailures(f"{failure_count} of {len(images)} images could not be read")


def _print_row(row: dict[str, Any]) -> None:
    # A lone surrogate in the input is printed as the JSON escape that it was read from.
    typer.echo(json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace"))


def _is_text_input(path: Path) -> bool:
    if path.is_dir():
        return False
    if not path.is_file() or path.suffix.lower() in _TEXT_SUFFIXES:  # a pipe is text
        return True
    with _open_input(path) as stream:
        return stream.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")


def _open_input(path: Path) -> AbstractContextManager[BinaryIO]:
    if path == _STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer)
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _iter_rows(path: Path) -> Iterator[dict[str, Any]]:
    name = "standard input" if path == _STANDARD_INPUT else path
    with _open_input(path) as stream:
        for number, line in enumerate(stream, 1):
            if line.strip():
                yield _parse_row(line, f"{name}, row {number}")


def _parse_row(line: bytes, location: str) -> dict[str, Any]:
    try:
        row = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise make_encoding_error(location) from error
    except json.JSONDecodeError as error:
        raise InputError(f"{location}: {_ROW_SHAPE}") from error
    lines = row.get("lines") if isinstance(row, dict) else None
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise InputError(f"{location}: {_ROW_SHAPE}")
    if not isinstance(row.get("product_category"), str | None):
        raise InputError(f"{location}: product_category must be text")
    return dict(row)
