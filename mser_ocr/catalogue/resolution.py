"""Resolves INPUT to images, manifests or a query, on the driver and without reading its rows."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from math import ceil
from pathlib import Path

from mser_ocr.catalogue.columns import Overrides, parse_overrides
from mser_ocr.catalogue.exports import SUCCESS_MARKER, select_exports
from mser_ocr.catalogue.file_names import FORMATS, get_format, is_compressed
from mser_ocr.catalogue.image_listing import (
    ListingSplit,
    is_in_output,
    iter_input_files,
    plan_listing,
)
from mser_ocr.catalogue.inventory import expand_inventory
from mser_ocr.catalogue.manifest_reader import format_encoding_error, resolve_encoding
from mser_ocr.catalogue.splits import ManifestSplit
from mser_ocr.errors import InputError
from mser_ocr.settings import InputSettings
from mser_ocr.storage.base import FetchError, FileInfo
from mser_ocr.storage.images import IMAGE_PATH, get_extension, is_hidden, is_skipped
from mser_ocr.storage.stores import Stores
from mser_ocr.storage.uris import is_local

_STRIPE_BYTES = 16_000_000
# Each stripe of a text file scans the whole file, so more stripes than this gain little.
_MAX_TEXT_STRIPES = 8
_COMPRESSION_RATIO = 5
_MAX_COUNTED_FILES, _MAX_COUNTED_KEYS = 100_000, 2_000
_BYTES_PER_LISTED_FILE, _UNKNOWN_SIZE = 200, 10**12
_MAX_SNIFFED_FILES = 32
_MAX_QUERY_BYTES = 1_000_000
_IMAGE_SIGNATURE = re.compile(rb"(?s)\xff\xd8\xff|\x89PNG|GIF8|RIFF|BM|II\*\0|MM\0\*|.{4}ftyp")
# Delta Lake, Iceberg and Hive ACID.
_TRANSACTION_LOG = re.compile(
    r"/_delta_log/|/metadata/[^/]*\.metadata\.json$|/bucket_\d{5}(_\d+)?$"
)
# Work directories of Hive and Spark, Excel's lock files, and notes that accompany an export.
_AUXILIARY_PATH = re.compile(
    r"(?i)/_(temporary|tmp|spark_metadata|impala|task_tmp|committed|started)|/~\$[^/]*$"
    r"|/_(common_)?metadata$"
    r"|/(readme|notes?|md5(sums?)?|checksums?|sha\d+(sums?)?|说明)\.txt$"
)


@dataclass(frozen=True)
class ImageInput:
    root: str
    output_root: str
    size_bytes: int
    # Set if INPUT is one image.
    file: FileInfo | None = None

    def plan_splits(self, stores: Stores, parallelism: int) -> list[ListingSplit]:
        if self.file:
            return [ListingSplit(self.root, self.output_root, files=(self.file,))]
        return plan_listing(self.root, self.output_root, stores, 4 * parallelism - 3)


@dataclass(frozen=True)
class ManifestInput:
    export_names: list[str]
    files: list[ManifestSplit]

    @property
    def size_bytes(self) -> int:
        return sum(_estimate_size(split.file) for split in self.files)

    def plan_splits(self, parallelism: int) -> list[ManifestSplit]:
        splits = []
        for split in self.files:
            size = _estimate_size(split.file)
            count = min(
                ceil(size / _STRIPE_BYTES), ceil(parallelism * size / max(1, self.size_bytes))
            )
            limits = {"parquet": count, "orc": count, "xlsx": 1}
            count = max(1, min(count, limits.get(get_format(split.file.uri), _MAX_TEXT_STRIPES)))
            splits += [replace(split, stripe_index=i, stripe_count=count) for i in range(count)]
        return splits


@dataclass(frozen=True)
class QueryInput:
    text: str
    overrides: Overrides
    size_bytes: int = _UNKNOWN_SIZE


def resolve_input(
    root: str, output_root: str, stores: Stores, settings: InputSettings, *, had_images: bool
) -> ImageInput | ManifestInput | QueryInput:
    """If `had_images` is true, never treat `root` as a manifest directory."""
    overrides, encoding = parse_overrides(settings.columns), resolve_encoding(settings.encoding)
    if root == output_root or (
        is_local(root) and Path(root).resolve() == Path(output_root).resolve()
    ):
        raise InputError(f"INPUT and OUTPUT are both {root}; give OUTPUT its own directory")
    store = stores.get_store(root)
    may_be_file = is_local(root) or (
        root.count("/") > 2 and (get_extension(root) or get_format(root))
    )
    file = store.stat(root) if may_be_file else None
    if file and get_extension(root) == "sql":
        try:
            return QueryInput(store.get(root, _MAX_QUERY_BYTES).data.decode(encoding), overrides)
        except UnicodeError as error:
            raise InputError(format_encoding_error(root, settings.encoding, error)) from error
    if file and get_format(root):
        exports = {root: [file]}
    elif file and is_skipped(root, root):
        raise InputError(f"{root} is no image, .sql query or manifest ({', '.join(FORMATS)})")
    elif file:
        return ImageInput(root, output_root, _BYTES_PER_LISTED_FILE, file)
    elif isinstance(result := _scan_directory(root, output_root, stores, had_images), ImageInput):
        return result
    else:
        exports = result
    splits = (
        expand_inventory(ManifestSplit(file, name, overrides, settings.encoding), stores)
        for name, files in exports.items()
        for file in files
    )
    return ManifestInput(list(exports), list(chain.from_iterable(splits)))


def _scan_directory(
    root: str, output_root: str, stores: Stores, had_images: bool
) -> ImageInput | dict[str, list[FileInfo]]:
    """Stop at the first image. A directory is one of manifests only if it holds no image."""
    files = iter_input_files(root, output_root, stores)
    manifests, marked_directories, unknown_count = [], [], 0
    for file in () if had_images else files:
        uri = file.uri
        if is_in_output(uri, root, output_root) or is_hidden(uri, root):
            continue
        if uri.endswith(f"/{SUCCESS_MARKER}"):
            marked_directories.append(uri.rpartition("/")[0])
        elif _TRANSACTION_LOG.search(uri, len(root)):
            raise InputError(
                f"{root} is a transactional table, whose files include deleted rows; "
                "query it with a .sql file as INPUT"
            )
        elif _AUXILIARY_PATH.search(uri, len(root)):
            continue
        elif get_format(uri) in FORMATS:
            manifests.append(file)
        elif get_format(uri) or not is_skipped(uri, root):
            unknown_count += 1
            is_sniffed = unknown_count <= _MAX_SNIFFED_FILES and not IMAGE_PATH.search(uri)
            head = _read_head(uri, stores) if is_sniffed else b""
            if IMAGE_PATH.search(uri) or _IMAGE_SIGNATURE.match(head):
                break
            if get_format(uri) or head.startswith(b"PAR1"):
                manifests.append(file)
            elif unknown_count > _MAX_COUNTED_FILES:
                break
    else:
        if manifests or (marked_directories and not unknown_count):
            store = stores.get_store(root)
            return {
                name: [file if file.etag else store.stat(file.uri) or file for file in export]
                for name, export in select_exports(root, manifests, marked_directories).items()
            }
        if not had_images and not unknown_count:
            raise InputError(f"found no images and no manifest at {root}")
    max_count = _MAX_COUNTED_FILES if is_local(root) else _MAX_COUNTED_KEYS
    file_count = sum(1 for _ in islice(files, max_count))
    size_bytes = file_count * _BYTES_PER_LISTED_FILE if file_count < max_count else _UNKNOWN_SIZE
    return ImageInput(root, output_root, size_bytes)


def _read_head(uri: str, stores: Stores) -> bytes:
    store = stores.get_store(uri)
    with suppress(FetchError):
        if store.stat(uri):  # opening a named pipe would block
            return store.get_range(uri, 0, 16)
    return b""


def _estimate_size(file: FileInfo) -> int:
    is_plain_text = get_format(file.uri) in ("csv", "tsv", "txt", "json", "jsonl", "ndjson")
    ratio = 1 if is_plain_text and not is_compressed(file.uri) else _COMPRESSION_RATIO
    return (file.size or 0) * ratio
