"""An image host on loopback, for tests and benchmarks."""

import hashlib
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    target: str
    headers: dict
    client_port: int


class ImageHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append(Request(self.path, dict(self.headers), self.client_address[1]))
        time.sleep(self.server.delay_seconds)
        route = self.server.routes.get(self.path) or self.server.routes.get(self.path.split("?")[0])
        with suppress(ConnectionError):
            if route is None:
                self.send_reply(404)
            elif callable(route):
                route(self)
            else:
                self.send_image(route)

    def send_image(self, data):
        etag = f'"{hashlib.md5(data).hexdigest()}"'
        if self.headers["If-None-Match"] == etag:
            self.send_reply(304)
        else:
            self.server.download_count += 1
            self.send_reply(200, data, {"ETag": etag})

    def send_reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class ImageHost(ThreadingHTTPServer):
    """`routes` maps a path to an image's bytes, or to a function of the `ImageHandler`."""

    request_queue_size = 128

    def __init__(self, delay_seconds):
        super().__init__(("127.0.0.1", 0), ImageHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes, self.requests = {}, []
        self.download_count, self.delay_seconds = 0, delay_seconds


@contextmanager
def serve_images(delay_seconds=0.0, tls_context=None):
    with ImageHost(delay_seconds) as host:
        if tls_context:
            host.socket = tls_context.wrap_socket(host.socket, server_side=True)
            host.url = host.url.replace("http:", "https:")
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield host
        finally:
            host.shutdown()
