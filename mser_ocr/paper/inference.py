"""Runs a network on any number of rows."""

from collections.abc import Iterator

import numpy as np

_BATCH_SIZE, _BATCH_MULTIPLE = 256, 32


def iter_padded_batches(rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield at least one batch. The last is padded, since each new shape compiles a kernel."""
    for start in range(0, max(1, len(rows)), _BATCH_SIZE):
        batch = rows[start : start + _BATCH_SIZE]
        padding = -len(batch) % _BATCH_MULTIPLE if len(batch) else _BATCH_MULTIPLE
        yield np.concatenate([batch, np.ones((padding, *rows.shape[1:]), rows.dtype)])
