"""The record of which claims were notified to their sellers, when and with what deadline."""

from collections.abc import Sequence
from datetime import datetime

from mser_ocr.review.append_log import AppendLog, Record
from mser_ocr.tables.output import Output

_HIT_COLUMNS = ("seller_id", "listing_key", "listing_id", "rule", "term", "level")


def _get_claim_key(record: Record) -> tuple[object, ...]:
    return record["listing_key"], record["rule"], record["term"], record["level"] == "exempt"


class NoticeLog(AppendLog):
    def __init__(self, output: Output) -> None:
        self._entries: list[list[Record]] = []
        super().__init__(output, "notices")

    def list_changes(self, after_sequence: int) -> tuple[list[Record], int]:
        """The latest notice of each claim notified since, and the sequence that this covers."""
        with self._lock:
            rows = (row for entry in self._entries[after_sequence:] for row in entry)
            return list({_get_claim_key(row): row for row in rows}.values()), self.last_sequence

    def record_notices(
        self,
        hits: Sequence[Record],
        issued_by: str,
        issued_at: datetime,
        deadline: datetime,
        seen: int,
    ) -> None:
        """Store one row for each claim, except those that were notified after sequence `seen`."""
        notice = {"issued_by": issued_by, "issued_at": issued_at, "deadline": deadline}
        rows = {_get_claim_key(h): {name: h[name] for name in _HIT_COLUMNS} | notice for h in hits}

        def build_rows() -> list[Record]:
            notified = set(map(_get_claim_key, self.list_changes(seen)[0]))
            return [row for key, row in rows.items() if key not in notified]

        self._append_entry(build_rows)

    def _index_entry(self, sequence: int, rows: list[Record]) -> None:
        self._entries.append(rows)
