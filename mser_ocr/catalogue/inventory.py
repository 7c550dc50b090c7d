"""Reads the manifest.json of an S3 Inventory."""

import json
from dataclasses import replace

from mser_ocr.catalogue.splits import ManifestSplit
from mser_ocr.errors import InputError
from mser_ocr.storage.base import FileInfo
from mser_ocr.storage.stores import Stores

# A larger manifest.json is JSON Lines, which the driver must not load.
_MAX_DESCRIPTOR_BYTES = 64_000_000


def expand_inventory(split: ManifestSplit, stores: Stores) -> list[ManifestSplit]:
    """Replace S3 Inventory's manifest.json with its data files."""
    uri = split.file.uri
    if not uri.endswith("/manifest.json") or (split.file.size or 0) > _MAX_DESCRIPTOR_BYTES:
        return [split]
    data = stores.get_store(uri).get(uri).data
    if b'"destinationBucket"' not in data:
        return [split]
    try:
        manifest = json.loads(data)
        bucket = manifest["destinationBucket"].rpartition(":")[2]
        return [
            replace(
                split,
                file=FileInfo(f"s3://{bucket}/{file['key']}", None, file.get("size")),
                inventory_schema=manifest["fileSchema"],
            )
            for file in manifest["files"]
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{uri} is not a valid S3 Inventory manifest: {error!r}") from error
