"""Accumulates wall time by stage."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def time_stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] += time.perf_counter() - started

    def add_seconds(self, seconds: dict[str, float]) -> None:
        for name, elapsed in seconds.items():
            self.seconds[name] += elapsed

    def pop_seconds(self) -> dict[str, float]:
        """Return the totals and reset them."""
        totals, self.seconds = dict(self.seconds), defaultdict(float)
        return totals
