"""Maps an export's columns to the fields of a listing row."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mser_ocr.catalogue.headers import IMAGE_KINDS, classify_header, normalise_header
from mser_ocr.errors import InputError
from mser_ocr.storage.urls import redact_urls

FIELDS = ("uri", "listing_id", "seller_id", "category", "title", "etag", "size")
_INVENTORY_FIELDS = ("bucket", "key", "is_latest", "is_delete_marker")
_IGNORE = "ignore"
_MAX_LISTED_HEADERS = 100
_IMAGE_WORD = re.compile(r"(?i)[图圖]|image|img|pic|photo")

# Pairs of a field and a header, from --column.
type Overrides = tuple[tuple[str, str], ...]


class MappingError(ValueError):
    """The headers lack a column that is required."""


def parse_overrides(entries: Iterable[str]) -> Overrides:
    overrides: list[tuple[str, str]] = []
    for entry in entries:
        name, _, header = (part.strip() for part in entry.partition("="))
        kind = _IGNORE if name == _IGNORE else classify_header(name)[0]
        field = "uri" if kind in IMAGE_KINDS else kind
        if field not in (*FIELDS, _IGNORE) or not header:
            raise InputError(
                f"--column {entry!r} must be FIELD=HEADER, where FIELD is one of "
                f"{', '.join(FIELDS)} or {_IGNORE}"
            )
        if field not in ("uri", "category", _IGNORE) and field in dict(overrides):
            raise InputError(f"--column maps {field} twice")
        overrides.append((field, header))
    return tuple(overrides)


@dataclass(frozen=True)
class ColumnMapping:
    headers: tuple[str, ...]
    # Column indices by field. Only `uri` and `category` can have several.
    indices: dict[str, list[int]]
    ignored_headers: tuple[str, ...] = ()

    @property
    def used_indices(self) -> list[int]:
        return sorted({index for indices in self.indices.values() for index in indices})

    def is_description(self, index: int) -> bool:
        """A description is written by the seller, so it may name only HTTP images."""
        return classify_header(self.headers[index])[0] == "description"

    def find_unused_image_headers(self) -> list[str]:
        return [
            header
            for header in self._list_unused()
            if header not in self.ignored_headers
            and (classify_header(header)[0] == "description" or _IMAGE_WORD.search(header))
        ]

    def format_description(self) -> str:
        fields = [
            f"{field} = {' + '.join(self.headers[index] for index in self.indices[field])}"
            for field in (*FIELDS, *_INVENTORY_FIELDS)
            if field in self.indices
        ]
        unused = [f"unused: {_format_headers(names)}"] if (names := self._list_unused()) else []
        return "; ".join(fields + unused)

    def _list_unused(self) -> list[str]:
        mapped = {
            i
            for field, indices in self.indices.items()
            if field != "partition_date"
            for i in indices
        }
        return [header for i, header in enumerate(self.headers) if header and i not in mapped]


def map_columns(headers: Sequence[str], overrides: Overrides) -> ColumnMapping:
    """An override adds to the recognised image columns, and replaces any other field's column."""
    headers = tuple(header.strip() for header in headers)
    explicit: dict[str, list[int]] = defaultdict(list)
    for field, header in overrides:
        matches = _find_header(headers, header)
        if not matches and field != _IGNORE:
            raise MappingError(
                f"--column {field}={header} names no column. Headers: {_format_headers(headers)}"
            )
        explicit[field] += matches
    taken = {index for indices in explicit.values() for index in indices}
    by_kind: dict[str, list[int]] = defaultdict(list)
    for index, header in enumerate(headers):
        if index not in taken:
            by_kind[classify_header(header)[0]].append(index)

    def select_best(field: str, kind: str) -> list[int]:
        ranked = sorted(by_kind[kind], key=lambda index: classify_header(headers[index])[1])
        names = [normalise_header(headers[index]) for index in ranked]
        if not explicit[field] and names and names.count(names[0]) > 1:
            raise ValueError(f"two columns are named {headers[ranked[0]]!r}")
        return explicit[field] or ranked[:1]

    # A manifest with a `uri` column names its images there; its `image_url` is often their origin.
    is_inventory = bool(by_kind["bucket"] and by_kind["key"] and not by_kind["uri"])
    is_file_manifest = bool(by_kind["uri"]) or is_inventory
    kinds = ["uri", "additional_image"] + ([] if is_file_manifest else ["image", "description"])
    images = [*explicit["uri"], *(index for kind in kinds for index in by_kind[kind])]
    if not is_inventory and all(index in by_kind["description"] for index in images):
        images += by_kind["location"]
    indices = {"uri": sorted(set(images))}
    for field in ("listing_id", "seller_id", "category", "title", "etag", "partition_date"):
        indices[field] = select_best(field, field)
    if not is_file_manifest and not indices["listing_id"]:
        indices["listing_id"] = by_kind["row_id"][:1]
    indices["category"] = indices["category"] or by_kind["category_level"]
    # In a product catalogue, `size` is the size of the product.
    if is_file_manifest or indices["etag"] or explicit["size"]:
        indices["size"] = select_best("size", "size")
    if is_inventory and not images:
        indices |= {field: select_best(field, field) for field in _INVENTORY_FIELDS}
    elif not images:
        raise MappingError(
            f"no column is recognised as holding images. Headers: {_format_headers(headers)}. "
            "Name one with --column uri=HEADER, or by its position from 1 if there is no header. "
            "For S3 Inventory, give its manifest.json"
        )
    indices = {field: columns for field, columns in indices.items() if columns}
    return ColumnMapping(headers, indices, tuple(headers[index] for index in explicit[_IGNORE]))


def score_header_row(cells: Sequence[str], overrides: Overrides) -> tuple[int, int]:
    """Among the first rows of a sheet, the header has the highest score."""
    requested = {normalise_header(header) for _, header in overrides}
    filled = [cell for cell in cells if cell.strip()]
    known = (c for c in filled if classify_header(c)[0] or normalise_header(c) in requested)
    return len(set(known)), len(filled)


def is_positional(overrides: Overrides) -> bool:
    return any(field == "uri" for field, _ in overrides) and all(
        header.isdecimal() for _, header in overrides
    )


def _find_header(headers: Sequence[str], header: str) -> list[int]:
    name = normalise_header(header)
    positions = [int(header) - 1] if header.isdecimal() and 0 < int(header) <= len(headers) else []
    return (
        [index for index, other in enumerate(headers) if other == header]
        or [index for index, other in enumerate(headers) if normalise_header(other) == name]
        or positions
    )


def _format_headers(headers: Iterable[str]) -> str:
    names = [" ".join(redact_urls(header).split())[:60] for header in headers if header]
    return ", ".join(names[:_MAX_LISTED_HEADERS]) or "none"
