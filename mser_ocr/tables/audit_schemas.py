"""The tables that `audit` writes. docs/audit.md explains each column."""

import pyarrow as pa

from mser_ocr.tables.arrow import (
    BOX,
    TIMESTAMP,
    make_integer_fields,
    make_schema,
    make_string_fields,
)

_STRINGS = pa.list_(pa.string())
_LISTING_FIELDS = make_string_fields(
    "listing_key", "listing_id", "seller_id", "product_category", "title"
)
_MATCH_FIELDS = [
    *make_string_fields("uri", "content_hash"),
    *make_integer_fields("width", "height"),
    *make_string_fields(
        "rule", "rule_version", "category", "level", "reason", "term", "text", "context"
    ),
    pa.field("box", BOX),
    *make_integer_fields("frame"),
    pa.field("score", pa.float64()),
]
_CLAIM_FIELDS = [
    *make_string_fields("state"),
    *make_integer_fields("since_audit"),
    *(pa.field(name, TIMESTAMP) for name in ("since", "first_seen", "fixed_at")),
    # The listing's unreadable images when the claim was last seen in it.
    pa.field("unreadable_uris", _STRINGS),
]
LISTING_COLUMNS, MATCH_COLUMNS, CLAIM_COLUMNS = (
    [field.name for field in fields] for fields in (_LISTING_FIELDS, _MATCH_FIELDS, _CLAIM_FIELDS)
)

AUDIT_SCHEMAS = {
    "matches": make_schema(*_MATCH_FIELDS, *make_integer_fields("reading_run")),
    # All rows of each listing in which the audit changed any.
    "listing_hits": make_schema(
        *_LISTING_FIELDS,
        *_MATCH_FIELDS,
        ("unreadable", pa.bool_()),
        ("earlier_hashes", _STRINGS),
        *_CLAIM_FIELDS,
    ),
    "evidence": make_schema(
        *make_string_fields("content_hash"),
        *make_integer_fields("frame"),
        ("box", BOX),
        *make_string_fields("path"),
        ("region", BOX),
        *make_string_fields("crop_hash", "missing"),
        ("taken_at", TIMESTAMP),
    ),
    "rules": make_schema(
        *make_string_fields("rule", "rule_version", "basis"),
        ("product_categories", _STRINGS),
        ("except_product_categories", _STRINGS),
        ("effective_from", pa.date32()),
        ("effective_until", pa.date32()),
        *make_integer_fields("severity"),
        *make_string_fields("advice"),
    ),
    "scope_exclusions": make_schema(*make_string_fields("rule", "product_category")),
}

# Read for outputs whose latest audit has format 1, and never written.
FORMAT_1_AUDIT_SCHEMAS = {
    "hit_states": make_schema(
        *make_string_fields("uri", "rule", "term", "level", "state", "content_hash"),
        *make_integer_fields("reading_run", "match_run", "since_run"),
        ("since", TIMESTAMP),
        ("first_seen", TIMESTAMP),
    ),
    "product_categories": make_schema(*make_string_fields("product_category", "folded")),
}
AUDIT_SCHEMAS |= FORMAT_1_AUDIT_SCHEMAS
