"""Reads one rule file of any supported format into validated rules."""

import csv
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from mser_ocr.compliance.expressions import Lists
from mser_ocr.compliance.loaders.sheets import read_csv_rows, read_workbook_rows
from mser_ocr.compliance.loaders.values import split_terms
from mser_ocr.compliance.rule import Rule, Words
from mser_ocr.errors import InputError, read_utf8

_RULE_HEADER = re.compile(r"\s*\[\[\s*rule\s*\]\]")


class LocatedRule(NamedTuple):
    location: str
    rule: Rule


class _TomlPack(BaseModel):
    model_config = ConfigDict(extra="forbid")

    lists: dict[str, Words] = {}
    defaults: dict[str, Any] = {}
    rule: list[dict[str, Any]] = []


def read_rule_file(path: Path) -> list[LocatedRule]:
    try:
        match path.suffix.lower():
            case ".toml":
                rules = list(_iter_toml_rules(path))
            case ".csv" | ".tsv":
                rules = [_validate_rule(*row) for row in read_csv_rows(path)]
            case ".xlsx":
                rules = [_validate_rule(*row) for row in read_workbook_rows(path)]
            case ".xls" | ".ods" | ".et":
                raise InputError(f"{path}: save this spreadsheet as xlsx or CSV")
            case _:
                rules = _read_word_list(path)
    except (tomllib.TOMLDecodeError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error
    if not rules:
        raise InputError(f"{path}: holds no rules")
    return rules


def _iter_toml_rules(path: Path) -> Iterator[LocatedRule]:
    text = read_utf8(path)
    try:
        pack = _TomlPack.model_validate(tomllib.loads(text))
    except ValidationError as error:
        raise _to_input_error(str(path), error) from error
    row_numbers = (n for n, row in enumerate(text.splitlines(), 1) if _RULE_HEADER.match(row))
    for fields in pack.rule:
        merged = pack.defaults | fields
        for name, value in fields.items():
            if isinstance(value, list) and isinstance(pack.defaults.get(name), list):
                merged[name] = value + pack.defaults[name]
        yield _validate_rule(f"{path}, row {next(row_numbers, 1)}", merged, pack.lists)


def _read_word_list(path: Path) -> list[LocatedRule]:
    """The whole list is one rule, named after the file."""
    terms: list[str] = []
    for number, row in enumerate(read_utf8(path).splitlines(), 1):
        location = f"{path}, row {number}"
        try:
            words = split_terms(row.partition("#")[0])
        except ValueError as error:
            raise InputError(f"{location}: {error}") from error
        if words:
            terms += _validate_rule(location, {"id": path.stem, "terms": words}).rule.terms
    return [_validate_rule(str(path), {"id": path.stem, "terms": sorted(terms)})] if terms else []


def _validate_rule(
    location: str, fields: dict[str, Any], lists: Lists | None = None
) -> LocatedRule:
    try:
        return LocatedRule(location, Rule.model_validate(fields, context=lists))
    except ValidationError as error:
        raise _to_input_error(location, error) from error


def _to_input_error(location: str, error: ValidationError) -> InputError:
    first = error.errors()[0]
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden":
        message = "no such field"
    elif isinstance(first["input"], str) and first["type"] != "value_error":
        message += f", not {first['input']!r}"
    field = ".".join(map(str, first["loc"]))
    return InputError(": ".join(filter(None, (location, field, message))))
