"""The schema of every stored table, by table name."""

from mser_ocr.tables.audit_schemas import AUDIT_SCHEMAS
from mser_ocr.tables.extract_schemas import EXTRACT_SCHEMAS
from mser_ocr.tables.history_schemas import HISTORY_SCHEMAS
from mser_ocr.tables.review_schemas import REVIEW_SCHEMAS

SCHEMAS = EXTRACT_SCHEMAS | AUDIT_SCHEMAS | REVIEW_SCHEMAS | HISTORY_SCHEMAS
