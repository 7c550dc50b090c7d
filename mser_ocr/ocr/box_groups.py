"""Connected components of linked boxes."""

import numpy as np


def group_linked_boxes(boxes: np.ndarray, i: np.ndarray, j: np.ndarray) -> list[np.ndarray]:
    """Return each component's indices from left to right, given links from `i` to `j`."""
    roots = np.arange(len(boxes))
    while (roots[i] != roots[j]).any():
        np.minimum.at(roots, np.maximum(roots[i], roots[j]), np.minimum(roots[i], roots[j]))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    order = np.lexsort((boxes[:, 0], roots))
    return np.split(order, np.flatnonzero(np.diff(roots[order], prepend=-1)))[1:]
