"""Splits a long axis into overlapping windows."""

from collections.abc import Iterator
from typing import NamedTuple


class Window(NamedTuple):
    """The input is `start` to `end`. Only the results from `first` to `last` are used."""

    start: int
    end: int
    first: int
    last: int


def split_windows(length: int, size: int, halo: int) -> Iterator[Window]:
    """Yield windows of at most `size` that each have `halo` of context beyond their results."""
    first = 0
    while first < length:
        start = max(0, first - halo)
        end = min(length, start + size)
        last = end if end == length else end - halo
        yield Window(start, end, first, last)
        first = last
