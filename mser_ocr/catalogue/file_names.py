"""Recognises manifests and the part files of an export, by name."""

import re

from mser_ocr.storage.images import get_extension

FORMATS = ("csv", "tsv", "xlsx", "parquet", "orc", "jsonl", "ndjson", "json", "txt")
_COMPRESSION_SUFFIX = re.compile(r"(?i)\.(gz|bz2|zst)$")
# The names that Hive, Spark, Trino and Impala give to the files of a table.
_PART_NAME = re.compile(
    r"\d{6}_\d+(_copy_\d+)?|part-([mr]-)?\d+[\w-]*(\.c\d{3})?|\d{8}_\d{6}_\d{5}_[\w-]+"
    r"|[0-9a-f]{16}-[0-9a-f]+_\d+_data\.\d+"
)
_CODEC_SUFFIX = re.compile(r"(\.(snappy|deflate|lz4|lzo|zstd|zlib|gz|bz2|zst|parq))*$")


def get_format(uri: str) -> str:
    """Return one of `FORMATS`, "hive" for a table's file with no extension, or else ""."""
    extension = get_extension(_COMPRESSION_SUFFIX.sub("", uri))
    if extension in FORMATS:
        return extension
    name = _CODEC_SUFFIX.sub("", uri.rpartition("/")[2])
    return "hive" if _PART_NAME.fullmatch(name) else ""


def is_compressed(uri: str) -> bool:
    return bool(_COMPRESSION_SUFFIX.search(uri))


def is_part_file(uri: str) -> bool:
    return bool(_PART_NAME.match(uri.rpartition("/")[2]))
