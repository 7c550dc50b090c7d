"""The tables that `extract` writes. docs/nightly.md explains each one."""

import pyarrow as pa

from mser_ocr.page import OUT_OF_MEMORY, Page
from mser_ocr.tables.arrow import TIMESTAMP, make_schema, make_string_fields, to_arrow_type

# These failures say nothing about the image, so they do not hide an earlier reading of it.
TRANSIENT_CODES = ("fetch_failed", "access_denied", "crashed", "timed_out", OUT_OF_MEMORY)
# Every run retries these.
RETRYABLE_CODES = (*TRANSIENT_CODES, "not_found", "host_not_allowed")

_LISTINGS = make_schema(
    *make_string_fields("listing_id", "seller_id", "category", "uri", "title", "listing_key"),
    ("is_ended", pa.bool_()),
)
EXTRACT_SCHEMAS = {
    "images": make_schema(
        *make_string_fields("uri"),
        *to_arrow_type(Page),
        *make_string_fields("content_hash", "etag"),
        ("size", pa.int64()),
        *make_string_fields("model"),
        ("read_at", TIMESTAMP),
        # The decoder version and limits under which the image was refused or read in part.
        *make_string_fields("limits"),
        # The store's version of the bytes. Set only if the input's version cannot be trusted.
        *make_string_fields("validator"),
    ),
    "removals": make_schema(*make_string_fields("uri")),
    # All rows of each listing that a run changed. A listing that is ended, or shows no image,
    # has one row with no uri.
    "listings": _LISTINGS,
    # In compactions only: the latest `listings` rows that are not in the `listings` view.
    "listing_markers": _LISTINGS,
    # Which images (by uri) and listings (by listing_key) each input names.
    "memberships": make_schema(
        ("input_id", pa.int32()),
        ("is_listing", pa.bool_()),
        *make_string_fields("member"),
        ("is_current", pa.bool_()),
    ),
    # A later `images.validator`, from a revalidation that downloaded the same bytes.
    "validators": make_schema(*make_string_fields("uri", "validator")),
    # The signed URL of an image whose `uri` omits the signature.
    "fetch_urls": make_schema(*make_string_fields("uri", "fetch_url")),
}
