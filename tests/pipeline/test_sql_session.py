"""Both SQL engines behind one interface."""

import hashlib

import pyarrow as pa
import pytest

from mser_ocr.errors import InputError, UserError
from mser_ocr.pipeline.sql.duckdb_session import DuckDbSession
from mser_ocr.pipeline.sql.engines import MAX_DUCKDB_BYTES, open_session
from mser_ocr.pipeline.sql.spark_session import SparkSqlSession
from mser_ocr.settings import Settings, load_settings
from mser_ocr.tables.arrow import from_parquet
from mser_ocr.tables.output import Output

SCHEMA = pa.schema({"name": pa.string(), "number": pa.int64()})


@pytest.fixture(params=["duckdb", "spark"])
def session(request, cluster, tmp_path):
    settings = load_settings(None, spark={"sql_engine": request.param})
    with (
        open_session(Output.open(str(tmp_path), create=True), settings, cluster) as session,
    ):
        yield session


def test_partitions_depend_only_on_the_key(session):
    def read_rows(start):
        numbers = range(start, start + 3)
        yield pa.table({"number": numbers, "name": [f"图{number}" for number in numbers]})

    session.register_tasks("numbers", [0, 3], read_rows, SCHEMA)
    session.map_batches("copies", "SELECT * FROM numbers", lambda batch: batch, SCHEMA)
    uris = [session.output.get_part_uri("numbers", 1, index) for index in range(9)]
    assert session.write_parts("SELECT * FROM copies", "name", uris, SCHEMA) == 6
    for index, uri in enumerate(uris):
        names = from_parquet(session.output.store.get(uri).data)["name"].to_pylist()
        assert sorted(names) == [
            name
            for name in (f"图{number}" for number in range(6))
            if int(hashlib.md5(name.encode()).hexdigest()[:8], 16) % 9 == index
        ]


def test_a_task_error_reaches_the_driver_with_its_type(session):
    def read_rows(task):
        yield pa.table({"name": ["a"], "number": [1]})
        raise InputError(f"row {task} is invalid")

    with pytest.raises(InputError, match=r"^row 7 is invalid$"):
        session.register_tasks("numbers", [7], read_rows, SCHEMA)
    with pytest.raises(InputError, match=r"^row 8 is invalid$"):
        session.run_tasks([8], lambda task: list(read_rows(task)))


def test_a_failed_source_writes_no_partial_file(cluster, tmp_path):
    output = Output.open(str(tmp_path), create=True)
    session = SparkSqlSession(output, cluster, 0)
    unreadable = output.store.stat(output.get_uri("format.json"))._replace(uri=f"{tmp_path}/gone")
    session.register_files("numbers", [unreadable], SCHEMA)
    with pytest.raises(UserError, match="gone"):
        session.write_parts("SELECT * FROM numbers", "name", [output.get_uri("part")], SCHEMA)
    assert output.store.stat(output.get_uri("part")) is None


def test_a_literal_stays_text(session):
    text = "it's \\n ${env:HOME} \\u0041 -- 图"
    assert session.fetch_rows(f"SELECT {session.quote_literal(text)} AS text") == [{"text": text}]


def test_large_inputs_select_spark(cluster, tmp_path):
    output = Output.open(str(tmp_path), create=True)
    for options, expected in (
        ({}, DuckDbSession),
        ({"input_bytes": MAX_DUCKDB_BYTES}, SparkSqlSession),
        ({"needs_spark": True}, SparkSqlSession),
    ):
        with open_session(output, Settings(), cluster, **options) as session:
            assert type(session) is expected


def test_a_user_query_must_be_one_select(cluster, tmp_path):
    session = SparkSqlSession(Output.open(str(tmp_path), create=True), cluster, 0)
    assert session.register_spark_query("input", "-- a\nSELECT ';' AS uri; -- b\n").names == ["uri"]
    for query in ("DROP VIEW input", "SELECT * FROM absent"):
        with pytest.raises(InputError, match="the input query is invalid"):
            session.register_spark_query("other", query)
    assert session.fetch_rows("SELECT * FROM input") == [{"uri": ";"}]
