"""A numbered log that several servers can append to concurrently."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter
from threading import RLock
from typing import Any

import pyarrow as pa

from mser_ocr.storage.base import FetchError
from mser_ocr.storage.uris import is_local
from mser_ocr.tables.arrow import from_parquet, to_parquet
from mser_ocr.tables.log_files import get_directory_number, get_entry_uri, read_log
from mser_ocr.tables.output import Output
from mser_ocr.tables.review_schemas import REVIEW_SCHEMAS

type Record = dict[str, Any]


class AppendLog(ABC):
    """An entry takes the next sequence by creating that sequence's file, so no clock is trusted."""

    def __init__(self, output: Output, table: str) -> None:
        self._output, self._table = output, table
        self._lock = RLock()
        self.last_sequence = 0
        self._index_table(read_log(output, table))

    @abstractmethod
    def _index_entry(self, sequence: int, rows: list[Record]) -> None:
        """Called once for each entry, in order."""

    def read_new_entries(self) -> None:
        """Read what other servers have appended."""
        with self._lock:
            while True:
                uri = get_entry_uri(self._output, self._table, self.last_sequence + 1)
                try:
                    data = self._output.store.get(uri).data
                except FetchError as error:
                    if error.code == "not_found":
                        return
                    raise
                self._index_table(from_parquet(data))

    def _append_entry(self, build_rows: Callable[[], list[Record]]) -> int:
        """Store the rows durably and atomically. Returns the last sequence.

        `build_rows` is called again whenever another server has appended first, so its checks
        hold for the entry that is stored. No rows means no entry.
        """
        if is_local(self._output.root):
            # A write would recreate the directories of an unmounted volume, and be lost.
            Output.open(self._output.root, self._output.stores)
        with self._lock:
            while rows := build_rows():
                sequence = self.last_sequence + 1
                numbers = {"sequence": sequence, "run_id": get_directory_number(sequence)}
                schema = REVIEW_SCHEMAS[self._table]
                table = pa.Table.from_pylist([row | numbers for row in rows], schema)
                uri, data = get_entry_uri(self._output, self._table, sequence), to_parquet(table)
                if self._output.store.create(uri, data):
                    self._index_table(table)
                    break
                self.read_new_entries()
            return self.last_sequence

    def _index_table(self, table: pa.Table) -> None:
        rows = (row for batch in table.to_batches(10_000) for row in batch.to_pylist())
        for sequence, entry_rows in groupby(rows, itemgetter("sequence")):
            self._index_entry(sequence, list(entry_rows))
            self.last_sequence = sequence
