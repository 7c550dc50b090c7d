import os
import threading
from contextlib import closing
from itertools import count, islice

import numpy as np
import pytest
import torch

from mser_ocr.models.device import Device
from mser_ocr.training.workers import replay_while_waiting, stream_batches


def render_batch(rng):
    return np.array([rng.random()]), np.array([os.getpid()])


def take_batches(worker_count, seed):
    device = Device(torch.device("cpu"), torch.float32)
    with closing(stream_batches(render_batch, device, worker_count, seed)) as batches:
        return zip(*([tensor.item() for tensor in b] for b in islice(batches, 6)), strict=True)


def test_workers_render_the_same_batches_in_other_processes():
    values, process_ids = take_batches(2, seed=1)
    assert len(set(process_ids) - {os.getpid()}) == 2
    assert len(set(values)) == 6
    assert values == next(take_batches(0, seed=1)) != next(take_batches(0, seed=2))


def test_a_recent_batch_is_replayed_while_the_next_one_is_not_ready():
    is_ready = threading.Event()

    def generate_slowly():
        yield 0
        is_ready.wait(30)
        yield from count(1)

    with closing(replay_while_waiting(generate_slowly(), seed=0)) as batches:
        assert [next(batches), next(batches)] == [0, 0]
        is_ready.set()
        later = list(islice(batches, 30))
    assert later[0] == 1
    assert set(later) >= set(range(1, 11))  # at most two replays per new batch, and none skipped


def test_a_rendering_error_reaches_the_trainer():
    with pytest.raises(ZeroDivisionError):
        list(replay_while_waiting((1 / divisor for divisor in (1, 0)), seed=0))
