"""Converts batches of an export's cells to listing rows. Every format and `.sql` share this."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mser_ocr.catalogue.cells import CellSplitter
from mser_ocr.catalogue.columns import ColumnMapping
from mser_ocr.catalogue.references import resolve_reference, resolve_references
from mser_ocr.catalogue.rows import Note, Notes, make_batch
from mser_ocr.catalogue.values import CellError, to_identifiers, to_sizes, to_text
from mser_ocr.errors import InputError
from mser_ocr.storage.base import FetchError
from mser_ocr.storage.images import is_skipped
from mser_ocr.storage.stores import Stores
from mser_ocr.storage.uris import is_in_bucket, is_local

_MAX_PATH_LENGTH = 1024


class CellBatch(NamedTuple):
    mapping: ColumnMapping
    # The mapping's used columns, by index.
    columns: Mapping[int, pa.Array]
    # None for a query's rows, which have no order.
    row_numbers: Sequence[int] | None
    sheet_name: str = ""
    # If true, an image cell is one reference, whatever characters it has.
    is_verbatim: bool = False


@dataclass
class RowConverter:
    """`source_uri` is the manifest or query file. Relative paths start from its directory."""

    source_uri: str
    export_name: str
    stores: Stores
    # Values of fields that a Hive table keeps in its directory names.
    partition_values: Mapping[str, str] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)

    @property
    def _directory(self) -> str:
        return self.source_uri.rpartition("/")[0]

    def convert_batch(self, batch: CellBatch) -> pa.RecordBatch:
        self.notes.add_count(Note.MAPPING, key=batch.mapping.format_description())
        for header in batch.mapping.find_unused_image_headers():
            message = f"The column {header} is not read for images; --column uri={header} adds it"
            self.notes.add_warning(message, "")
        try:
            fields = self._convert_fields(batch)
        except CellError as error:
            raise InputError(f"{self._format_location(batch, error.index)}: {error}") from error
        row_count = len(fields["export_name"])
        if "key" in batch.mapping.indices:
            indices, references = self._find_inventory_objects(batch)
            empty_indices = indices[:0]
        else:
            indices, references = self._find_references(batch)
            empty_indices = self._find_listings_without_images(batch, fields, indices)
        uris, fetch_urls = resolve_references(references, self._directory)
        # One ETag or size cannot describe several images.
        has_one_image = np.bincount(indices, minlength=row_count) == 1
        for name in fields.keys() & {"etag", "size"}:
            fields[name] = pc.if_else(has_one_image, fields[name], None)
        padding = pa.nulls(len(empty_indices), pa.string())
        indices = np.concatenate([indices, empty_indices])
        columns = {name: values.take(indices) for name, values in fields.items()}
        columns["uri"] = pa.concat_arrays([uris, padding])
        columns["fetch_url"] = pa.concat_arrays([fetch_urls, padding])
        rows = make_batch(columns)
        self._count_images(rows.slice(0, len(uris)))
        return rows

    def _convert_fields(self, batch: CellBatch) -> dict[str, pa.Array]:
        row_count = len(next(iter(batch.columns.values())))
        converters = {"listing_id": to_identifiers, "seller_id": to_identifiers, "size": to_sizes}
        fields = {name: pa.repeat(text, row_count) for name, text in self.partition_values.items()}
        for name in ("listing_id", "seller_id", "category", "title", "etag", "size"):
            convert = converters.get(name, to_text)
            for position, index in enumerate(batch.mapping.indices.get(name, ())):
                values = convert(batch.columns[index])
                fields[name] = _join_levels(fields[name], values) if position else values
        if "etag" in fields:
            fields["etag"] = pc.utf8_trim(fields["etag"], '"')
        names = pa.repeat(f"{self.export_name} {batch.sheet_name}".strip(), row_count)
        for index in batch.mapping.indices.get("partition_date", ()):
            dates = to_text(batch.columns[index]).fill_null("null")
            names = pc.binary_join_element_wise(names, dates, f" {batch.mapping.headers[index]}=")
        for name in pc.unique(names).to_pylist():
            self.notes.add_count(Note.EXPORT, key=name)
        return fields | {"export_name": names}

    def _find_references(self, batch: CellBatch) -> tuple[np.ndarray, pa.Array]:
        """Return the references of all image columns, and the row index of each."""
        image_columns = batch.mapping.indices["uri"]
        if batch.is_verbatim:
            cells = batch.columns[image_columns[0]]
            return np.arange(len(cells)), cells
        splitter = CellSplitter(self._is_file, self._report_rejected)
        results = [
            splitter.split_column(batch.columns[index], batch.mapping.is_description(index))
            for index in image_columns
        ]
        indices = np.concatenate([indices for indices, _ in results])
        return indices, pa.concat_arrays([references for _, references in results])

    def _find_inventory_objects(self, batch: CellBatch) -> tuple[np.ndarray, pa.Array]:
        columns = {name: batch.columns[found[0]] for name, found in batch.mapping.indices.items()}
        parts = (columns[name].cast(pa.string()).fill_null("") for name in ("bucket", "key"))
        uris = pc.binary_join_element_wise("s3:/", *parts, "/")
        is_image = np.array([not (u.endswith("/") or is_skipped(u, "")) for u in uris.to_pylist()])
        for name, excluded in (("is_latest", "false"), ("is_delete_marker", "true")):
            if name in columns:
                flags = pc.utf8_lower(to_text(columns[name])).fill_null("")
                is_image &= pc.not_equal(flags, excluded).to_numpy(zero_copy_only=False)
        self.notes.add_count(Note.SKIPPED, int((~is_image).sum()))
        return np.flatnonzero(is_image), uris.filter(is_image)

    def _find_listings_without_images(
        self, batch: CellBatch, fields: dict[str, pa.Array], image_indices: np.ndarray
    ) -> np.ndarray:
        row_count = len(fields["export_name"])
        has_image = np.bincount(image_indices, minlength=row_count) > 0
        if not has_image.all():
            example = self._format_location(batch, int(has_image.argmin()))
            self.notes.add_count(Note.NO_IMAGE, int((~has_image).sum()), example=example)
        if "listing_id" not in fields:
            return image_indices[:0]
        has_listing = fields["listing_id"].is_valid().to_numpy(zero_copy_only=False)
        if len(unlisted := np.flatnonzero(has_image & ~has_listing)):
            example = self._format_location(batch, unlisted[0])
            self.notes.add_warning("Rows with images but no listing_id", example, len(unlisted))
        return np.flatnonzero(has_listing & ~has_image)

    def _count_images(self, rows: pa.RecordBatch) -> None:
        self.notes.add_count(Note.IMAGE, len(rows), self.export_name)
        uris = rows["uri"]
        in_bucket = pc.or_(pc.starts_with(uris, "s3://"), pc.starts_with(uris, "oss://"))
        in_store = pc.or_(in_bucket, pc.starts_with(uris, "/"))
        self.notes.add_count(Note.NO_ETAG, pc.and_(in_store, rows["etag"].is_null()).true_count)
        self._count_authorities(Note.BUCKET, uris.filter(in_bucket))
        if not self.stores.http.image_hosts:
            self._count_authorities(Note.HOST, uris.filter(pc.starts_with(uris, "http")))

    def _count_authorities(self, note: Note, uris: pa.Array) -> None:
        names = pc.list_element(pc.split_pattern(uris, "/", max_splits=3), 2)
        groups = pa.table({"name": names, "uri": uris}).group_by("name", use_threads=False)
        for group in groups.aggregate([("uri", "count"), ("uri", "min")]).to_pylist():
            self.notes.add_count(note, group["uri_count"], group["name"], group["uri_min"])

    def _is_file(self, text: str, has_image_names: bool) -> bool:
        if len(text) > _MAX_PATH_LENGTH:
            return False
        uri, _ = resolve_reference(text, self._directory)
        # A request for each cell of a large catalogue would be slow, so it needs a reason.
        if is_local(uri) or (is_in_bucket(uri) and not has_image_names):
            with suppress(FetchError):
                return self.stores.get_store(uri).stat(uri) is not None
        return False

    def _report_rejected(self, reference: str) -> None:
        message = "Images that are ignored because they are inline, or in HTML with no HTTP URL"
        self.notes.add_warning(message, repr(reference.partition("?")[0][:60]))

    def _format_location(self, batch: CellBatch, index: int) -> str:
        sheet = f", sheet {batch.sheet_name}" if batch.sheet_name else ""
        row = "" if batch.row_numbers is None else f", row {batch.row_numbers[index]}"
        return f"{self.source_uri}{sheet}{row}"


def _join_levels(parents: pa.Array, children: pa.Array) -> pa.Array:
    return pc.coalesce(pc.binary_join_element_wise(parents, children, "/"), parents, children)
