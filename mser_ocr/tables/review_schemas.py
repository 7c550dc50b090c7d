"""The append-only tables of the review. docs/review.md explains each column."""

import pyarrow as pa

from mser_ocr.tables.arrow import TIMESTAMP, make_schema, make_string_fields

REVIEW_SCHEMAS = {
    "verdicts": make_schema(
        ("sequence", pa.int64()),
        *make_string_fields(
            "content_hash", "rule", "term", "product_category", "verdict", "reviewer", "note"
        ),
        ("decided_at", TIMESTAMP),
    ),
    "notices": make_schema(
        ("sequence", pa.int64()),
        *make_string_fields(
            "seller_id", "listing_key", "listing_id", "rule", "term", "level", "issued_by"
        ),
        ("issued_at", TIMESTAMP),
        ("deadline", TIMESTAMP),
    ),
}
