"""Lists a directory or prefix of images on executors, and fills in ETags with stat calls."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched, chain

import pyarrow as pa
import pyarrow.compute as pc

from mser_ocr.catalogue.file_names import get_format
from mser_ocr.catalogue.rows import Note, Notes, make_batch
from mser_ocr.storage.base import FetchError, FileInfo
from mser_ocr.storage.images import is_hidden, is_skipped
from mser_ocr.storage.local import iter_file_uris, to_path
from mser_ocr.storage.stores import Stores
from mser_ocr.storage.uris import is_local

_BATCH_ROWS = 20_000
_STAT_THREADS = 32


@dataclass(frozen=True)
class ListingSplit:
    """Some files and subdirectories of `root`."""

    root: str
    output_root: str
    directories: tuple[str, ...] = ()
    files: tuple[FileInfo, ...] = ()


def iter_input_files(directory: str, output_root: str, stores: Stores) -> Iterator[FileInfo]:
    """Walk `directory`, leaving out OUTPUT. A local file has no `etag` or `size` yet."""
    if is_local(directory):
        # A link may lead to the evidence crops without passing through OUTPUT itself.
        output, crops = (to_path(output_root + name).resolve() for name in ("", "/crops"))
        uris = iter_file_uris(directory, lambda path: path == output or path.is_relative_to(crops))
        return (FileInfo(uri, None, None) for uri in uris)
    return stores.get_store(directory).walk(directory)


def is_in_output(uri: str, root: str, output_root: str) -> bool:
    return uri.startswith(f"{output_root}/") and not root.startswith(f"{output_root}/")


def plan_listing(
    root: str, output_root: str, stores: Stores, split_count: int
) -> list[ListingSplit]:
    """A local directory is one split, because links are resolved against one set of directories."""
    if not is_local(root) and split_count > 1:
        from mser_ocr.storage.s3 import S3Store

        store = stores.get_store(root)
        assert isinstance(store, S3Store)
        if (page := store.list_children(f"{root}/")).is_last:
            directories = [d for d in page.directories if not is_in_output(d, root, output_root)]
            groups = [tuple(directories[index::split_count]) for index in range(split_count)]
            splits = [ListingSplit(root, output_root, group) for group in groups if group]
            return [*splits, ListingSplit(root, output_root, files=tuple(page.files))]
    return [ListingSplit(root, output_root, (root,))]


def read_listing(split: ListingSplit, stores: Stores) -> Iterator[pa.RecordBatch]:
    """Yield batches of `ROW_SCHEMA`. The last one holds the notes."""
    notes = Notes()
    walks = (iter_input_files(path, split.output_root, stores) for path in split.directories)
    files = chain(split.files, chain.from_iterable(walks))
    for batch in batched(_select_images(files, split, notes), _BATCH_ROWS, strict=False):
        uris, etags, sizes = map(list, zip(*batch, strict=True))
        notes.add_count(Note.IMAGE, len(batch))
        notes.add_count(Note.NO_ETAG, etags.count(None))
        yield make_batch({"uri": uris, "etag": etags, "size": sizes})
    yield notes.to_batch()


def _select_images(
    files: Iterable[FileInfo], split: ListingSplit, notes: Notes
) -> Iterator[FileInfo]:
    for file in files:
        if is_in_output(file.uri, split.root, split.output_root):
            continue
        if not is_skipped(file.uri, split.root):
            yield file
            continue
        notes.add_count(Note.SKIPPED)
        is_table = get_format(file.uri) in ("csv", "tsv", "xlsx", "parquet", "jsonl")
        if is_table and not is_hidden(file.uri, split.root):
            message = "Manifests that are ignored because INPUT is a directory of images"
            notes.add_warning(message, file.uri)


def fill_etags(batch: pa.RecordBatch, stores: Stores) -> pa.RecordBatch:
    """Set `etag` and `size` from the store. Both are null for a file that cannot be found."""

    def get_file_info(uri: str) -> FileInfo:
        with suppress(FetchError):  # the download will record the failure in the image's row
            return stores.get_store(uri).stat(uri) or FileInfo(uri, None, None)
        return FileInfo(uri, None, None)

    encoded = pc.dictionary_encode(batch["uri"])
    uris = encoded.dictionary.to_pylist()
    chunks = batched(uris, len(uris) // _STAT_THREADS + 1, strict=False)
    with ThreadPoolExecutor(_STAT_THREADS) as pool:
        files = list(chain.from_iterable(pool.map(lambda c: list(map(get_file_info, c)), chunks)))
    for name, data_type in (("etag", pa.string()), ("size", pa.int64())):
        values = pa.array([getattr(file, name) for file in files], data_type)
        batch = batch.set_column(
            batch.schema.get_field_index(name), name, values.take(encoded.indices)
        )
    return batch
