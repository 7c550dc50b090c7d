"""The table that compaction archives for the `history` view, beside listings and removals."""

from mser_ocr.tables.arrow import make_schema, make_string_fields

# These are columns of `images`, so its files can be read as this table.
HISTORY_SCHEMAS = {
    "texts": make_schema(*make_string_fields("uri", "status", "content_hash", "text_norm"))
}
