"""Downloads a shard's images ahead of the engine, in bounded memory."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from threading import RLock
from typing import NamedTuple

from mser_ocr.storage.base import Blob, FetchError, compute_hash
from mser_ocr.storage.stores import Stores

_MIN_THREADS = 16
_MAX_PREFETCHED_IMAGES = 96
_MAX_PREFETCHED_BYTES = 96_000_000


class DownloadRequest(NamedTuple):
    uri: str
    size: int | None = None
    # The `etag` of an earlier download. If it is still current, the image is not downloaded.
    validator: str | None = None
    # The URL to request, if it differs from `uri` by a signature.
    fetch_url: str | None = None


class Download(NamedTuple):
    uri: str
    # None if the image is not modified.
    result: Blob | FetchError | None
    content_hash: str | None


def download_all(
    requests: Sequence[DownloadRequest], stores: Stores, max_bytes: int
) -> Iterator[Download]:
    """Start downloading now. Results come in order of completion, so a slow URL blocks no other.

    A failure of a whole store, such as an expired token, is raised by the iterator.
    """
    prefetcher = _Prefetcher(requests, stores, max_bytes)
    return (prefetcher.wait_for_download() for _ in requests)


def _download_image(request: DownloadRequest, stores: Stores, max_bytes: int) -> Download:
    location = request.fetch_url or request.uri
    store = stores.get_store(location)
    try:
        if request.validator:
            blob = store.get_if_modified(location, request.validator, max_bytes)
        else:
            blob = store.get(location, max_bytes)
    except FetchError as error:
        return Download(request.uri, error, None)
    return Download(request.uri, blob, blob and compute_hash(blob.data))


class _Prefetcher:
    """No thread waits for the consumer, so an abandoned prefetcher stops by itself."""

    def __init__(self, requests: Sequence[DownloadRequest], stores: Stores, max_bytes: int) -> None:
        self._pending = deque(requests)
        self._stores, self._max_bytes = stores, max_bytes
        self._idle_thread_count = max(_MIN_THREADS, stores.http.connections_per_host)
        self._pool = ThreadPoolExecutor(self._idle_thread_count)
        self._completed: SimpleQueue[tuple[Future[Download], int]] = SimpleQueue()
        # The expected size of running downloads, plus the actual size of unconsumed ones.
        self._byte_count = 0
        self._lock = RLock()
        self._submit_requests()

    def wait_for_download(self) -> Download:
        future, size = self._completed.get()
        with self._lock:
            self._byte_count -= size
            self._submit_requests()
        return future.result()

    def _submit_requests(self) -> None:
        with self._lock:
            while (
                self._pending
                and self._idle_thread_count
                and self._completed.qsize() < _MAX_PREFETCHED_IMAGES
                and self._byte_count < _MAX_PREFETCHED_BYTES
            ):
                request = self._pending.popleft()
                expected_size = min(request.size or 0, self._max_bytes)
                self._idle_thread_count -= 1
                self._byte_count += expected_size
                future = self._pool.submit(_download_image, request, self._stores, self._max_bytes)
                future.add_done_callback(partial(self._record_completion, expected_size))

    def _record_completion(self, expected_size: int, future: Future[Download]) -> None:
        result = None if future.exception() else future.result().result
        size = len(result.data) if isinstance(result, Blob) else 0
        with self._lock:
            self._idle_thread_count += 1
            self._byte_count += size - expected_size
            self._completed.put((future, size))
            self._submit_requests()
