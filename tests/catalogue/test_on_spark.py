"""The same inputs on Spark SQL, where executors do the work."""

import pytest

from mser_ocr.errors import InputError
from tests.support import write_file


def test_a_query_goes_through_the_same_columns_and_cells(tmp_path, load_input, cluster):
    write_file(tmp_path / "a.jpg", b"image")
    query = """-- 今日商品
        SELECT 9007199254740993 AS `商品ID`, current_date() AS updated, '红茶' AS `货名`,
            array('a.jpg', '//a.example/1.jpg') AS images, '<img src="/b.jpg">' AS description;
    """
    write_file(tmp_path / "q.sql", query)
    options = {"cluster": cluster, "columns": ["title=货名"]}
    assert load_input(tmp_path / "q.sql", "listing_id, title, uri, size", **options) == [
        ("9007199254740993", "红茶", f"{tmp_path}/a.jpg", 5),
        ("9007199254740993", "红茶", "https://a.example/1.jpg", None),
    ]
    write_file(tmp_path / "q.sql", "SELECT 1 AS price")
    with pytest.raises(InputError, match="Headers: price"):
        load_input(tmp_path / "q.sql", cluster=cluster)


def test_bad_manifests_raise_their_input_errors(tmp_path, load_input, cluster):
    write_file(tmp_path / "in/a.csv", "listing_id,uri\n1,/a\n")
    write_file(tmp_path / "in/b.csv", "listing_id,uri\n1,/b\n")
    with pytest.raises(InputError, match="differ on 1"):
        load_input(tmp_path / "in", cluster=cluster)
    write_file(tmp_path / "in/b.csv", "listing_id,uri\n1E+11,/b\n")
    with pytest.raises(InputError, match=r"b\.csv, row 2: .* lost digits"):
        load_input(tmp_path / "in", cluster=cluster)


def test_a_prefix_is_listed_by_several_tasks(bucket, load_input, cluster):
    uris = [f"s3://{bucket}/in/{key}" for key in ("a.jpg", "b/1.jpg", "b/c/2.jpg", "d/3.jpg")]
    for uri in uris:
        write_file(uri, b"image")
    assert load_input(f"s3://{bucket}/in", "uri", cluster=cluster) == [(uri,) for uri in uris]
