"""A missing file is an error that names it, and `repair` restores the views."""

import shutil
from pathlib import Path

import pytest

from mser_ocr.errors import UserError
from mser_ocr.pipeline.extract.repair import repair_extract
from mser_ocr.tables.output import Output
from tests.nights import FakeEngineProvider

ROWS = "a,1,S1 c,3,S1 d,4,S1"
VIEWS = "SELECT count(*) FROM listing_images, memberships"


@pytest.fixture
def market(market):
    for name in "abcd":
        market.upload(name)
    market.export("m.csv", "a,1,S1 b,2,S1 c,3,S1")
    market.extract("m.csv", shard_size=1)
    market.export("m.csv", ROWS)
    market.extract("m.csv", snapshot=True)
    return market


def run_repair(market):
    engines = FakeEngineProvider(market.build_settings(), "fake")
    return list(repair_extract(Output.open(market.output), market.cluster, engines))


def assert_is_whole(market):
    assert market.get_images() == {name: name for name in "acd"}
    assert market.get_listings() == ROWS


def test_the_files_of_a_run_are_rebuilt(market):
    names = ["images/run=1/part-00002", "removals/run=2/part-00000", "listings/run=2/part-00000"]
    for name in names:
        path = Path(market.output, f"{name}.parquet")
        path.unlink()
        with pytest.raises(UserError, match=f"{path} is missing.*mser-ocr repair {market.output}"):
            market.query(VIEWS)
        assert run_repair(market) == [f"Rebuilt {path}."]
    shutil.rmtree(Path(market.output, "images"))
    with pytest.raises(UserError, match="and 2 more files are missing"):
        market.extract("m.csv")
    assert len(run_repair(market)) == 4
    assert run_repair(market) == []
    assert_is_whole(market)


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_damaged_compaction_is_withdrawn_or_refilled_by_the_next_night(market, is_pruned):
    market.compact()
    if is_pruned:
        for directory in Path(market.output).glob("runs/extract/*/*/"):
            shutil.rmtree(directory)
        shutil.rmtree(Path(market.output, "images"))
    next(Path(market.output).glob("present/*/*/images/*.parquet")).unlink()
    with pytest.raises(UserError, match=r"present/run=2/.* is missing"):
        market.query(VIEWS)
    [action] = run_repair(market)
    assert ("are lost. It is now empty" in action) == is_pruned
    assert market.extract("m.csv").planned == (3 if is_pruned else 0)
    assert_is_whole(market)
