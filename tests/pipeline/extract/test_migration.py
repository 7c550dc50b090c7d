"""Format 1 recorded no inputs, so the first run infers them from the earlier runs."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from mser_ocr.errors import UserError


def edit_json(path, edit):
    path.write_text(json.dumps(edit(json.loads(path.read_text()))))


def convert_to_format_1(output):
    new_keys = ("inputs", "bucket_shards", "parts", "memberships", "fetch_urls")

    def remove_new_keys(value):
        if not isinstance(value, dict):
            return value
        return {key: remove_new_keys(item) for key, item in value.items() if key not in new_keys}

    edit_json(output / "format.json", lambda _: {"format_version": 1})
    for path in output.glob("runs/extract/*/*.json"):
        edit_json(path, remove_new_keys)
    for path in output.glob("listings/*/*.parquet"):
        rows = pq.ParquetFile(path).read()
        rows = rows.filter(rows["listing_id"].is_valid())
        pq.write_table(rows.drop_columns(["title", "listing_key", "is_ended"]), path)
    shutil.rmtree(output / "memberships")


@pytest.fixture
def market(market):
    for name in ["photos/z", *"abcdefgh"]:
        market.upload(name)
    market.extract("photos")
    for name, rows in (
        ("monday.csv", "a,1,S1 b,2,S1 c,3,S1 d,4,S1"),
        ("other.csv", "h,9,S9"),
        ("other.csv", "g,9,S9"),
        ("tuesday.csv", "a,1,S1 b,2,S1 c,3,S1 d,4,S1 e,5,S1"),
    ):
        market.export(name, rows)
        market.extract(name)
    convert_to_format_1(Path(market.output))
    return market


def test_a_snapshot_after_the_upgrade_removes_only_its_own_images(market):
    market.export("today.csv", "a,1,S1 b,2,S1 c,3,S1 d,4,S1")
    summary = market.extract("today.csv", snapshot=True)
    assert (summary.planned, summary.changed_listings, summary.removed) == (0, 0, 1)
    assert json.loads(Path(market.output, "format.json").read_text()) == {"format_version": 2}
    assert "h" in market.get_images()
    assert "h,," not in market.get_listings("listing_images")
    market.export("other.csv", "f,9,S9")
    assert market.extract("other.csv", snapshot=True, max_removed_share=1).removed == 2
    assert market.get_listings("listing_images") == "a,1,S1 b,2,S1 c,3,S1 d,4,S1 f,9,S9 z,,"


def test_a_missing_format_1_file_is_an_error(market):
    Path(market.output, "listings/run=3/part-00000.parquet").unlink()
    with pytest.raises(UserError, match=r"listings/run=3/part-00000\.parquet is missing"):
        market.get_listings()
