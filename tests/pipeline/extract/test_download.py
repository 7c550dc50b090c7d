import threading

import pytest

from mser_ocr.errors import UserError
from mser_ocr.pipeline.extract import download
from mser_ocr.pipeline.extract.download import DownloadRequest, download_all
from mser_ocr.settings import HttpSettings
from mser_ocr.storage.base import compute_hash
from mser_ocr.storage.stores import Stores
from tests.image_host import serve_images

STORES = Stores(http=HttpSettings(image_hosts=("127.0.0.1",)))


@pytest.fixture
def host():
    with serve_images() as server:
        yield server


def test_each_request_gets_one_result(host, tmp_path):
    host.routes = {"/a": b"a", "/b?Signature=s": b"b"}
    (tmp_path / "c").write_bytes(b"c")
    etag = STORES.get_store(host.url).get(f"{host.url}/a").etag
    requests = [
        DownloadRequest(f"{host.url}/a", validator=etag),
        DownloadRequest(f"{host.url}/b", validator=etag, fetch_url=f"{host.url}/b?Signature=s"),
        DownloadRequest(f"{tmp_path}/c", size=10**12),
        DownloadRequest(f"{host.url}/d"),
    ]
    results = {result.uri[-1]: result for result in download_all(requests, STORES, 100)}
    assert results["a"].result is None
    assert [results[name].content_hash for name in "bc"] == [compute_hash(b"b"), compute_hash(b"c")]
    assert results["d"].result.code == "not_found"


def test_a_slow_url_blocks_no_other(host):
    release = threading.Event()
    host.routes = {"/slow": lambda handler: (release.wait(30), handler.send_reply(200)), "/a": b"a"}
    requests = [DownloadRequest(host.url + path) for path in ["/slow"] + ["/a"] * 200]
    downloads = download_all(requests, STORES, 100)
    assert {next(downloads).uri for _ in range(200)} == {f"{host.url}/a"}
    release.set()
    assert [result.uri for result in downloads] == [f"{host.url}/slow"]


def test_prefetching_is_bounded_when_sizes_are_unknown(host, monkeypatch):
    monkeypatch.setattr(download, "_MAX_PREFETCHED_BYTES", 3000)
    host.routes["/a"] = bytes(1000)
    downloads = download_all([DownloadRequest(f"{host.url}/a")] * 100, STORES, 1000)
    for consumed_count, _ in enumerate(downloads, 1):
        assert len(host.requests) <= consumed_count + 3 + download._MIN_THREADS
    assert len(host.requests) == 100


def test_a_failure_of_the_store_is_raised(s3):
    with pytest.raises(UserError, match="bucket missing does not exist"):
        list(download_all([DownloadRequest("s3://missing/a")], STORES, 100))
