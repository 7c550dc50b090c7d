"""Reports and checks the notes of all tasks, on the driver."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from mser_ocr.catalogue.rows import Note
from mser_ocr.errors import InputError
from mser_ocr.storage.base import FetchError
from mser_ocr.storage.stores import Stores
from mser_ocr.storage.urls import redact_urls

log = logging.getLogger(__name__)
_MAX_LISTED = 5


class NoteTotal(NamedTuple):
    key: str
    example: str
    total: int


class NoteTotals:
    def __init__(self, rows: Iterable[Mapping[str, Any]]) -> None:
        self._rows = list(rows)

    def get_notes(self, note: Note) -> list[NoteTotal]:
        rows = (row for row in self._rows if row["note"] == note)
        return sorted(NoteTotal(row["key"], row["example"], row["count"]) for row in rows)

    def get_count(self, note: Note) -> int:
        return sum(entry.total for entry in self.get_notes(note))

    def log_notes(self) -> None:
        for mapping in self.get_notes(Note.MAPPING)[:_MAX_LISTED]:
            log.info("Columns: %s", mapping.key)
        for entry in self.get_notes(Note.NO_IMAGE):
            log.warning("Rows with no image: %s, such as %s", f"{entry.total:,}", entry.example)
        for entry in self.get_notes(Note.WARNING):
            examples = f": {entry.total:,}, such as {entry.example}" if entry.example else ""
            log.warning("%s%s", entry.key, redact_urls(examples))

    def check_exports(self, export_names: Iterable[str]) -> None:
        """An export that failed often leaves an empty file, or only a header."""
        with_images = {entry.key for entry in self.get_notes(Note.IMAGE)}
        for name in export_names:
            if name not in with_images:
                raise InputError(
                    f"{name} names no images: it is empty, has only a header, or has no image "
                    "in its image columns. Check the export"
                )

    def check_hosts(self) -> None:
        """Hosts are counted only if there is no --image-host."""
        counts: Counter[str] = Counter()
        for entry in self.get_notes(Note.HOST):
            counts[re.sub(r":\d*$", "", entry.key).lower()] += entry.total
        if counts:
            hosts = ", ".join(f"{host} ({n:,})" for host, n in counts.most_common(_MAX_LISTED))
            raise InputError(
                "the images are URLs, which sellers can write, so name each host to fetch from "
                f"with --image-host HOST (*.example.com works). The commonest hosts: {hosts}"
            )

    def check_buckets(self, stores: Stores) -> None:
        """Bad credentials or a mistyped bucket must stop the run before its plan is frozen."""
        for entry in self.get_notes(Note.BUCKET):
            with suppress(FetchError):  # a failure of this one image, which its row will record
                stores.get_store(entry.example).get_range(entry.example, 0, 1)
