"""Failures, refusals and revalidation: no image escapes, and no failure stops later nights."""

from pathlib import Path

import pytest

from mser_ocr.errors import TooManyFailures
from mser_ocr.page import OUT_OF_MEMORY, Page
from mser_ocr.pipeline.extract import changes
from mser_ocr.pipeline.extract.summary import check_failures
from tests.image_host import serve_images
from tests.nights import FakeEngine, encode_image
from tests.support import write_file

HOSTS = ["127.0.0.1"]


@pytest.fixture
def host():
    with serve_images() as server:
        yield server


@pytest.mark.parametrize("max_failed_share", [None, 0.1])
def test_dead_links_fail_only_their_first_night(market, max_failed_share):
    settings = market.build_settings(max_failed_share=max_failed_share)
    market.upload("a.jpg")
    market.export("m.csv", " ".join(["a.jpg", *(f"dead{n}.jpg" for n in range(10))]), "uri")
    with pytest.raises(TooManyFailures, match="10 of run 1's 11 images failed"):
        check_failures([market.extract("m.csv")], settings)
    summary = market.extract("m.csv")
    assert (summary.failed, summary.failed_again) == (10, 10)
    check_failures([summary], settings)


def test_a_deleted_image_that_is_still_named_is_failed(market):
    market.upload("a.jpg")
    market.export("m.csv", "a.jpg late.jpg", "uri")
    assert market.extract("m.csv").errors == {"not_found": 1}
    market.upload("late.jpg")
    market.delete("a.jpg")
    market.extract("m.csv")
    assert market.get_images() == {"a.jpg": "not_found", "late.jpg": "late.jpg"}


@pytest.mark.parametrize(
    ("first_bytes", "has_size"),
    [
        (encode_image("全国包邮")[:30], True),
        (encode_image("全国包邮")[:-300], False),
        (bytes(len(encode_image("全国包邮"))), True),
        (encode_image("旧图"), True),
    ],
    ids=["truncated header", "truncated pixels", "preallocated", "previous version"],
)
def test_a_file_that_lags_behind_its_manifest_is_read_again(market, first_bytes, has_size):
    write_file(f"{market.root}/a.jpg", first_bytes)
    size = len(encode_image("全国包邮")) if has_size else ""
    market.export("m.csv", f"a.jpg,final,{size}", "uri,etag,size")
    market.extract("m.csv")
    assert market.extract("m.csv").planned == 0
    market.upload("a.jpg", "全国包邮")
    assert market.extract("m.csv").ok == 1
    assert market.query("SELECT text, partial FROM images") == [("全国包邮", False)]
    assert market.extract("m.csv").shards == 0


@pytest.mark.parametrize("limit", ["max_bytes", "max_pixels"])
def test_raising_a_limit_retries_what_it_refused(market, limit):
    market.upload("in/a.jpg")
    assert market.extract(**{limit: 100}).failed == 1
    assert market.extract(**{limit: 100}).planned == 0
    assert market.extract().ok == 1
    assert market.extract(**{limit: 10**9}).planned == 0


def test_a_new_decoder_or_reread_retries_refusals(market, monkeypatch):
    market.upload("in/a.jpg")
    write_file(f"{market.root}/in/b.jpg", b"an unknown format")
    market.extract()
    assert market.extract(reread=True).planned == 1
    monkeypatch.setattr(changes, "DECODER_VERSION", changes.DECODER_VERSION + 1)
    assert [market.extract().planned for _ in range(2)] == [1, 0]


def test_running_out_of_memory_is_retried(market, monkeypatch):
    market.upload("in/a.jpg")
    with monkeypatch.context() as patch:
        patch.setattr(FakeEngine, "read_image", lambda *_: Page.from_error(OUT_OF_MEMORY, ""))
        assert market.extract().failed == 1
    assert market.extract().ok == 1


def test_a_url_is_downloaded_again_only_if_it_has_changed(market, host):
    host.routes |= {"/a.jpg": encode_image("全国包邮"), "/b.jpg": encode_image("厂家直销")}
    market.export("m.csv", f"{host.url}/a.jpg {host.url}/b.jpg", "uri")
    market.extract("m.csv", image_hosts=HOSTS)
    host.routes["/a.jpg"] = encode_image("限时特价")
    summary = market.extract("m.csv")  # the hosts are remembered
    assert (summary.planned, summary.not_modified, host.download_count) == (1, 1, 3)
    assert market.get_images() == {"a.jpg": "限时特价", "b.jpg": "厂家直销"}
    del host.routes["/b.jpg"]
    market.extract("m.csv")
    assert market.get_images() == {"a.jpg": "限时特价", "b.jpg": "not_found"}


@pytest.mark.parametrize("etags", [[None] * 3, ['"1"', '"2"', '"2"']])
def test_the_same_bytes_are_not_read_again(market, host, etags):
    market.export("m.csv", f"{host.url}/a.jpg", "uri")
    reads = []
    for etag in etags:
        host.routes["/a.jpg"] = lambda handler, etag=etag: handler.send_reply(
            200, encode_image("全国包邮"), {"ETag": etag}
        )
        reads.append(market.extract("m.csv", image_hosts=HOSTS).engine_reads)
        market.compact()
    assert reads == [1, 0, 0]
    assert host.requests[-1].headers.get("If-None-Match") == etags[-1]


def test_an_outage_hides_no_reading_and_fails_only_its_first_night(market, host):
    host.routes["/a.jpg"] = encode_image("全国包邮")
    market.export("m.csv", f"{host.url}/a.jpg", "uri")
    market.extract("m.csv", image_hosts=HOSTS)
    host.routes["/a.jpg"] = lambda handler: handler.send_reply(403)
    for expected in (0, 1):
        summary = market.extract("m.csv")
        assert (summary.failed, summary.failed_again) == (1, expected)
        assert market.get_images() == {"a.jpg": "全国包邮"}
        market.compact()


def test_revalidation_is_spread_over_the_nights_of_each_input(market, host):
    host.routes |= {f"/{n}.jpg": encode_image(str(n)) for n in range(30)}
    market.export("m.csv", " ".join(host.url + path for path in host.routes), "uri")
    market.upload("in/a.jpg")
    market.extract("m.csv", image_hosts=HOSTS)
    host.requests.clear()
    for _ in range(2):
        assert 0 < market.extract("m.csv", revalidation_nights=2).not_modified < 30
        market.extract("in")
    assert sorted(request.target for request in host.requests) == sorted(host.routes)


def test_a_new_signature_is_the_same_image(market, host):
    host.routes["/a.jpg"] = encode_image("全国包邮")
    for signature in ("first", "second"):
        url = f"{host.url}/a.jpg?Expires=9&OSSAccessKeyId=k&Signature={signature}"
        market.export("m.csv", url, "uri")
        market.extract("m.csv", image_hosts=HOSTS)
        assert market.query("SELECT fetch_url FROM fetch_urls") == [(url,)]
    assert host.download_count == 1
    assert b"Signature" not in b"".join(p.read_bytes() for p in Path(market.output).rglob("*.json"))
