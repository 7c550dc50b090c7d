"""Normalises the locations that users type into URIs."""

import os
import re

from mser_ocr.errors import InputError
from mser_ocr.storage.local import to_uri
from mser_ocr.storage.urls import redact_urls

BUCKET_SCHEMES = ("s3://", "oss://")
_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+]*)://")
# Hadoop and Hive write oss://key:secret@bucket.oss-cn-hangzhou.aliyuncs.com/path.
_OSS_AUTHORITY = re.compile(r"^(?:[^/@]*@)?([^./]+)[^/]*")


def is_local(uri: str) -> bool:
    return uri.startswith("/")


def is_in_bucket(uri: str) -> bool:
    return uri.startswith(BUCKET_SCHEMES)


def get_scheme(location: str) -> str:
    """Return the scheme in lower case, or "" for a path."""
    match = _SCHEME.match(location)
    return match[1].lower() if match else ""


def to_absolute_uri(location: str) -> str:
    """Return the URI of a path or a bucket location, with no trailing slash."""
    scheme = get_scheme(location)
    path = location.partition("://")[2] if scheme else location
    if scheme in ("", "file"):
        # Links are not resolved, so images under a `latest` link keep their URIs when it moves.
        return to_uri(os.path.abspath(path))  # noqa: PTH100
    if scheme in ("s3", "s3a"):
        return "s3://" + path.rstrip("/")
    if scheme == "oss":
        return "oss://" + _OSS_AUTHORITY.sub(r"\1", path).rstrip("/")
    raise InputError(f"{redact_urls(location)} is neither a path nor an s3:// or oss:// address")
