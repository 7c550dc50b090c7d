"""The engine in a child process, so that an image that crashes or hangs it costs one row.

In Spark's Python worker, the same image would fail its whole task on every attempt.
"""

import multiprocessing
import os
import signal
from dataclasses import dataclass
from functools import cache
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING

from pebble import ProcessPool

from mser_ocr.page import Page
from mser_ocr.settings import OcrSettings
from mser_ocr.stopwatch import Stopwatch

if TYPE_CHECKING:
    from mser_ocr import Engine

_START_TIMEOUT = 600
_ORPHAN_GRACE_SECONDS = 30


@dataclass(frozen=True)
class EngineSpec:
    settings: OcrSettings
    threads: int
    timeout: float
    # The GPU that Spark assigned. Without one, `gpu_index` selects among the machine's GPUs.
    gpu_address: str | None
    gpu_index: int


class EngineProcess:
    def __init__(self, spec: EngineSpec) -> None:
        self.spec = spec
        self.stopwatch = Stopwatch()
        self._start_pool()

    def _start_pool(self) -> None:
        _start_resource_tracker()
        self._pool = ProcessPool(1, context=multiprocessing.get_context("spawn"))
        try:
            started = self._pool.schedule(_describe_engine, [self.spec], timeout=_START_TIMEOUT)
            device, self.fingerprint = started.result()
        except BaseException:
            self.close()
            raise
        gpu = self.spec.gpu_address
        self.device = f"{device}, assigned GPU {gpu}" if gpu else device

    def read_images(self, images: list[bytes]) -> list[Page]:
        """If a batch fails, its images are read one by one to isolate the cause."""
        if not self._pool.active:
            self.close()
            self._start_pool()
        future = self._pool.schedule(_read_images, [self.spec, images], timeout=self.spec.timeout)
        try:
            pages, seconds = future.result()
        except Exception as error:  # a timeout, the child's death, or a bug that an image exposes
            self.close()
            if len(images) > 1:
                return [page for image in images for page in self.read_images([image])]
            if isinstance(error, TimeoutError):
                message = f"not read within image_timeout, {self.spec.timeout:g} seconds"
                return [Page.from_error("timed_out", message)]
            return [Page.from_error("crashed", f"the engine failed on this image: {error!r}")]
        self.stopwatch.add_seconds(seconds)
        return pages

    def close(self) -> None:
        self._pool.stop()
        self._pool.join()


@cache
def _start_resource_tracker() -> None:
    """Spark ends its workers with SIGHUP, which the tracker must survive to unlink pool locks."""
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    resource_tracker.ensure_running()
    signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


@cache
def _load_engine(spec: EngineSpec) -> Engine:
    os.dup2(2, 1)
    if spec.gpu_address is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = spec.gpu_address
    from mser_ocr import Engine
    from mser_ocr.models.device import count_gpus, keep_freed_memory, use_threads

    use_threads(spec.threads)
    keep_freed_memory()
    device = spec.settings.device
    if device == "cuda" or (device == "auto" and (spec.gpu_address is not None or count_gpus())):
        device = f"cuda:{spec.gpu_index % max(1, count_gpus())}"
    return Engine(spec.settings.model_copy(update={"device": device}))


def _describe_engine(spec: EngineSpec) -> tuple[str, str]:
    engine = _load_engine(spec)
    return str(engine.device), engine.fingerprint


def _read_images(spec: EngineSpec, images: list[bytes]) -> tuple[list[Page], dict[str, float]]:
    engine = _load_engine(spec)
    # Ends a hung process whose parent was killed and so cannot enforce the timeout.
    signal.alarm(int(spec.timeout) + _ORPHAN_GRACE_SECONDS)
    pages = list(engine.read_many(images))
    signal.alarm(0)
    return pages, engine.stopwatch.pop_seconds()
