"""The S3 store against a server on loopback that follows a script of faults."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import pytest
import trustme

from mser_ocr.errors import UserError
from mser_ocr.settings import S3Settings
from mser_ocr.storage.base import FetchError, MissingBucketError
from mser_ocr.storage.probe import probe_conditional_writes
from mser_ocr.storage.s3 import S3Store


def make_reply(status, body, headers=None):
    def send_reply(handler):
        handler.send_response(status)
        for name, value in (headers or {"Content-Length": len(body)}).items():
            handler.send_header(name, value)
        handler.send_header("ETag", '"e"')
        handler.end_headers()
        if handler.command != "HEAD":
            handler.wfile.write(body)

    return send_reply


def make_error(status, code):
    return make_reply(status, f"<Error><Code>{code}</Code></Error>".encode())


def make_page(key, token):
    item = f"<Contents><Key>{key}</Key><ETag>e</ETag><Size>1</Size></Contents>" if key else ""
    token = f"<NextContinuationToken>{token}</NextContinuationToken>"
    return make_reply(200, f"<R><IsTruncated>true</IsTruncated>{token}{item}</R>".encode())


def reset_connection(handler):
    handler.close_connection = True


def send_invalid_tls_record(handler):
    TRUNCATED(handler)
    with open(handler.connection.fileno(), "wb", closefd=False) as plain_socket:
        plain_socket.write(b"\x17\x03\x03\x00\x20" + bytes(32))


COMPLETE = make_reply(200, b"image")
TRUNCATED = make_reply(200, b"im", {"Content-Length": 5})
CHUNKED = make_reply(200, b"2\r\nim\r\n3\r\nage\r\n0\r\n\r\n", {"Transfer-Encoding": "chunked"})
URI = "s3://bucket/a"


@pytest.fixture
def connect_store(monkeypatch, tmp_path):
    replies, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.headers)
            replies.pop(0)(self)

        def log_message(self, *_):
            pass

        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def handle_expect_100(self):
            self.send_response_only(100)
            self.end_headers()
            return True

        def end_headers(self):
            self.close_connection = True
            super().end_headers()

        def send_response(self, status):
            super().send_response(status)
            self.send_header("Connection", "close")

        protocol_version = "HTTP/1.1"
        do_HEAD = do_DELETE = do_GET

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    monkeypatch.setattr("time.sleep", lambda _: None)

    def create_store(*script, **settings):
        replies.extend(script)
        return S3Store(S3Settings(**settings)), requests

    yield create_store
    server.shutdown()
    server.server_close()


def test_throttling_resets_and_broken_bodies_are_retried(connect_store):
    throttled = make_error(503, "SlowDown"), make_error(400, "ThrottlingException")
    broken = reset_connection, TRUNCATED, send_invalid_tls_record
    store, _ = connect_store(*throttled, *broken, COMPLETE)
    assert store.get(URI).data == b"image"


def test_a_chunked_reply_is_read_within_max_bytes(connect_store):
    store, _ = connect_store(CHUNKED, CHUNKED)
    assert store.get(URI, max_bytes=5).data == b"image"
    with pytest.raises(FetchError, match="the limit is 4"):
        store.get(URI, max_bytes=4)


def test_failures_of_one_object_have_codes(connect_store):
    archived, denied = make_error(403, "InvalidObjectState"), make_error(403, "AccessDenied")
    store, _ = connect_store(TRUNCATED, TRUNCATED, archived, denied, attempts=2)
    for expected in ("fetch_failed", "archived", "access_denied"):
        with pytest.raises(FetchError) as failure:
            store.get(URI)
        assert failure.value.code == expected


@pytest.mark.parametrize(
    ("status", "code", "advice"),
    [
        (403, "InvalidAccessKeyId", "access key"),
        (400, "ExpiredToken", "renew"),
        (403, "SecurityTokenExpired", "renew"),
        (403, "RequestTimeTooSkewed", "clock"),
    ],
)
def test_failures_of_the_store_stop_the_run(connect_store, status, code, advice):
    store, _ = connect_store(*[make_error(status, code)] * 30)
    for call in (store.get, store.stat):
        with pytest.raises(UserError, match=advice) as failure:
            call(URI)
        assert not isinstance(failure.value, FetchError)


def test_a_missing_bucket_has_its_own_error(connect_store):
    store, _ = connect_store(make_error(404, "NoSuchBucket"))
    with pytest.raises(MissingBucketError, match="bucket does not exist"):
        store.get(URI)


def test_a_write_refused_because_of_its_first_attempt_has_succeeded(connect_store):
    conflict = make_error(409, "ConditionalRequestConflict")
    exists = make_error(412, "PreconditionFailed")
    store, _ = connect_store(conflict, reset_connection, exists, COMPLETE)
    assert store.create(URI, b"image")


def test_a_listing_continues_past_an_empty_page_and_raises_if_incomplete(connect_store):
    empty = make_page("", "t1")  # twice: the second answers the request for subdirectories
    script = empty, empty, make_page("in/a", "t2"), make_error(500, "InternalError")
    listing = connect_store(*script, attempts=1)[0].walk("s3://bucket/in")
    assert next(listing).uri == "s3://bucket/in/a"
    with pytest.raises(UserError, match="InternalError"):
        next(listing)


def test_a_truncated_listing_without_a_token_is_an_error(connect_store):
    store, _ = connect_store(make_page("in/a", ""))
    with pytest.raises(UserError, match="no continuation token"):
        list(store.walk("s3://bucket/in"))


def test_oss_gets_its_condition_header_only_on_create(connect_store):
    script = make_error(409, "FileAlreadyExists"), COMPLETE, make_reply(200, b"")
    store, requests = connect_store(*script, dialect="oss")
    assert not store.create(URI, b"other")
    store.replace(URI, BytesIO(b"other"))
    assert [request["x-oss-forbid-overwrite"] for request in requests] == ["true", None, None]
    assert "If-None-Match" not in requests[0]


def test_a_store_that_ignores_the_condition_is_refused(connect_store):
    store, _ = connect_store(*[make_reply(200, b"")] * 3, dialect="oss")
    with pytest.raises(UserError, match="ignores conditional writes"):
        probe_conditional_writes(store, "s3://bucket/out")
