"""Conversions between dataclasses, Arrow and Parquet."""

import dataclasses
import types
import typing
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

FORMAT_VERSION = 2
BOX = pa.list_(pa.int32())
TIMESTAMP = pa.timestamp("us", "UTC")
_SCALARS = {str: pa.string(), int: pa.int32(), float: pa.float64(), bool: pa.bool_()}


def to_arrow_type(hint: Any) -> pa.DataType:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if dataclasses.is_dataclass(hint):
        return pa.struct(
            {name: to_arrow_type(t) for name, t in typing.get_type_hints(hint).items()}
        )
    if origin is list:
        return pa.list_(to_arrow_type(arguments[0]))
    if origin in (typing.Union, types.UnionType):
        return to_arrow_type(arguments[0])
    return _SCALARS[str if origin is typing.Literal else hint]


def from_arrow(column: pa.Array, hint: Any) -> list[Any]:
    """Convert a column to objects of type `hint`, field by field, which is faster than by row.

    A field that is null or absent, as in an older format, gets its default.
    """
    if dataclasses.is_dataclass(hint):
        column, field_types = column.cast(to_arrow_type(hint)), typing.get_type_hints(hint)
        fields = (
            from_arrow(_fill_default(column.field(field.name), field), field_types[field.name])
            for field in dataclasses.fields(hint)
        )
        constructor: Any = hint
        return list(map(constructor, *fields, strict=True))
    if typing.get_origin(hint) is list:
        items = from_arrow(column.flatten(), typing.get_args(hint)[0])
        offsets = column.offsets.to_numpy()
        return [items[start:end] for start, end in pairwise((offsets - offsets[0]).tolist())]
    return column.to_numpy(zero_copy_only=False).tolist()


def _fill_default(column: pa.Array, field: dataclasses.Field[Any]) -> pa.Array:
    has_default = field.default is not dataclasses.MISSING
    return column.fill_null(field.default) if has_default and column.null_count else column


def conform_to_schema(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Select and cast the columns of `schema`. Absent columns and nested fields become null."""
    columns = [
        table[field.name].cast(field.type)
        if field.name in table.column_names
        else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def make_schema(*columns: Any) -> pa.Schema:
    # The run is a column as well as a directory name, so that compacted files keep it.
    return pa.schema([*columns, ("run_id", pa.int32())], {"mser_ocr.format": str(FORMAT_VERSION)})


def make_string_fields(*names: str) -> list[pa.Field]:
    return [pa.field(name, pa.string()) for name in names]


def make_integer_fields(*names: str) -> list[pa.Field]:
    return [pa.field(name, pa.int32()) for name in names]


def to_parquet(table: pa.Table) -> bytes:
    """Serialize in memory, because an interrupted writer would leave a valid but short file."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    data: bytes = sink.getvalue().to_pybytes()
    return data


def from_parquet(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
