"""Splits the cells of an image column into references: paths, object addresses and URLs."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mser_ocr.catalogue.html import HTML_TAG, find_html_images
from mser_ocr.catalogue.values import to_string_array, to_text
from mser_ocr.storage.images import IMAGE_EXTENSION_PATTERN, IMAGE_PATH

# Hive separates the elements of an array with \x02.
_LINE_BREAKS, _PUNCTUATION = r"\r\n\t\x02", ",;|，；｜、"
_SEPARATORS = rf"[{_LINE_BREAKS}{_PUNCTUATION} ]+"
_URL_CHARACTER = rf"[^{_LINE_BREAKS}{_PUNCTUATION} <>\"']"
# Arrow splits cells of these two forms. Any other is split in Python.
_URL = rf"(?:https?:|s3:|oss:)?//{_URL_CHARACTER}+"
_URL_LIST = rf"^{_URL}(?:{_SEPARATORS}{_URL})*(?:{_SEPARATORS})?$"
_SINGLE_PATH = rf"^[^{_LINE_BREAKS}{_PUNCTUATION}<&:\[{{]+$"

_URL_START = re.compile(r"(?i)(?:[a-z][a-z0-9]*:)?//")
_HTTP_START = re.compile(r"(?i)(?:https?:)?//[^/]")
_BOUNDARY = re.compile(rf"(?i)([{_PUNCTUATION}][{_PUNCTUATION} ]*| (?=(?:https?:|s3:|oss:)?//))")
_URL_IN_TEXT = re.compile(r"(?i)(?:https?:)?//[!#-&*-+\--:=?-Z_a-z~]+")
_IMAGE_URL = re.compile(rf"(?i){IMAGE_EXTENSION_PATTERN}(?![a-z0-9/])")
_URL_KEY = re.compile(r"(?i)(?:url|uri|src|path|link|image|img|pic|picture|photo)s?(?:_?list)?$")


@dataclass
class CellSplitter:
    # Whether a whole cell is the name of a file, given whether its parts look like image names.
    is_file: Callable[[str, bool], bool]
    # Called with each inline image, and each reference in seller-written text that is no HTTP URL.
    report_rejected: Callable[[str], None]

    def split_column(self, cells: pa.Array, is_description: bool) -> tuple[np.ndarray, pa.Array]:
        """Return the references, and the index in `cells` of each."""
        if isinstance(cells, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            indices, references = self.split_column(pc.list_flatten(cells), is_description)
            return pc.list_parent_indices(cells).to_numpy()[indices], references
        cells = to_text(cells)
        remaining = cells.is_valid().to_numpy(zero_copy_only=False)
        parts = []
        if not is_description:
            is_list = _match_cells(cells, _URL_LIST)
            lists = pc.split_pattern_regex(cells.filter(is_list), _SEPARATORS)
            parents = pc.list_parent_indices(lists).to_numpy()
            parts.append((np.flatnonzero(is_list)[parents], lists.flatten()))
            is_path = _match_cells(cells, _SINGLE_PATH) & ~is_list
            parts.append((np.flatnonzero(is_path), cells.filter(is_path)))
            remaining = remaining & ~is_list & ~is_path
        split_cell = self._split_description if is_description else self._split_cell
        split_cells = [list(split_cell(text)) for text in cells.filter(remaining).to_pylist()]
        parts.append(
            (
                np.flatnonzero(remaining).repeat([len(cell) for cell in split_cells]),
                to_string_array([reference for cell in split_cells for reference in cell]),
            )
        )
        references = pa.concat_arrays([references for _, references in parts])
        is_filled = pc.binary_length(references).to_numpy() > 0
        return np.concatenate([indices for indices, _ in parts])[is_filled], references.filter(
            is_filled
        )

    def _split_cell(self, text: str) -> Iterator[str]:
        if (value := _parse_collection(text)) is not None:
            for element in _iter_strings(value):
                is_single = not HTML_TAG.search(element) and element.count("//") < 2
                yield from [element.strip()] if is_single else self._split_cell(element)
        elif HTML_TAG.search(text):
            yield from self._split_description(text)
        elif text.startswith("data:"):
            self.report_rejected(text)
        else:
            # Spark and PostgreSQL print an array without JSON's quotes, and Excel truncates one.
            is_array = text[0] + text[-1] in ("[]", "{}") or text.startswith(('["', "['"))
            parts = _split_text(re.sub(r"""^[\[{]|[\]}]$|["']""", "", text) if is_array else text)
            has_image_names = all(_URL_START.match(p) or IMAGE_PATH.search(p) for p in parts)
            is_whole = parts != [text] and self.is_file(text, has_image_names)
            yield from [text] if is_whole else parts

    def _split_description(self, text: str) -> Iterator[str]:
        if (value := _parse_collection(text)) is not None:
            for element in _iter_strings(value):
                yield from self._split_description(element)
            return
        if HTML_TAG.search(text):
            leading_text = text[: max(0, text.find("<"))]
            references = _find_image_urls(leading_text) + [
                x.strip() for x in find_html_images(text)
            ]
        elif re.fullmatch(_URL_LIST, text) or (IMAGE_PATH.search(text) and "//" not in text):
            references = _split_text(text)
        else:
            references = _find_image_urls(text)
        for reference in references:
            if _HTTP_START.match(reference):
                yield reference
            elif reference:
                self.report_rejected(reference)


def _find_image_urls(text: str) -> list[str]:
    return list(filter(_IMAGE_URL.search, _URL_IN_TEXT.findall(text)))


def _match_cells(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _parse_collection(text: str) -> object:
    """Parse JSON, or a Python literal as pandas writes it. Return None for any other text."""
    if text[:1] + text[-1:] in ("[]", "{}"):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
        # NumPy omits the commas, and Python would then concatenate the strings.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(re.sub(r"'\s+'", "','", text))
    return None


def _iter_strings(value: object) -> Iterator[str]:
    """In an object, a string counts if its key or its content shows that it holds an image."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            if not isinstance(item, str):
                yield from _iter_strings(item)
            elif _URL_KEY.search(str(key)) or _is_image_or_html(item):
                yield item
    elif isinstance(value, list | tuple | set):
        for item in value:
            yield from _iter_strings(item)


def _is_image_or_html(text: str) -> bool:
    return bool(HTML_TAG.search(text) or (_URL_START.match(text) and _IMAGE_URL.search(text)))


def _split_text(text: str) -> list[str]:
    references = []
    for line in re.split(f"[{_LINE_BREAKS}]", text):
        first, *tokens = _BOUNDARY.split(line.strip(_PUNCTUATION + " "))
        current = [first]
        for separator, token in zip(tokens[::2], tokens[1::2], strict=True):
            if _is_boundary(current, separator, token):
                references.append("".join(current))
                current = [token]
            else:
                current += [separator, token]
        references.append("".join(current))
    return [stripped for reference in references if (stripped := reference.strip())]


def _is_boundary(left: list[str], separator: str, right: str) -> bool:
    """Whether `separator` ends the reference that `left` holds the tokens of."""
    if _URL_START.match(right):
        return True
    has_extension = bool(IMAGE_PATH.search(left[-1].rstrip()))
    if _URL_START.match(left[0]):  # CDNs use all the separators in their processing options
        return has_extension and "?" not in left[0] and bool(IMAGE_PATH.search(right.rstrip()))
    return has_extension or separator[0] not in ",，、"
