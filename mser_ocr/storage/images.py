"""Classifies files as images or other files, by name."""

import re

IMAGE_EXTENSION_PATTERN = r"\.(?:jpe?g|jfif|a?png|gif|webp|avif|hei[cf]|bmp|tiff?)"
# CDNs append a style to the name, as in `a.jpg!small` or `a.jpg_400x400`.
IMAGE_PATH = re.compile(rf"(?i){IMAGE_EXTENSION_PATTERN}(?:[_!@~][^/]{{0,200}})?$")
_NON_IMAGE_EXTENSIONS = frozenset(
    """txt box csv tsv json jsonl ndjson xml yaml yml toml ini md log html htm css js py sh sql db
    parquet orc crc checksum md5 sha1 sha256 sha512 xls xlsx doc docx ppt pptx pdf
    zip gz tar rar 7z bz2 xz zst mp4 mov avi mkv webm flv wmv m4v mp3 wav m4a aac
    exe ttf otf""".split()  # noqa: SIM905
)


def get_extension(uri: str) -> str:
    _, dot, extension = uri.rpartition("/")[2].rpartition(".")
    return extension.lower() if dot else ""


def is_hidden(uri: str, root: str) -> bool:
    return "/." in uri[len(root) :]


def is_skipped(uri: str, root: str) -> bool:
    """A file with an unknown extension, or none, is not skipped: it may be an image."""
    # Spark and Hadoop write a _SUCCESS marker beside their output.
    return (
        is_hidden(uri, root)
        or get_extension(uri) in _NON_IMAGE_EXTENSIONS
        or uri.endswith("/_SUCCESS")
    )
