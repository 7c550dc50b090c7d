"""The HTTP store against a server on loopback. `localhost` is that server as another host."""

import gzip
import os
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
import trustme
from yarl import URL

from mser_ocr.errors import InputError
from mser_ocr.settings import HttpSettings
from mser_ocr.storage import http
from mser_ocr.storage.base import FetchError
from mser_ocr.storage.hosts import HostList
from mser_ocr.storage.stores import Stores
from mser_ocr.storage.urls import redact_urls, remove_signature
from tests.image_host import serve_images


@pytest.fixture
def host():
    with serve_images() as server:
        yield server


def make_store(**settings):
    return http.HttpStore(HttpSettings(**{"image_hosts": ("127.0.0.1",)} | settings))


def get_failure(store, url, max_bytes=None):
    with pytest.raises(FetchError) as failure:
        store.get(url, max_bytes)
    return failure.value


def make_redirect(location):
    return lambda handler: handler.send_reply(302, headers={"Location": location})


@pytest.mark.parametrize(
    ("pattern", "url", "expected"),
    [
        ("img.example.com", "https://IMG.example.com.:8443/a", True),
        ("https://img.example.com:80/", "http://img.example.com/a", True),
        ("*.example.com", "http://a.b.example.com/a", True),
        ("图.example", "http://图.example/a", True),
        ("[::1]", "http://[::1]:81/a", True),
        ("*.example.com", "http://example.com/a", False),
        ("*.example.com", "http://badexample.com/a", False),
        ("example.com", "http://example.com.other.example/a", False),
        ("example.com", "http://example.com@other.example/a", False),
        ("example.com", "ftp://example.com/a", False),
    ],
)
def test_host_patterns(pattern, url, expected):
    assert HostList([pattern]).is_allowed(URL(url)) == expected


@pytest.mark.parametrize("pattern", ["", "*", "a.example,b.example", "a.example/images", "img*.cn"])
def test_an_invalid_host_pattern_is_refused(pattern):
    with pytest.raises(InputError, match="--image-host"):
        HostList([pattern])


def test_another_host_gets_no_request_even_after_a_redirect(host):
    other_url = host.url.replace("127.0.0.1", "localhost") + "/a.jpg"
    host.routes = {"/a.jpg": b"image", "/in": make_redirect("a.jpg")}
    host.routes |= {"/out": make_redirect(other_url), "/loop": make_redirect("/loop")}
    store = make_store()
    assert get_failure(store, other_url).code == "host_not_allowed"
    assert get_failure(store, f"{host.url}/out").code == "host_not_allowed"
    assert get_failure(Stores().get_store(host.url), host.url).code == "host_not_allowed"
    assert [request.target for request in host.requests] == ["/out"]
    assert store.get(f"{host.url}/in").data == b"image"
    assert "redirects" in get_failure(store, f"{host.url}/loop").message


@pytest.mark.parametrize("path", ["/a.jpg", "/redirect"])
def test_an_etag_revalidates(host, path):
    host.routes = {"/a.jpg": b"first", "/redirect": make_redirect("/a.jpg")}
    store, url = make_store(), host.url + path
    etag = store.get(url).etag
    assert store.get_if_modified(url, etag) is None
    host.routes["/a.jpg"] = b"second"
    assert store.get_if_modified(url, etag).data == b"second"
    assert len({request.client_port for request in host.requests}) == 1


def test_last_modified_revalidates_only_the_resource_that_sent_it(host):
    modified = formatdate(0, usegmt=True)

    def send_dated(handler):
        status = 304 if handler.headers["If-Modified-Since"] == modified else 200
        handler.send_reply(status, b"image" * (status == 200), {"Last-Modified": modified})

    host.routes = {"/a": send_dated, "/b": send_dated, "/current": make_redirect("/a")}
    store, url = make_store(), f"{host.url}/current"
    etag = store.get(url).etag
    assert store.get_if_modified(url, etag) is None
    host.routes["/current"] = make_redirect("/b")
    assert store.get_if_modified(url, etag).data == b"image"


def test_a_reply_without_a_validator_is_downloaded_again(host):
    host.routes["/a"] = lambda handler: handler.send_reply(200, b"image")
    assert make_store().get_if_modified(f"{host.url}/a", "") == (b"image", "")


def test_escapes_reach_the_server_unchanged(host):
    host.routes["/%E5%9B%BE%201%2F.jpg?Signature=a%2Bb%2F%3D&x=1,2|3"] = b"image"
    url = f"{host.url}/图 1%2F.jpg?Signature=a%2Bb%2F%3D&x=1,2|3"
    assert make_store().get(url).data == b"image"


@pytest.mark.parametrize(
    ("status", "code", "request_count"),
    [
        (404, "not_found", 1),
        (403, "access_denied", 1),
        (206, "fetch_failed", 1),
        (304, "fetch_failed", 1),
        (503, "fetch_failed", 2),
    ],
)
def test_statuses_become_codes_without_credentials(host, status, code, request_count):
    host.routes["/a"] = lambda handler: handler.send_reply(status)
    failure = get_failure(make_store(attempts=2), f"{host.url}/a?key=SECRET")
    assert (failure.code, len(host.requests)) == (code, request_count)
    assert failure.message.startswith(f"{host.url}/a: ")
    assert "SECRET" not in failure.message


def test_a_truncated_body_is_retried(host):
    def send_truncated(handler):
        host.routes["/a"] = b"image"
        handler.send_reply(200, b"im", {"Content-Length": 5, "Connection": "close"})

    host.routes["/a"] = send_truncated
    assert make_store().get(f"{host.url}/a").data == b"image"


def test_retry_after_delays_the_next_attempt(host):
    request_times = []

    def send_throttled(handler):
        request_times.append(time.monotonic())
        handler.send_reply(429 if len(request_times) == 1 else 200, headers={"Retry-After": 1})

    host.routes["/a"] = send_throttled
    make_store().get(f"{host.url}/a")
    assert request_times[1] - request_times[0] >= 1


def test_a_long_retry_after_fails_without_another_request(host):
    tomorrow = formatdate(time.time() + 86_400, usegmt=True)
    host.routes["/a"] = lambda handler: handler.send_reply(503, headers={"Retry-After": tomorrow})
    assert "Retry-After" in get_failure(make_store(), f"{host.url}/a").message
    assert len(host.requests) == 1


def send_endlessly(handler, chunk=b"x" * 65_536, delay_seconds=0):
    handler.send_reply(200, headers={"Content-Length": None, "Connection": "close"})
    while True:
        handler.wfile.write(chunk)
        time.sleep(delay_seconds)


def test_max_bytes_stops_a_stream(host):
    compressed = gzip.compress(bytes(5_000_000))
    host.routes = {"/endless": send_endlessly, "/declared": bytes(100_001)}
    host.routes["/gzip"] = lambda h: h.send_reply(200, compressed, {"Content-Encoding": "gzip"})
    for path in host.routes:
        assert get_failure(make_store(), host.url + path, 100_000).code == "too_many_bytes"


def test_the_timeout_covers_the_whole_download_and_suspends_a_failing_host(host, monkeypatch):
    monkeypatch.setattr(http, "_MAX_CONSECUTIVE_FAILURES", 2)
    host.routes["/a"] = lambda handler: send_endlessly(handler, b"x", 0.02)
    store = make_store(timeout=0.2, attempts=1)
    messages = [get_failure(store, f"{host.url}/a").message for _ in range(3)]
    assert ["timeout" in message for message in messages] == [True, True, False]
    assert "not requested" in messages[2]


def test_connections_to_a_host_are_limited_and_reused(host):
    barrier = threading.Barrier(3, timeout=30)
    host.routes["/a"] = lambda handler: (barrier.wait(), handler.send_reply(200, b"image"))
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(make_store(connections_per_host=3).get, [f"{host.url}/a"] * 12))
    assert len({request.client_port for request in host.requests}) == 3


def test_https_verifies_the_certificate(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    program = """import sys
from mser_ocr.settings import HttpSettings
from mser_ocr.storage.http import HttpStore
print(HttpStore(HttpSettings(image_hosts=["127.0.0.1"])).get(sys.argv[1]).data)"""
    with serve_images(tls_context=context) as host:
        host.routes["/a"] = b"image"
        for url in (host.url, host.url.replace("https", "https+http")):
            assert "CERTIFICATE_VERIFY_FAILED" in get_failure(make_store(), f"{url}/a").message
        # The trusted certificates are loaded once in each process.
        environment = os.environ | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}
        command = [sys.executable, "-c", program, f"{host.url}/a"]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("b'image'\n", "")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("/a?OSSAccessKeyId=k&Expires=1&Signature=s&x-oss-process=w", "/a?x-oss-process=w"),
        ("/a?X-Amz-Credential=c&X-Amz-Date=d&X-Amz-Signature=s&versionId=2", "/a?versionId=2"),
        ("/a.jpg?auth_key=1-0-0-s", "/a.jpg"),
        ("/a.jpg?imageView2/1/w/80&e=1&token=s", "/a.jpg?imageView2/1/w/80"),
        ("/a.jpg?sign=s&t=1", "/a.jpg"),
        ("/a.jpg?t=1", "/a.jpg?t=1"),
        ("/download?token=file1", "/download?token=file1"),
        ("/image?id=1", "/image?id=1"),
    ],
)
def test_a_signature_is_not_part_of_the_identity(url, expected):
    assert remove_signature(f"https://u:p@a.example{url}") == f"https://a.example{expected}"


def test_redaction_changes_only_urls():
    text = "图https://u:p@a.example/a.jpg?k=1#f and /photos/what?.jpg and s3://b/a?b"
    assert redact_urls(text) == "图https://a.example/a.jpg and /photos/what?.jpg and s3://b/a?b"
