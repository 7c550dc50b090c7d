"""Everything that a query can name: stored tables, in-memory tables and the views over them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa

from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.output import Output
from mser_ocr.tables.schemas import SCHEMAS
from mser_ocr.tables.sources import LATER, OLDEST, Files, list_extract_files
from mser_ocr.tables.views import Dialect, build_extract_views

# A table's rows from every run, as opposed to its latest compaction and the runs after it.
ALL_RUNS = "all_"


@dataclass(frozen=True)
class Catalog:
    # Queried as `stored_<name>`.
    files: Files
    # In dependency order.
    views: dict[str, str]
    # Small tables, or functions that build them when a query needs them.
    tables: dict[str, pa.Table | Callable[[], pa.Table]] = field(default_factory=dict)

    def __or__(self, other: Catalog) -> Catalog:
        return Catalog(
            self.files | other.files, self.views | other.views, self.tables | other.tables
        )

    def list_files(self, name: str) -> list[FileInfo]:
        files = self.files[name]
        return files() if callable(files) else files

    def load_table(self, name: str) -> pa.Table:
        table = self.tables[name]
        return table() if callable(table) else table

    def restrict_to(self, query: str) -> Catalog:
        """The relations whose names occur in `query`, and those that they depend on."""
        names = _find_identifiers(query)
        for name, view_query in reversed(self.views.items()):
            if name in names:
                names |= _find_identifiers(view_query)
        return Catalog(
            {name: files for name, files in self.files.items() if f"stored_{name}" in names},
            {name: view_query for name, view_query in self.views.items() if name in names},
            {name: table for name, table in self.tables.items() if name in names},
        )


def _find_identifiers(query: str) -> set[str]:
    return set(re.findall(r"\w+", query.lower()))


def get_schema(name: str) -> pa.Schema:
    return SCHEMAS[name.removeprefix(OLDEST).removeprefix(LATER).removeprefix(ALL_RUNS)]


def build_extract_catalog(output: Output, dialect: Dialect, through: int | None = None) -> Catalog:
    """Images and listings as of extract run `through`, by default the latest."""
    return Catalog(list_extract_files(output, through), build_extract_views(dialect))
