"""The unit of work that one task reads from a manifest file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from mser_ocr.catalogue.columns import Overrides
from mser_ocr.storage.base import FileInfo


@dataclass(frozen=True)
class ManifestSplit:
    """Every `stripe_count`-th batch or row group of `file`, starting at `stripe_index`.

    A byte range would not do for text, because a quoted cell can contain line breaks.
    """

    file: FileInfo
    export_name: str
    overrides: Overrides = ()
    encoding: str | None = None
    # The comma-separated headers of an S3 Inventory CSV file, which has no header row.
    inventory_schema: str | None = None
    stripe_index: int = 0
    stripe_count: int = 1

    def select_stripe[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        return islice(items, self.stripe_index, None, self.stripe_count)
