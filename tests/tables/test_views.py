import json
import shutil
from dataclasses import asdict

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyspark.sql import SparkSession

from mser_ocr.errors import UserError
from mser_ocr.page import Char, Line, Page
from mser_ocr.pipeline.publish.compaction import compact_output
from mser_ocr.tables.arrow import to_parquet
from mser_ocr.tables.audit_catalog import build_query_catalog
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.schemas import SCHEMAS
from mser_ocr.tables.spark_views import register_views
from tests.support import query_rows, run_cli, write_file

TIME = "2027-01-01T00:00:00+00:00"


def make_reading(uri, text, etag="a"):
    chars = [Char(char, 1.0, [n, 0, n + 1, 1]) for n, char in enumerate(text)]
    page = Page.from_lines(9, 9, [Line(text, 1.0, [0] * 8, 0, chars)], [])
    return asdict(page) | {"uri": uri, "etag": etag}


def make_failure(uri, etag):
    return asdict(Page.from_error("fetch_failed", "")) | {"uri": uri, "etag": etag}


def add_run(output, **tables):
    registry = RunRegistry(output, "extract")
    run = registry.get_latest_run() + 1
    registry.create_plan(run, {"planned_at": TIME})
    for name, rows in tables.items():
        table = pa.Table.from_pylist([row | {"run_id": run} for row in rows], SCHEMAS[name])
        output.store.create(output.get_part_uri(name, run, 0), to_parquet(table))
    registry.finish_run(run, {"run": run, "planned_at": TIME, "finished_at": TIME})


EVENTS = st.tuples(st.sampled_from(["read", "fail", "remove"]), st.sampled_from(["a", "b", None]))


@settings(derandomize=True, deadline=None, max_examples=6)
@given(st.lists(st.tuples(st.lists(EVENTS, min_size=12, max_size=12), st.booleans()), max_size=6))
def test_the_images_view_is_the_same_with_or_without_compaction(tmp_path_factory, nights):
    output = Output.open(str(tmp_path_factory.mktemp("out")), create=True)
    expected = {}
    for run, (events, compacted) in enumerate(nights, 1):
        images, removals = [], []
        for uri, (event, etag) in zip("abcdefghijkl", events, strict=True):
            if event == "remove":
                removals.append({"uri": uri})
                expected.pop(uri, None)
            elif event == "read":
                images.append(make_reading(uri, "字", etag or "a"))
                expected[uri] = ("ok", etag or "a", run)
            else:
                images.append(make_failure(uri, etag))
                status, stored_etag, _ = expected.get(uri, (None, None, None))
                if status != "ok" or etag not in (None, stored_etag):
                    expected[uri] = ("failed", etag, run)
        add_run(output, images=images, removals=removals)
        if compacted:
            compact_output(output)
    rows = query_rows(output.root, "SELECT uri, status, etag, run_id FROM images ORDER BY uri")
    assert rows == [(uri, *row) for uri, row in sorted(expected.items())]


def test_an_interrupted_compaction_changes_nothing(tmp_path, monkeypatch):
    output = Output.open(str(tmp_path), create=True)
    add_run(output, images=[make_reading("a", "旧"), make_reading("b", "留")])
    add_run(output, images=[make_reading("a", "新")])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Output, "create_json", lambda *_: 1 / 0)
        compact_output(output)
    assert query_rows(tmp_path, "SELECT text FROM images ORDER BY uri") == [("新",), ("留",)]
    published = run_cli("compact", tmp_path).stdout.strip()
    assert sorted(pq.read_table(f"{published}/images")["text"].to_pylist()) == ["新", "留"]
    shutil.rmtree(tmp_path / "images")  # queries no longer open the nightly files
    assert query_rows(tmp_path, "SELECT text FROM images ORDER BY uri") == [("新",), ("留",)]


def test_spark_has_the_same_views(cluster, tmp_path):
    output = Output.open(str(tmp_path / "it's [odd] run=9"), create=True)
    listing = {"listing_id": "1", "uri": "a"}
    add_run(output, images=[make_reading("a", "旧"), make_reading("b", "留下")], listings=[listing])
    add_run(output, images=[make_reading("a", "新的"), make_failure("b", "a")])
    spark = SparkSession(cluster.context)
    spark.conf.set("spark.sql.shuffle.partitions", 1)
    register_views(spark, output.root)
    for sql in (
        "SELECT uri, line_no, char_no, text, box FROM chars ORDER BY 1, 3",
        "SELECT listing_id, text FROM listings JOIN lines USING (uri)",
    ):
        assert (
            [tuple(row) for row in spark.sql(sql).collect()] == query_rows(output.root, sql) != []
        )


def test_sql_prints_text_as_text(root):
    add_run(
        Output.open(root, create=True),
        images=[make_reading("a", "=1+[red]\x1b"), make_reading("b", "ＶＩＰ專區")],
    )
    sql = "SELECT text FROM lines WHERE uri = 'a'"
    assert run_cli("sql", root, sql, "--format", "csv").stdout == "text\n'=1+[red]\x1b\n"
    assert "=1+[red]\ufffd" in run_cli("sql", root, sql).stdout
    sql = "SELECT uri, read_at, 1.5 AS n FROM images WHERE text_norm LIKE '%vip专区%'"
    printed = run_cli("sql", root, sql, "--format", "jsonl").stdout
    assert json.loads(printed) == {"uri": "b", "read_at": None, "n": 1.5}


def test_a_query_on_the_text_alone_does_not_touch_the_audit(tmp_path):
    output = Output.open(str(tmp_path), create=True)
    assert (
        "listing_hits"
        not in build_query_catalog(output, "select * from LINES join listings using (uri)").files
    )
    for sql in ("FROM images JOIN Hits USING (uri)", "SHOW TABLES"):
        assert "listing_hits" in build_query_catalog(output, sql).files


def test_a_later_format_is_refused(tmp_path):
    write_file(tmp_path / "format.json", '{"format_version": 99}')
    with pytest.raises(UserError, match="upgrade"):
        Output.open(str(tmp_path), create=True)


def test_a_query_can_start_with_a_comment(tmp_path):
    add_run(Output.open(str(tmp_path), create=True), images=[make_reading("a", "正品")])
    done = run_cli("sql", tmp_path, "-- a = b\nSELECT text FROM images", "--format", "csv")
    assert done.stdout.split() == ["text", "正品"]
