"""Listings, and several manifests in one OUTPUT."""

import pytest

from mser_ocr.errors import SafetyStop
from tests.nights import Marketplace

FOUR_LISTINGS = "a,1,S1 b,2,S1 c,3,S2 d,4,S2"


@pytest.fixture(autouse=True)
def images(market):
    for name in "abcdefgh":
        market.upload(name)


def load_manifest(market, name, rows, header="uri,listing_id,seller_id", **flags):
    market.export(name, rows, header)
    return market.extract(name, **flags)


def get_keys(market):
    return dict(market.query("SELECT parse_filename(uri), listing_key FROM listings"))


def test_a_named_listing_is_replaced_without_new_reading(market):
    header = "uri,listing_id,category,title"
    assert (
        load_manifest(market, "m.csv", "a,007,茶,绿茶 b,007,茶,绿茶 a,008,酒,黄酒", header).planned
        == 2
    )
    for expected_changes in (1, 0):
        summary = load_manifest(market, "m.csv", "b,007,药,药茶", header)
        assert (summary.planned, summary.changed_listings) == (0, expected_changes)
        assert market.query("SELECT listing_id, category, title FROM listings ORDER BY 1") == [
            ("007", "药", "药茶"),
            ("008", "酒", "黄酒"),
        ]
    assert market.extract("m.csv", snapshot=True).ended_listings == 1
    assert market.get_listings() == "b,007,"


def test_a_replaced_image_is_kept_but_not_shown(market):
    load_manifest(market, "day1.csv", "a,1,S1 c,,")
    key = get_keys(market)["a"]
    assert load_manifest(market, "day2.csv", "b,1,S1").removed == 0
    market.compact()
    assert get_keys(market) == {"b": key}
    assert sorted(market.get_images()) == ["a", "b", "c"]
    assert market.get_listings("listing_images") == "b,1,S1 c,,"
    load_manifest(market, "day3.csv", "a,,")
    assert market.get_listings("listing_images") == "a,, b,1,S1 c,,"
    assert market.get_listings() == "b,1,S1"


@pytest.mark.parametrize("header", ["uri,listing_id,seller_id", "uri,note,remark"])
def test_a_snapshot_continues_an_input_under_another_path(market, header):
    load_manifest(market, "monday.csv", FOUR_LISTINGS, header)
    summary = load_manifest(
        market, "tuesday.csv", "a,1,S1 b,2,S1 c,3,S2 e,5,S2", header, snapshot=True
    )
    assert summary.removed == 1
    assert sorted(market.get_images()) == ["a", "b", "c", "e"]


def test_a_snapshot_covers_the_daily_exports_that_it_contains(market):
    load_manifest(market, "full.csv", FOUR_LISTINGS)
    load_manifest(market, "new.csv", "e,5,S3 f,6,S3 g,7,S3")
    load_manifest(market, "weekly.csv", f"{FOUR_LISTINGS} e,5,S3 f,6,S3", snapshot=True)
    assert market.get_listings() == f"{FOUR_LISTINGS} e,5,S3 f,6,S3"
    assert "g" not in market.get_images()


@pytest.mark.parametrize("pattern", ["day{}.csv", "dt=2027-01-0{}/m.csv", "m_2027010{}0130.csv"])
def test_dated_exports_are_one_input_even_if_they_share_nothing(market, pattern):
    exports = [FOUR_LISTINGS, "e,1,S3", FOUR_LISTINGS]
    for day, rows in enumerate(exports, 1):
        absolute_rows = " ".join(f"{market.root}/{row}" for row in rows.split())
        summary = load_manifest(market, pattern.format(day), absolute_rows, snapshot=day == 3)
        assert summary.changed_listings == [4, 1, 0][day - 1]
    assert (summary.removed, market.get_listings()) == (1, FOUR_LISTINGS)


def test_a_snapshot_removes_nothing_of_other_inputs(market):
    market.upload("photos/z")
    market.extract("photos")
    load_manifest(market, "shop1.csv", FOUR_LISTINGS)
    assert load_manifest(market, "shop2.csv", "d,1,S9 e,2,S9", snapshot=True).removed == 0
    summary = load_manifest(market, "shop1.csv", "a,1,S1 b,2,S1 c,3,S2", snapshot=True)
    assert (summary.removed, summary.ended_listings) == (0, 1)
    assert market.get_listings("listing_images") == "a,1,S1 b,2,S1 c,3,S2 d,1,S9 e,2,S9 z,,"
    assert len(set(get_keys(market).values())) == 5
    assert load_manifest(market, "shop2.csv", "e,2,S9", snapshot=True).removed == 1
    assert sorted(market.get_images()) == ["a", "b", "c", "e", "z"]


def test_names_separate_inputs_that_look_alike(market):
    load_manifest(market, "m.csv", "a,1, b,2,", input_name="tmall")
    load_manifest(market, "m.csv", "c,1, d,2,", input_name="jd", snapshot=True)
    assert market.get_listings() == "a,1, b,2, c,1, d,2,"
    load_manifest(
        market, "other.csv", "e,1,", input_name="tmall", snapshot=True, max_removed_share=1
    )
    assert market.get_listings() == "c,1, d,2, e,1,"


def test_a_listing_keeps_its_key_through_a_new_seller_and_a_relisting(market):
    load_manifest(market, "m.csv", f"{FOUR_LISTINGS} e,4,S3")
    keys = get_keys(market)
    assert len(set(keys.values())) == 5
    load_manifest(market, "m.csv", "a,1,S5 b,2,S1 c,3,S2 d,4,S2", snapshot=True)
    market.compact()
    assert market.query("SELECT listing_id, seller_id FROM latest_listing_rows WHERE is_ended") == [
        ("4", "S3")
    ]
    load_manifest(market, "m.csv", "e,4,S3")
    assert get_keys(market) == keys


@pytest.mark.parametrize(
    ("rows", "header", "message"),
    [
        ("a,1,S1", "uri,listing_id,seller_id", "3 of the 4 images"),
        ("a b c d", "uri", "4 of the 4 listings"),
        ("a,1 b,2 c,3 d,4", "uri,listing_id", "2 of the 2 sellers"),
    ],
)
def test_a_damaged_snapshot_changes_nothing(market, rows, header, message):
    load_manifest(market, "day1.csv", FOUR_LISTINGS)
    with pytest.raises(SafetyStop, match=f"lacks {message}"):
        load_manifest(market, "export.csv", rows, header, snapshot=True)
    assert market.get_listings() == FOUR_LISTINGS
    market.extract("export.csv", snapshot=True, max_removed_share=1)
    assert len(market.get_listings("listing_images").split()) == len(rows.split())


def test_an_export_with_its_images_blanked_changes_nothing(market):
    load_manifest(market, "m.csv", FOUR_LISTINGS)
    with pytest.raises(SafetyStop, match="lacks 3 of the 4 listings"):
        load_manifest(market, "m.csv", "a,1,S1 ,2,S1 ,3,S2 ,4,S2")
    assert load_manifest(market, "m.csv", "a,1,S1 ,2,S1").rows_without_image == 1
    assert market.get_listings("listing_images") == "a,1,S1 c,3,S2 d,4,S2"
    assert market.query(
        "SELECT count(*) FROM latest_listing_rows WHERE is_ended AND listing_id = '2'"
    ) == [(0,)]


def test_spark_sql_plans_the_same_night_as_duckdb(market, cluster, tmp_path):
    results = []
    for engine in ("duckdb", "spark"):
        copy = Marketplace(str(tmp_path / engine), market.cluster)
        for name in "abcdefgh":
            copy.upload(name)
        load_manifest(copy, "day1.csv", f"{FOUR_LISTINGS} h,2,S1")
        load_manifest(copy, "other.csv", "g,1,S9")
        load_manifest(copy, "day2.csv", "a,1,S1 b,2,S1")
        copy.upload("a", "改了")
        if engine == "spark":
            copy = Marketplace(copy.root, cluster, "spark")
        rows = "a,1,S1 e,2,S1 c,3,S5 f,1,S7 h,, missing,6,S2"
        summary = load_manifest(copy, "day3.csv", rows, snapshot=True)
        counts = summary.model_dump(include={"planned", "removed", "errors", "changed_listings"})
        members = copy.query(
            "SELECT input_id, parse_filename(member) FROM memberships ORDER BY ALL"
        )
        results.append((counts, members, get_keys(copy), copy.get_images()))
        assert copy.get_listings("listing_images") == " ".join(sorted([*rows.split(), "g,1,S9"]))
    assert results[0] == results[1]
