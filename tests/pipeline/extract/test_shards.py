from hypothesis import given, settings
from hypothesis import strategies as st

from mser_ocr.pipeline.extract import planner, shards


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 15), max_size=60), st.integers(1, 6))
def test_each_image_is_in_one_shard_with_its_probable_copies(versions, shard_size):
    rows = [
        {"uri": f"s3://b/{n}", "etag": f"e{version}", "size": 1}
        for n, version in enumerate(sorted(versions))
    ]
    result = list(shards.split_into_shards(rows, shard_size))
    assert [row for shard in result for row in shard] == rows
    version_counts = [len({row["etag"] for row in shard}) for shard in result]
    assert sum(version_counts) == len(set(versions))
    assert all(0 < count <= shard_size for count in version_counts)


def test_a_plan_with_many_buckets_and_parts_loses_no_row(market, monkeypatch):
    monkeypatch.setattr(shards, "_BUCKET_ROWS", 7)
    monkeypatch.setattr(planner, "_PART_ROWS", 4)
    names = [f"{n}{'x' * min(n, 20)}" for n in range(40)]
    for name in names:
        market.upload(name)
    market.export("m.csv", " ".join(f"{name},{name},S" for name in names))
    assert market.extract("m.csv", shard_size=3).shards >= 14
    assert market.get_images() == {name: name for name in names}
    assert market.query("SELECT count(DISTINCT listing_key) FROM listings") == [(40,)]
    assert market.query("SELECT count(*) FROM memberships") == [(80,)]
