import io
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from mser_ocr.errors import InputError
from mser_ocr.tables.output import Output
from mser_ocr.tables.query import print_query


@pytest.fixture
def output(tmp_path, monkeypatch):
    output = Output.open(str(tmp_path / "data/输出"), create=True)
    (tmp_path / "link").symlink_to(output.root)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    return output


def read_files(output):
    return {path: path.read_bytes() for path in Path(output.root).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "query",
    [
        "COPY (SELECT '顶级') TO '{root}/format.json'",
        "copy images to/* comment */'data/../data/输出/format.json' (FORMAT csv)",
        "COPY images TO 'link/format.json'",
        "COPY images TO 'file://{root}/format.json'",
        'COPY images TO "~/link/new.csv"',
        "COPY images TO 'data' (PARTITION_BY status, OVERWRITE)",
        "SELECT 1; COPY (FROM images WHERE uri SIMILAR TO 'a') TO $${root}/format.json$$",
        "EXPLAIN ANALYZE COPY images TO '{root}/format.json'",
        "WITH copied AS (COPY images TO '{root}/format.json') SELECT 1",
        "EXPORT DATABASE '{root}'",
        "ATTACH '{root}/new.db' AS new",
    ],
)
def test_refuses_to_write_inside_output(output, query):
    before = read_files(output)
    with pytest.raises(InputError, match="outside OUTPUT"):
        print_query(output, query.format(root=output.root), "table")
    assert read_files(output) == before


def test_copies_to_a_sibling_of_output(output):
    print_query(output, "COPY (SELECT '顶级' AS copy) TO 'data/输出.csv' -- comment", "table")
    assert Path("data/输出.csv").read_text() == "copy\n顶级\n"


def test_copies_to_s3_but_not_inside_an_s3_output(s3, bucket):
    output = Output.open(f"s3://{bucket}/out", create=True)
    print_query(output, f"COPY (SELECT 7 AS n) TO 's3://{bucket}/out.parquet'", "table")
    data = s3.get_object(Bucket=bucket, Key="out.parquet")["Body"].read()
    assert pq.read_table(io.BytesIO(data)).to_pylist() == [{"n": 7}]

    partitioned = f"COPY (SELECT 7 AS n, 1 AS k) TO 's3://{bucket}/parts' (PARTITION_BY k)"
    print_query(output, partitioned, "table")
    assert s3.list_objects_v2(Bucket=bucket, Prefix="parts/k=1/")["KeyCount"] == 1
    with pytest.raises(InputError, match="outside OUTPUT"):
        print_query(output, f"COPY images TO 's3a://{bucket}/out/format.json'", "table")


@pytest.mark.parametrize("style", ["csv", "jsonl"])
def test_reports_an_error_in_mid_result(output, style):
    query = "SELECT if(i < 50000, '1', 'x')::INT AS n, repeat('a', 200) FROM range(60000) t(i)"
    with pytest.raises(InputError, match="Could not convert string 'x'"):
        print_query(output, query, style)


def test_writes_non_finite_numbers_as_json_null(output, capsys):
    query = "SELECT 'nan'::DOUBLE AS a, ['inf'::DOUBLE, 1.5] AS b, {'c': '-inf'::FLOAT} AS c"
    print_query(output, query, "jsonl")
    assert json.loads(capsys.readouterr().out) == {"a": None, "b": [None, 1.5], "c": {"c": None}}
