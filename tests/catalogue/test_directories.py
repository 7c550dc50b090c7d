import gzip
import json

import pytest

from mser_ocr.errors import InputError, UserError
from tests.support import write_file

PNG = b"\x89PNG\r\n\x1a\n"


def write_manifests(directory, names):
    """Each manifest gives listing 1 another image, which is named by the manifest's index."""
    for index, name in enumerate(names):
        content = "" if name.endswith("_SUCCESS") else f"listing_id,uri\n1,/{index}\n"
        write_file(f"{directory}/{name}", content)


@pytest.mark.parametrize(
    ("names", "expected_indices"),
    [
        (["dt=2026-01-09/000000_0", "dt=2026-1-10/000000_0", "dt=2026-1-10/000001_0"], "12"),
        (["ds=20260109/c=a/part-0.csv", "ds=20260110/c=b/part-0.csv"], "1"),
        (["dt=9/a.csv", "dt=10/a.csv"], "1"),
        (["dt=20260109/hour=9/a.csv", "dt=20260109/hour=10/a.csv"], "1"),
        (["year=2025/month=12/day=31/a.csv", "year=2026/month=1/day=1/a.csv"], "1"),
        (["商品_2026年1月9日.csv", "商品_20260110_part1.csv", "商品_20260110_part2.csv"], "12"),
        (["day9.csv", "day10.csv", "day10.csv.md5", "day10.done", "README.txt"], "1"),
        (["part-00000-20260101.csv", "part-00001-20260102.csv", "_temporary/0/part-2.csv"], "01"),
        (["dt=1/a.csv", "dt=2/a.csv", "dt=2/b.csv"], "12"),
        (["a.csv", "b.csv", "_SUCCESS", "_metadata"], "01"),
        (["dt=1/_SUCCESS", "dt=2/000000_0", "dt=3/000000_0"], "2"),
        (["items-0001.csv", "items-0002.csv"], "01"),
    ],
)
def test_the_latest_export_is_read_with_all_its_parts(
    tmp_path, load_input, names, expected_indices
):
    write_manifests(tmp_path / "in", names)
    assert load_input(tmp_path / "in") == [("1", f"/{index}") for index in expected_indices]
    assert load_input.report.is_manifest


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["monday.csv", "tuesday.csv"], "monday.csv and .*tuesday.csv differ on 1"),
        (["export.csv", "export (1).csv"], "Which one is meant"),
        (["01-02-2026.csv", "02-01-2026.csv"], "Which one is meant"),
        (["dt=01-02-2026/a.csv", "dt=02-01-2026/a.csv"], "Which one is meant"),
        (["20260101.csv", "20260102.csv", "new.csv"], "Which one is meant"),
        (["a_20260101.csv", "a_20260102.csv", "b_20260101.csv"], "Which one is meant"),
        (["dt=1/000000_0", "dt=1/_SUCCESS", "dt=2/000000_0"], "dt=2/ has no _SUCCESS"),
        (["dt=1/000000_0", "dt=1/_SUCCESS", "dt=2/_SUCCESS"], "dt=2 names no images"),
        (["_SUCCESS"], "names no images"),
        (["part-0.csv", "_delta_log/0.json"], "transactional table"),
        (["a.pdf"], "no images and no manifest"),
    ],
)
def test_an_unclear_or_incomplete_directory_is_refused(tmp_path, load_input, names, message):
    write_manifests(tmp_path / "in", names)
    with pytest.raises(InputError, match=message):
        load_input(tmp_path / "in")


def test_manifests_that_agree_are_read_together(tmp_path, load_input):
    write_file(tmp_path / "in/shop_a.csv", "listing_id,uri\n1,/a\n3,/c\n")
    write_file(tmp_path / "in/shop_b.csv", "listing_id,uri\n2,/a\n3,/c\n")
    assert set(load_input(tmp_path / "in")) == {("1", "/a"), ("2", "/a"), ("3", "/c")}


def test_one_file_with_several_partitions_is_refused(tmp_path, load_input):
    write_file(tmp_path / "m.csv", "item_id,images,dt\n1,/a,20260101\n1,/b,20260102\n")
    with pytest.raises(InputError, match=r"dt=20260101 and .*dt=20260102 differ"):
        load_input(tmp_path / "m.csv")


def test_the_latest_s3_inventory_is_read(bucket, load_input):
    prefix = f"s3://{bucket}/inventory"
    for day, etag in ((1, "zzz"), (2, "abc")):
        keys = [("%E4%B8%BB+1%2B%7C.jpg", "true"), ("old.jpg", "false"), ("a.mp4", "true")]
        rows = "".join(f'"{bucket}","{key}","{latest}","12","{etag}"\n' for key, latest in keys)
        write_file(f"{prefix}/data/{day}.csv.gz", gzip.compress(rows.encode()))
        manifest = {
            "destinationBucket": f"arn:aws:s3:::{bucket}",
            "fileFormat": "CSV",
            "fileSchema": "Bucket, Key, IsLatest, Size, ETag",
            "files": [{"key": f"inventory/data/{day}.csv.gz"}],
        }
        write_file(f"{prefix}/2026-01-0{day}T01-00Z/manifest.json", json.dumps(manifest))
        write_file(f"{prefix}/hive/dt=2026-01-0{day}-01-00/symlink.txt", "data")
    for source in (prefix, f"{prefix}/2026-01-02T01-00Z/manifest.json"):
        assert load_input(source, "uri, etag, size") == [(f"s3://{bucket}/主 1+|.jpg", "abc", 12)]
        assert load_input.report.skipped == 2


def test_a_mistyped_bucket_stops_the_run(s3, tmp_path, load_input):
    write_file(tmp_path / "m.csv", "uri,etag\ns3://mistyped/a.jpg,e\n")
    with pytest.raises(UserError, match="bucket mistyped does not exist"):
        load_input(tmp_path / "m.csv")


@pytest.mark.parametrize("name", ["a.png", "no-extension", "000000_0"])
def test_one_image_makes_a_directory_of_images(root, load_input, caplog, name):
    write_file(f"{root}/in/labels.csv", "uri\n/b.png\n")
    write_file(f"{root}/in/z/{name}", PNG)
    write_file(f"{root}/in/out/crops/c.jpg", PNG)
    rows = load_input(f"{root}/in", "uri, size", output=f"{root}/in/out")
    assert rows == [(f"{root}/in/z/{name}", len(PNG))]
    assert load_input.report == (False, 1, 0)
    assert "labels.csv" in caplog.text


def test_a_directory_that_had_images_is_never_one_of_manifests(tmp_path, load_input):
    write_file(tmp_path / "in/label.txt", "text")
    assert load_input(tmp_path / "in", had_images=True) == []


def test_input_can_be_inside_output(root, load_input):
    write_file(f"{root}/photos/a.png", PNG)
    assert load_input(f"{root}/photos", "uri", output=root) == [(f"{root}/photos/a.png",)]
    with pytest.raises(InputError, match="INPUT and OUTPUT are both"):
        load_input(root, output=root)


def test_output_is_left_out_whichever_links_lead_to_it(tmp_path, load_input):
    write_file(tmp_path / "real/a.png", PNG)
    write_file(tmp_path / "real/out/crops/ab/c.jpg", PNG)
    (tmp_path / "real/evidence").symlink_to("out/crops/ab")
    (tmp_path / "real/unmounted").symlink_to("missing")
    (tmp_path / "in").symlink_to("real")
    rows = load_input(tmp_path / "in", "uri, size", output=tmp_path / "real/out")
    assert rows == [(f"{tmp_path}/in/a.png", len(PNG)), (f"{tmp_path}/in/unmounted", None)]
