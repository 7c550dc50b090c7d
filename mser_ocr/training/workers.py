"""Renders training data in worker processes."""

import multiprocessing
import os
import random
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count

import cv2
import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mser_ocr.models.device import Device

type Batch = list[Tensor]
type BatchRenderer = Callable[[random.Random], tuple[np.ndarray, ...]]

# Forked workers share the photos and glyph atlases with the trainer.
_START_METHOD = "fork"
_REPLAY_BUFFER_SIZE = 64
_MAX_REPLAYS_PER_BATCH = 2


def map_in_workers[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], worker_count: int
) -> list[Result]:
    """Map in `worker_count` processes, or in this process if it is 0."""
    if not worker_count:
        return list(map(function, items))
    with ProcessPoolExecutor(worker_count, multiprocessing.get_context(_START_METHOD)) as pool:
        return list(pool.map(function, items))


class _RenderedBatches(Dataset[tuple[np.ndarray, ...]]):
    """Each batch depends only on the seed and its index, whichever process renders it."""

    def __init__(self, render_batch: BatchRenderer, seed: int) -> None:
        self._render_batch, self._seed = render_batch, seed

    def __getitem__(self, index: int) -> tuple[np.ndarray, ...]:
        rng = random.Random(f"{self._seed}/{index}")
        cv2.setRNGSeed(rng.getrandbits(31))
        return self._render_batch(rng)


def _lower_priority(_worker_index: int) -> None:
    os.nice(5)  # the trainer must not wait for a core


def stream_batches(
    render_batch: BatchRenderer, device: Device, worker_count: int, seed: int
) -> Generator[Batch]:
    """Yield batches on `device` until closed. With no workers, render in this process."""
    if worker_count:
        cv2.setNumThreads(1)  # OpenCV's thread pool does not survive a fork
    loader = DataLoader(
        _RenderedBatches(render_batch, seed),
        batch_size=None,
        sampler=count(),
        num_workers=worker_count,
        pin_memory=device.is_gpu,
        worker_init_fn=_lower_priority,
        multiprocessing_context=_START_METHOD if worker_count else None,
    )
    host_batches = iter(loader)
    batches = (
        [tensor.to(device.torch_device, non_blocking=True) for tensor in batch]
        for batch in host_batches
    )
    yield from replay_while_waiting(batches, seed) if device.is_gpu else batches


def replay_while_waiting(batches: Iterator[Batch], seed: int) -> Generator[Batch]:
    """Yield each new batch once it is ready, and recent batches again in the meantime."""
    rng, recent = random.Random(seed), deque[Batch](maxlen=_REPLAY_BUFFER_SIZE)
    replays_left = 0
    with ThreadPoolExecutor(1) as executor:
        pending = executor.submit(next, batches)
        while True:
            if pending.done() or not replays_left:
                recent.append(pending.result())
                pending = executor.submit(next, batches)
                replays_left = min(len(recent), replays_left + _MAX_REPLAYS_PER_BATCH)
                yield recent[-1]
            else:
                replays_left -= 1
                yield rng.choice(recent)


def count_default_workers(device: Device) -> int:
    """Leave the cores to the network on a CPU; on a GPU, keep two for the trainer."""
    return max(1, (os.process_cpu_count() or 1) - 2) if device.is_gpu else 0
