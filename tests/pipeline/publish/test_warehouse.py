import json
import os
import subprocess
import sys
from datetime import date

import pyarrow.parquet as pq
import pytest

from mser_ocr.errors import InputError
from mser_ocr.pipeline.publish import compaction, job
from mser_ocr.pipeline.publish.warehouse_tables import build_ddl
from mser_ocr.storage.stores import Stores
from mser_ocr.tables.arrow import from_parquet
from mser_ocr.tables.output import Output
from tests.shop import Shop, draw_text_image

DAY = date(2027, 3, 16)
# Hive support cannot be added to a running session, so this needs a JVM of its own.
HIVE_QUERIES = """
import json, sys
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[1]").enableHiveSupport().config(map={
    "spark.ui.enabled": "false",
    "spark.driver.defaultJavaOptions": "-Duser.timezone=UTC -XX:TieredStopAtLevel=1",
    "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
}).getOrCreate()
for statement in json.load(sys.stdin):
    if rows := spark.sql(statement).collect():
        print(json.dumps(sorted(rows), default=str))
"""


def publish_tables(shop, day=DAY):
    return job.run_publish(shop.output, shop.settings, shop.cluster, day)


def read_partition(shop, table):
    [file] = shop.output.store.walk(shop.output.get_uri(f"warehouse/{table}/dt={DAY}"))
    return from_parquet(shop.output.store.get(file.uri).data)


def create_audited_shop(root, cluster):
    shop = Shop(str(root), cluster)
    shop.show_text("a.jpg", "顶级面料")
    shop.list_image("1", "a.jpg", title="毛巾")
    shop.fail_reading("broken.jpg", "not_an_image")
    shop.list_image("1", "broken.jpg", title="毛巾")
    shop.run_night()
    shop.record_verdict("true", "confirmed")
    return shop


def test_a_partition_is_replaced_whole_or_not_at_all(root, cluster, monkeypatch):
    monkeypatch.setattr(job, "_ROWS_PER_STAGED_PART", 1)
    shop = create_audited_shop(root, cluster)
    assert publish_tables(shop).rows == {"hits": 1, "listing_text": 2}
    before = read_partition(shop, "hits")
    shop.show_text("a.jpg", "优质面料")
    shop.run_night()

    def fail_after_one_part(parts):
        yield next(parts)
        raise OSError("disk full")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr(job, "iter_row_groups", fail_after_one_part)
        publish_tables(shop)
    assert read_partition(shop, "hits") == before

    publish_tables(shop)
    columns = ["seller_id", "state", "verdict", "box_x1"]
    assert read_partition(shop, "hits").select(columns).to_pylist() == [
        {"seller_id": "s1", "state": "fixed", "verdict": "confirmed", "box_x1": 280}
    ]
    assert sorted(read_partition(shop, "listing_text")["text"].to_pylist()) == ["", "优质面料"]


def test_credentials_in_a_url_are_not_published(tmp_path, cluster):
    shop = Shop(str(tmp_path), cluster)
    shop.add_reading("http://127.0.0.1:1/a.jpg?key=SECRET", draw_text_image("顶级")[1], "hash")
    shop.run_night()
    publish_tables(shop)
    for table in ("hits", "listing_text"):
        rows = pq.read_table(shop.output.get_uri(f"warehouse/{table}")).to_pylist()
        assert [row["uri"] for row in rows] == ["http://127.0.0.1:1/a.jpg"]
        assert "SECRET" not in str(rows)


def test_publishing_compacts_when_enough_runs_have_accumulated(tmp_path, cluster, monkeypatch):
    monkeypatch.setattr(compaction, "_MAX_UNCOMPACTED_RUNS", 2)
    shop = create_audited_shop(tmp_path, cluster)
    assert publish_tables(shop).compaction is None
    shop.run_extract()
    assert publish_tables(shop).compaction.startswith("present/run=2/")
    assert not shop.output.list_parquet_files("staging")


def test_hive_reads_the_tables_through_the_printed_ddl(tmp_path, cluster):
    shop = create_audited_shop(tmp_path / "seller's 数据", cluster)
    publish_tables(shop)
    queries = [
        "SELECT dt, title, state, verdict, box_x0, score, unreadable, first_seen "
        "FROM mser_ocr.hits",
        "SELECT text, error_code FROM mser_ocr.listing_text",
    ]
    statements = build_ddl(shop.output, "hive", "mser_ocr") * 2
    statements += [*queries, "SET spark.sql.hive.convertMetastoreParquet = false", *queries]
    process = subprocess.run(
        [sys.executable, "-c", HIVE_QUERIES],
        input=json.dumps(statements),
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"TZ": "UTC"},
    )
    assert process.returncode == 0, process.stderr[-3000:]

    [(first_seen,)] = shop.query_rows(
        "SELECT strftime(first_seen, '%Y-%m-%d %H:%M:%S.%f') FROM hits"
    )
    expected = [
        [[str(DAY), "毛巾", "new", "confirmed", 200, 1.0, False, first_seen]],
        [["", "not_an_image"], ["顶级面料", None]],
    ]
    results = [json.loads(line) for line in process.stdout.splitlines()]
    assert results[:2] == expected  # Spark's reader
    assert results[3:] == expected  # Hive's SerDe


def test_the_ddl_names_each_engines_location():
    output = Output("s3://bucket/it's", Stores())
    assert r"LOCATION 's3a://bucket/it\'s/warehouse/hits'" in build_ddl(output, "hive", "shop")[1]
    assert "= 's3://bucket/it''s/warehouse/hits'" in build_ddl(output, "trino", "shop")[1]
    with pytest.raises(InputError, match="--database"):
        build_ddl(output, "hive", "a; DROP TABLE b")
