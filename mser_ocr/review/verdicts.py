"""Reviewers' verdicts. One log entry is one step: a verdict, a bulk verdict or an undo."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Self

from mser_ocr.review.append_log import AppendLog, Record
from mser_ocr.tables.output import Output

VerdictValue = Literal["confirmed", "dismissed", "reopened"]


class VerdictKey(NamedTuple):
    """What a verdict applies to. It has no box, URI or rule version, so it outlives them all."""

    content_hash: str
    rule: str
    term: str
    product_category: str  # empty if unknown

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(*(record[name] for name in cls._fields))


class Verdict(NamedTuple):
    verdict: str
    reviewer: str
    note: str
    decided_at: datetime


class _Change(NamedTuple):
    key: VerdictKey
    before: Verdict | None
    after: Verdict | None


class VerdictConflictError(Exception):
    """A verdict was stored that the reviewer has not seen."""


class VerdictLog(AppendLog):
    def __init__(self, output: Output) -> None:
        self._steps: list[list[_Change]] = []
        self._latest: dict[VerdictKey, tuple[int, Verdict | None]] = {}
        super().__init__(output, "verdicts")

    def list_changes(self, after_sequence: int) -> tuple[list[Record], int]:
        """The latest verdict of each key that has changed, and the sequence that this covers.

        The record of a key whose only verdict was undone has no `verdict`.
        """
        with self._lock:
            keys = {change.key for step in self._steps[after_sequence:] for change in step}
            records = []
            for key in keys:
                sequence, verdict = self._latest[key]
                fields = verdict._asdict() if verdict else {}
                records.append(key._asdict() | fields | {"sequence": sequence})
            return records, self.last_sequence

    def record_verdict(
        self, hits: Sequence[Record], value: VerdictValue, reviewer: str, note: str, seen: int
    ) -> int:
        """Decide all of `hits` or none, and return the step's sequence.

        `seen` is the last sequence that the reviewer's page reflected. A later entry for any
        of the hits, or for an image that it inherits from, raises VerdictConflictError.
        """
        keys = list(dict.fromkeys(map(VerdictKey.from_record, hits)))
        inherited_keys = [
            VerdictKey.from_record(hit | {"content_hash": content_hash})
            for hit in hits
            for content_hash in hit["earlier_hashes"] or ()
        ]

        def build_rows() -> list[Record]:
            if any(self._latest.get(key, (0,))[0] > seen for key in (*keys, *inherited_keys)):
                raise VerdictConflictError
            verdict = Verdict(value, reviewer, note, datetime.now(UTC))
            return [key._asdict() | verdict._asdict() for key in keys]

        return self._append_entry(build_rows)

    def undo_step(self, sequence: int, reviewer: str) -> int:
        """Restore what step `sequence` replaced, with its original reviewer, note and time.

        Keys that were decided again since are left alone. Returns how many those are, or raises
        VerdictConflictError if nothing of `reviewer`'s is left to undo.
        """
        skipped_count = 0

        def build_rows() -> list[Record]:
            nonlocal skipped_count
            step = self._steps[sequence - 1] if 0 < sequence <= len(self._steps) else []
            changes = [
                (key, before)
                for key, before, after in step
                if after and after.reviewer == reviewer and self._latest[key][1] == after
            ]
            if not changes:
                raise VerdictConflictError
            skipped_count = len(step) - len(changes)
            undone = Verdict("undone", reviewer, "", datetime.now(UTC))
            return [
                key._asdict() | verdict._asdict()
                for key, before in changes
                for verdict in (undone, before)
                if verdict
            ]

        self.read_new_entries()
        self._append_entry(build_rows)
        return skipped_count

    def _index_entry(self, sequence: int, rows: list[Record]) -> None:
        verdicts: dict[VerdictKey, Verdict | None] = {}
        for row in rows:  # a restored verdict follows its `undone` row
            verdict = Verdict(*(row[name] for name in Verdict._fields))
            verdicts[VerdictKey.from_record(row)] = None if verdict.verdict == "undone" else verdict
        self._steps.append(
            [_Change(key, self._latest.get(key, (0, None))[1], v) for key, v in verdicts.items()]
        )
        self._latest |= {key: (sequence, verdict) for key, verdict in verdicts.items()}
