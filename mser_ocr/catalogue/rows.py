"""The rows that reading INPUT produces: one for each mention of an image, and notes about them."""

from collections import Counter
from collections.abc import Mapping
from enum import StrEnum, auto

import pyarrow as pa

IMAGE_SCHEMA = pa.schema(
    {
        # Null for a listing that is named with no image.
        "uri": pa.string(),
        "etag": pa.string(),
        "size": pa.int64(),
        "listing_id": pa.string(),
        "seller_id": pa.string(),
        "category": pa.string(),
        "title": pa.string(),
        # The URL as exported, if it differs from `uri` by a signature.
        "fetch_url": pa.string(),
    }
)
# A task returns its notes among its rows, so that the driver can total them with one query.
ROW_SCHEMA = pa.schema(
    [
        *IMAGE_SCHEMA,
        # The part files of one export share a name. Two exports must not disagree on a listing.
        ("export_name", pa.string()),
        ("note", pa.string()),
        ("note_key", pa.string()),
        ("note_example", pa.string()),
        ("note_count", pa.int64()),
    ]
)


class Note(StrEnum):
    """What a count counts. The comments name its key."""

    MAPPING = auto()  # a description of the column mapping
    EXPORT = auto()  # rows, by export name
    IMAGE = auto()  # image rows, by the export of their file
    SKIPPED = auto()
    NO_IMAGE = auto()
    NO_ETAG = auto()  # images outside HTTP, which need a stat call
    HOST = auto()  # URLs, by host
    BUCKET = auto()  # objects, by bucket
    WARNING = auto()  # by message


class Notes:
    """Counts, each with its first example. The size does not depend on the number of rows."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[Note, str]] = Counter()
        self._examples: dict[tuple[Note, str], str] = {}

    def add_count(self, note: Note, count: int = 1, key: str = "", example: str = "") -> None:
        if count:
            self._counts[note, key] += count
            self._examples.setdefault((note, key), example)

    def add_warning(self, message: str, example: str, count: int = 1) -> None:
        self.add_count(Note.WARNING, count, message, example)

    def to_batch(self) -> pa.RecordBatch:
        columns = {
            "note": [note.value for note, _ in self._counts],
            "note_key": [key for _, key in self._counts],
            "note_example": [self._examples[key] for key in self._counts],
            "note_count": list(self._counts.values()),
        }
        return make_batch(columns)


def make_batch(columns: Mapping[str, pa.Array | list]) -> pa.RecordBatch:
    """Return a batch of `ROW_SCHEMA`, with nulls in the columns that are not given."""
    row_count = len(next(iter(columns.values())))
    arrays = [columns.get(field.name, pa.nulls(row_count, field.type)) for field in ROW_SCHEMA]
    return pa.record_batch(arrays, schema=ROW_SCHEMA)
