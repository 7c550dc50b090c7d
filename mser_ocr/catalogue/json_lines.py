"""Reads JSON Lines. Arrow's reader is not used: it refuses a column of both strings and arrays."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TextIO

from mser_ocr.catalogue.columns import map_columns
from mser_ocr.catalogue.grid import NumberedRow, iter_row_batches
from mser_ocr.catalogue.listing_rows import CellBatch
from mser_ocr.catalogue.splits import ManifestSplit
from mser_ocr.catalogue.values import format_value, to_string_array


def read_json_lines(text: TextIO, split: ManifestSplit) -> Iterator[CellBatch]:
    # Writers omit null values, so the headers are all the keys seen so far.
    headers: dict[str, None] = {}
    for batch in split.select_stripe(iter_row_batches(_iter_lines(text))):
        records = list(_parse_records(batch))
        headers |= dict.fromkeys(chain.from_iterable(records))
        mapping, keys = map_columns(list(headers), split.overrides), list(headers)
        columns = {
            index: to_string_array([format_value(record.get(keys[index])) for record in records])
            for index in mapping.used_indices
        }
        yield CellBatch(mapping, columns, [number for number, _ in batch])


def _iter_lines(text: TextIO) -> Iterator[NumberedRow]:
    lines = ((number, [line]) for number, line in enumerate(text, 1) if line.strip())
    for number, [line] in lines:
        if line.lstrip().startswith("["):  # the file is one array of objects
            records = json.loads(line + text.read())
            yield from ((number, [json.dumps(item)]) for number, item in enumerate(records, 1))
        else:
            yield number, [line]
            yield from lines


def _parse_records(rows: Iterable[NumberedRow]) -> Iterator[dict[str, object]]:
    for number, [line] in rows:
        try:
            record = json.loads(line)
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise ValueError(f"row {number} is not a JSON object on one line, or is cut off")
        yield record
