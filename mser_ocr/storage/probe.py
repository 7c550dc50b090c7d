"""Verifies that a store honours conditional writes, on which every commit depends."""

import uuid

from mser_ocr.errors import UserError
from mser_ocr.storage.base import Store


def probe_conditional_writes(store: Store, directory: str) -> None:
    """Create one file twice. Some stores accept the condition header and ignore it."""
    uri = f"{directory}/.probe-{uuid.uuid4().hex}"
    store.create(uri, b"first")
    try:
        is_safe = not store.create(uri, b"second") and store.get(uri).data == b"first"
    finally:
        store.delete(uri)
    if not is_safe:
        raise UserError(
            f"{directory} is unsafe as OUTPUT: its store ignores conditional writes, so a retried "
            "task or a second driver could overwrite results. On Aliyun OSS, use a bucket that has "
            'never had versioning, with dialect = "oss" under [s3]. Otherwise use a directory, or '
            "a store that honours If-None-Match."
        )
