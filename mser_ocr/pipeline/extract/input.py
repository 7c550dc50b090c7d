"""Registers INPUT as a relation. Executors parse it, list it and make the stat calls."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from mser_ocr.catalogue.columnar import to_cell_batch
from mser_ocr.catalogue.columns import ColumnMapping, map_columns
from mser_ocr.catalogue.image_listing import fill_etags, read_listing
from mser_ocr.catalogue.listing_rows import RowConverter
from mser_ocr.catalogue.manifest_reader import read_split
from mser_ocr.catalogue.resolution import ImageInput, ManifestInput, QueryInput, resolve_input
from mser_ocr.catalogue.rows import IMAGE_SCHEMA, ROW_SCHEMA, Note
from mser_ocr.catalogue.totals import NoteTotals
from mser_ocr.errors import InputError
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.settings import Settings
from mser_ocr.storage.hosts import HostList
from mser_ocr.storage.stores import Stores
from mser_ocr.storage.urls import redact_urls
from mser_ocr.tables.output import Output

_COLUMNS = ", ".join(IMAGE_SCHEMA.names)
_NEEDS_STAT = "etag IS NULL AND (uri LIKE '/%' OR uri LIKE 's3://%' OR uri LIKE 'oss://%')"
_STAT_CALLS_PER_TASK = 20_000


class InputReport(NamedTuple):
    is_manifest: bool
    skipped: int
    rows_without_image: int


@dataclass(frozen=True)
class Input:
    root: str
    source: ImageInput | ManifestInput | QueryInput
    stores: Stores

    @property
    def size_bytes(self) -> int:
        """An estimate, for selecting the SQL engine."""
        return self.source.size_bytes

    @property
    def needs_spark(self) -> bool:
        return isinstance(self.source, QueryInput)

    def register(self, session: SqlSession, name: str) -> InputReport:
        """Create the view `name` with `IMAGE_SCHEMA`, or raise before any image is requested."""
        rows = f"{name}_parsed"
        self._register_rows(session, rows)
        totals = NoteTotals(
            session.fetch_rows(
                f"""SELECT note, note_key AS key, min(note_example) AS example,
                    CAST(sum(note_count) AS BIGINT) AS count
                FROM {rows} WHERE note IS NOT NULL GROUP BY note, note_key"""
            )
        )
        totals.log_notes()
        is_manifest = not isinstance(self.source, ImageInput)
        if is_manifest:
            names = self.source.export_names if isinstance(self.source, ManifestInput) else []
            totals.check_exports(names or [self.root])
            totals.check_hosts()
            if len(totals.get_notes(Note.EXPORT)) > 1:
                self._check_exports_agree(session, rows)
            totals.check_buckets(self.stores)
        query = f"SELECT {_COLUMNS} FROM {rows} WHERE note IS NULL"
        if stat_count := totals.get_count(Note.NO_ETAG):
            task_count = min(8 * session.parallelism, stat_count // _STAT_CALLS_PER_TASK + 1)
            session.map_batches(
                f"{name}_with_etags",
                f"SELECT /*+ REPARTITION({task_count}, uri) */ * FROM ({query} AND {_NEEDS_STAT})",
                partial(fill_etags, stores=self.stores),
                IMAGE_SCHEMA,
            )
            query += f" AND ({_NEEDS_STAT}) IS NOT TRUE UNION ALL SELECT * FROM {name}_with_etags"
        session.create_view(name, query)
        return InputReport(
            is_manifest, totals.get_count(Note.SKIPPED), totals.get_count(Note.NO_IMAGE)
        )

    def _register_rows(self, session: SqlSession, name: str) -> None:
        source, stores = self.source, self.stores
        if isinstance(source, ImageInput):
            listings = source.plan_splits(stores, session.parallelism)
            session.register_tasks(name, listings, partial(read_listing, stores=stores), ROW_SCHEMA)
        elif isinstance(source, ManifestInput):
            splits = source.plan_splits(session.parallelism)
            session.register_tasks(name, splits, partial(read_split, stores=stores), ROW_SCHEMA)
        else:
            headers = session.register_spark_query(f"{name}_query", source.text).names
            try:
                mapping = map_columns(headers, source.overrides)
            except ValueError as error:
                raise InputError(f"cannot use the query {self.root}: {error}") from error
            selected = [headers[index] for index in mapping.used_indices]
            if len({header.lower() for header in selected}) < len(selected):
                raise InputError(f"the query {self.root} repeats a name among {selected}")
            quoted = (header.replace("`", "``") for header in selected)
            query = f"SELECT `{'`, `'.join(quoted)}` FROM {name}_query"
            convert = partial(_convert_query_batch, self.root, stores, headers, mapping)
            session.map_batches(name, query, convert, ROW_SCHEMA)

    def _check_exports_agree(self, session: SqlSession, rows: str) -> None:
        """Exports in no clear order are read together, unless they differ on a listing or image."""
        conflicts = session.fetch_rows(
            f"""SELECT id, min(export_name) AS first_name, max(export_name) AS last_name FROM (
                SELECT coalesce(listing_id, uri) AS id, export_name, sum(DISTINCT hash(
                    uri, etag, size, seller_id, category, title)) AS digest
                FROM {rows} WHERE note IS NULL GROUP BY ALL
            ) GROUP BY id HAVING min(digest) != max(digest) LIMIT 1"""
        )
        for conflict in conflicts:
            raise InputError(
                f"{conflict['first_name']} and {conflict['last_name']} differ on "
                f"{redact_urls(conflict['id'])}, and it is not clear which is the latest. Which "
                "one is meant? Give only that as INPUT. If they are files of one export, name "
                "them part-1, part-2 and so on"
            )


def open_input(root: str, output: Output, settings: Settings, *, had_images: bool) -> Input:
    """If `had_images` is true, never treat `root` as a manifest directory."""
    HostList(settings.http.image_hosts)  # refuses an invalid pattern before any work is done
    stores = Stores.from_settings(settings)
    source = resolve_input(root, output.root, stores, settings.input, had_images=had_images)
    return Input(root, source, stores)


def _convert_query_batch(
    root: str, stores: Stores, headers: list[str], mapping: ColumnMapping, batch: pa.RecordBatch
) -> pa.Table:
    converter = RowConverter(root, root, stores)
    rows = converter.convert_batch(to_cell_batch(batch, headers, mapping, None))
    return pa.Table.from_batches([rows, converter.notes.to_batch()])
