"""The warehouse tables: their columns, the queries that fill them, and their DDL."""

import re
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from mser_ocr.errors import InputError
from mser_ocr.storage.urls import redact_urls
from mser_ocr.tables.arrow import TIMESTAMP, make_integer_fields, make_string_fields
from mser_ocr.tables.output import Output

type Engine = Literal["hive", "trino"]
DIRECTORY = "warehouse"
_BOX_COLUMNS = ("box_x0", "box_y0", "box_x1", "box_y1")
_LISTING_COLUMNS = ("listing_key", "listing_id", "seller_id", "product_category", "title", "uri")
_HIVE_TYPES = {
    pa.string(): "STRING",
    pa.int32(): "INT",
    pa.float64(): "DOUBLE",
    pa.bool_(): "BOOLEAN",
    TIMESTAMP: "TIMESTAMP",
}


@dataclass(frozen=True)
class WarehouseTable:
    name: str
    schema: pa.Schema
    query: str

    def flatten_rows(self, rows: pa.Table) -> pa.Table:
        """Splits `box` into four columns, and removes the credentials that a URL can hold."""
        if "box" in rows.column_names:
            for index, name in enumerate(_BOX_COLUMNS):
                rows = rows.append_column(name, pc.list_element(rows["box"], index))
        uris = pa.array([redact_urls(uri) for uri in rows["uri"].to_pylist()], pa.string())
        return rows.drop_columns("uri").append_column("uri", uris)


_HITS_SCHEMA = pa.schema(
    [
        *make_string_fields(*_LISTING_COLUMNS, "rule", "rule_version", "category", "level"),
        *make_integer_fields("severity"),
        *make_string_fields("basis", "advice", "reason", "term", "text", "context"),
        *make_integer_fields(*_BOX_COLUMNS, "frame"),
        ("score", pa.float64()),
        *make_string_fields("state"),
        *((name, TIMESTAMP) for name in ("since", "first_seen", "fixed_at")),
        ("unreadable", pa.bool_()),
        *make_string_fields("verdict", "reviewer", "note"),
        ("decided_at", TIMESTAMP),
        *make_string_fields("evidence", "content_hash"),
    ]
)
_HITS_COLUMNS = [name for name in _HITS_SCHEMA.names if name not in _BOX_COLUMNS]
WAREHOUSE_TABLES = (
    WarehouseTable(
        "hits", _HITS_SCHEMA, f"SELECT {', '.join(_HITS_COLUMNS)}, box FROM tracked_hits"
    ),
    WarehouseTable(
        "listing_text",
        pa.schema(
            [
                *make_string_fields(*_LISTING_COLUMNS, "status", "error_code", "text", "text_norm"),
                *make_integer_fields("width", "height"),
                *make_string_fields("content_hash"),
                ("read_at", TIMESTAMP),
            ]
        ),
        """SELECT l.listing_key, l.listing_id, l.seller_id, l.category AS product_category, l.title,
            l.uri, i.status, i.error.code AS error_code, i.text, i.text_norm, i.width, i.height,
            i.content_hash, i.read_at
        FROM listing_images l LEFT JOIN images i ON i.uri = l.uri""",
    ),
)


def build_ddl(output: Output, engine: Engine, database: str) -> list[str]:
    """The statements that create the tables and register their partitions. Each can be repeated."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", database):
        raise InputError(f"--database must have only letters, digits and _, not {database!r}")
    scheme, separator, path = output.get_uri(DIRECTORY).rpartition("://")
    if not separator:
        scheme = "file"
    elif (scheme, engine) == ("s3", "hive"):
        scheme = "s3a"
    build_statements = _build_hive_statements if engine == "hive" else _build_trino_statements
    return [
        f"CREATE SCHEMA IF NOT EXISTS {database}",
        *(
            statement
            for table in WAREHOUSE_TABLES
            for statement in build_statements(table, database, f"{scheme}://{path}/{table.name}")
        ),
    ]


def _build_hive_statements(table: WarehouseTable, database: str, location: str) -> list[str]:
    columns = ",\n".join(f"  `{field.name}` {_HIVE_TYPES[field.type]}" for field in table.schema)
    escaped = re.sub(r"[\\']", r"\\\g<0>", location)
    return [
        f"CREATE EXTERNAL TABLE IF NOT EXISTS {database}.{table.name} (\n{columns}\n)\n"
        f"PARTITIONED BY (`dt` STRING)\nSTORED AS PARQUET\nLOCATION '{escaped}'",
        f"MSCK REPAIR TABLE {database}.{table.name}",
    ]


def _build_trino_statements(table: WarehouseTable, database: str, location: str) -> list[str]:
    columns = ",\n".join(
        f'  "{field.name}" {_HIVE_TYPES[field.type].replace("STRING", "VARCHAR")}'
        for field in table.schema.append(pa.field("dt", pa.string()))
    )
    escaped = location.replace("'", "''")
    return [
        f"CREATE TABLE IF NOT EXISTS {database}.{table.name} (\n{columns}\n)\n"
        f"WITH (format = 'PARQUET', partitioned_by = ARRAY['dt'], external_location = '{escaped}')",
        f"CALL system.sync_partition_metadata('{database}', '{table.name}', 'FULL')",
    ]
