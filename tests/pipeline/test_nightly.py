import json

import pytest

from mser_ocr.cli.main import main
from mser_ocr.pipeline import spark
from mser_ocr.pipeline.extract.task_engine import EngineProvider
from mser_ocr.pipeline.publish import job
from tests.image_host import serve_images
from tests.nights import FakeEngineProvider, InProcessCluster, Marketplace, encode_image
from tests.support import write_file


@pytest.fixture
def market(tmp_path):
    write_file(tmp_path / "ours.txt", "降血压\n")
    return Marketplace(str(tmp_path), InProcessCluster())


@pytest.fixture
def run_nightly(market, monkeypatch, capsys):
    """Runs the command in this process, with a fake recogniser. Returns its status and JSON."""
    monkeypatch.setattr(spark, "Cluster", InProcessCluster)
    monkeypatch.setattr(EngineProvider, "from_settings", lambda s: FakeEngineProvider(s, "fake"))
    monkeypatch.chdir(market.root)

    def run_command(source, *arguments):
        with pytest.raises(SystemExit) as exit_info:
            main(["nightly", source, "out", "--json", *arguments])
        return exit_info.value.code, json.loads(capsys.readouterr().out or "null")

    return run_command


RULES = ("--rules", "ours.txt", "--no-default-rules")


def test_later_nights_need_no_options_and_follow_the_listing(market, run_nightly):
    with serve_images() as host:

        def run_night(number, text, *arguments):
            host.routes[f"/{number}.jpg"] = encode_image(text, number)
            rows = f"图,商品ID,店铺ID,标题\n{host.url}/{number}.jpg,1,S1,茶叶\n"
            write_file(f"{market.root}/day{number}.csv", rows.encode("gbk"))
            status, summary = run_nightly(
                f"day{number}.csv", "--date", f"2027-03-0{number}", *arguments
            )
            assert (status, summary["audit"]["no_evidence"]) == (0, 0)
            assert summary["publish"]["rows"] == {"hits": 1, "listing_text": 1}

        options = ("--image-host", "127.0.0.1", "--encoding", "gbk", "--column", "uri=图")
        run_night(1, "降血压", *RULES, *options)
        run_night(2, "降血压")
        run_night(3, "绿茶")

    published = f"read_parquet('{market.output}/warehouse/hits/*/*.parquet')"
    assert market.query(f"SELECT day(dt), seller_id, title, state FROM {published} ORDER BY 1") == [
        (day, "S1", "茶叶", state) for day, state in enumerate(["new", "open", "fixed"], 1)
    ]
    assert market.query("SELECT ok, new, open, fixed, dt FROM runs ORDER BY run") == [
        (1, 1, 0, 0, "2027-03-01"),
        (1, 0, 1, 0, "2027-03-02"),
        (1, 0, 0, 1, "2027-03-03"),
    ]
    history = "SELECT listing_id, text_norm, shown_until IS NULL FROM history ORDER BY from_run"
    assert market.query(history) == [("1", "降血压", False)] * 2 + [("1", "绿茶", True)]


def test_a_rerun_after_a_failed_publication_publishes_the_hits_as_new(
    market, run_nightly, monkeypatch
):
    market.upload("in/a.jpg", "降血压")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(job, "iter_row_groups", lambda _: 1 / 0)
        run_nightly("in", *RULES)
    market.upload("in/b.jpg", "可降血压")
    assert run_nightly("in", *RULES)[1]["audit"]["states"]["new"] == 2


def test_exit_codes_tell_the_causes_apart(market, run_nightly):
    for name in "abcd":
        market.upload(f"in/{name}.jpg", "降血压", name)
    assert run_nightly("in", "--rules", "missing.txt") == (2, None)
    assert run_nightly("missing.csv", *RULES) == (2, None)

    write_file(f"{market.root}/in/broken.jpg", "not an image")
    status, summary = run_nightly("in", *RULES, "--max-failed-share", "0.1")
    assert (status, summary["publish"]["rows"]["hits"]) == (4, 4)

    for name in "abcd":
        market.delete(f"in/{name}.jpg")
    assert run_nightly("in") == (3, None)
