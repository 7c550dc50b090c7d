"""Reads Parquet and ORC, and only the columns that are mapped."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

from mser_ocr.catalogue.columns import ColumnMapping, map_columns
from mser_ocr.catalogue.listing_rows import CellBatch
from mser_ocr.catalogue.splits import ManifestSplit

_MAX_BATCH_ROWS, _MAX_BATCH_BYTES = 20_000, 4_000_000


def read_parquet(file: BinaryIO, split: ManifestSplit) -> Iterator[CellBatch]:
    # Without these options, the reader holds each column of a row group in memory.
    reader = pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
    names = reader.schema_arrow.names
    mapping = map_columns(names, split.overrides)
    selected = [names[index] for index in mapping.used_indices]
    first_number = 1
    for group_index in range(reader.num_row_groups):
        group = reader.metadata.row_group(group_index)
        if group_index % split.stripe_count == split.stripe_index:
            batch_size = _compute_batch_size(group.num_rows, group.total_byte_size)
            number = first_number
            for batch in reader.iter_batches(
                batch_size, [group_index], selected, use_threads=False
            ):
                yield to_cell_batch(batch, names, mapping, number)
                number += len(batch)
        first_number += group.num_rows


def read_orc(file: BinaryIO, split: ManifestSplit) -> Iterator[CellBatch]:
    reader = orc.ORCFile(file)
    names = reader.schema.names
    mapping = map_columns(names, split.overrides)
    selected = [names[index] for index in mapping.used_indices]
    for stripe_index in split.select_stripe(range(reader.nstripes)):
        stripe = reader.read_stripe(stripe_index, selected)
        batch_size = _compute_batch_size(len(stripe), stripe.nbytes)
        for start in range(0, len(stripe), batch_size):
            yield to_cell_batch(stripe.slice(start, batch_size), names, mapping, None)


def to_cell_batch(
    batch: pa.RecordBatch, names: list[str], mapping: ColumnMapping, first_number: int | None
) -> CellBatch:
    """`batch` has at least the used columns. `names` are those that `mapping` was made from."""
    columns = {index: batch[names[index]] for index in mapping.used_indices}
    numbers = range(first_number, first_number + len(batch)) if first_number else None
    return CellBatch(mapping, columns, numbers)


def _compute_batch_size(row_count: int, byte_count: int) -> int:
    return max(1, min(_MAX_BATCH_ROWS, _MAX_BATCH_BYTES * row_count // max(1, byte_count)))
