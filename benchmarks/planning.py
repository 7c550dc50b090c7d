"""Time and driver memory of a night in which 1% of the known images have changed, OCR aside.

    python benchmarks/planning.py 1000000 10000000 [--duckdb]

The input is a Parquet manifest with ETags and listings, given with --snapshot. OUTPUT holds one
uncompacted run. The night runs on Spark SQL in its own process, and ends when its plan is stored
and its listing rows are published.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import psutil

from mser_ocr.pipeline.extract.job import publish_staged_rows
from mser_ocr.pipeline.extract.plan import ExtractPlan, InputRecord
from mser_ocr.pipeline.extract.planner import draft_plan
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.settings import load_settings
from mser_ocr.tables.arrow import conform_to_schema, to_parquet
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.schemas import SCHEMAS

ROWS = """CREATE MACRO generate_rows(first, last) AS TABLE
    SELECT i, '/images/' || md5(i::TEXT) || '.jpg' AS uri, md5('e' || i) AS etag,
        50000 + i % 200000 AS size, (i // 5)::TEXT AS listing_id, 's' || i // 500 AS seller_id,
        '食品' AS category, '商品标题' || i // 5 AS title, 1 AS run_id
    FROM range(first, last) t(i)"""
# By table: the images in each file, as `extract` writes them, and the stored rows.
TABLES = {
    "images": (1000, "SELECT *, 'ok' AS status, 'model' AS model FROM {0}"),
    "listings": (200_000, "SELECT *, listing_id AS listing_key, false AS is_ended FROM {0}"),
    "memberships": (
        200_000,
        """SELECT *, 1 AS input_id, true AS is_current, 1 AS run_id FROM (
            SELECT false AS is_listing, uri AS member FROM {0}
            UNION SELECT true, listing_id FROM {0})""",
    ),
}


def prepare_output(directory, count):
    output, connection = Output.open(f"{directory}/out", create=True), duckdb.connect()
    connection.execute(ROWS)
    # Half of the changed images are replaced in place, and half move to another URI.
    connection.execute(
        f"""COPY (
            SELECT if(i % 200 = 100, uri || '.new.jpg', uri) AS uri, listing_id, seller_id,
                category, title, size, if(i % 200 = 0, md5(etag), etag) AS etag
            FROM generate_rows(0, {count})
        ) TO '{directory}/day2.parquet'"""
    )
    for table, (file_rows, query) in TABLES.items():
        for index, first in enumerate(range(0, count, file_rows)):
            source = f"generate_rows({first}, {min(count, first + file_rows)})"
            rows = connection.sql(query.format(source)).to_arrow_table()
            data = to_parquet(conform_to_schema(rows, SCHEMAS[table]))
            output.store.create(output.get_part_uri(table, 1, index), data)
    path = f"{directory}/day1.parquet"
    inputs = [InputRecord(ids=[0]), InputRecord(ids=[1], paths=[path], run_count=1, last_run=1)]
    plan = ExtractPlan(run=1, input=path, folder="", is_manifest=True, inputs=inputs)
    registry = RunRegistry(output, "extract")
    registry.create_plan(1, plan.model_dump(mode="json"))
    registry.finish_run(1, {})


def measure_night(directory, engine):
    registry = RunRegistry(Output.open(f"{directory}/out"), "extract")
    settings = load_settings(None, extract={"snapshot": True}, spark={"sql_engine": engine})
    started = time.monotonic()
    with Cluster() as cluster:
        plan = draft_plan(registry, 2, f"{directory}/day2.parquet", settings, cluster, "model")
        publish_staged_rows(registry.output, plan, cluster)
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        figures = {
            "wall_seconds": round(time.monotonic() - started),
            "processor_seconds": round(sum(sum(p.cpu_times()[:4]) for p in processes)),
            "driver_python_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        }
    print(json.dumps(figures | plan.counts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="+")
    parser.add_argument("--duckdb", action="store_true", help="instead of Spark SQL")
    parser.add_argument("--step", choices=["prepare", "measure"], help=argparse.SUPPRESS)
    parser.add_argument("--directory", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step == "prepare":
        return prepare_output(options.directory, options.counts[0])
    if options.step == "measure":
        return measure_night(options.directory, "duckdb" if options.duckdb else "spark")
    for count in options.counts:
        with tempfile.TemporaryDirectory() as directory:
            for step in ("prepare", "measure"):
                arguments = [str(count), "--step", step, "--directory", directory]
                arguments += ["--duckdb"] * options.duckdb
                subprocess.run([sys.executable, __file__, *arguments], check=True)


if __name__ == "__main__":
    main()
