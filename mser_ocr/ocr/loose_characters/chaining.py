"""Links character cells into chains, whatever their sizes and angles."""

import cmath
import math
from itertools import pairwise

import numpy as np

from mser_ocr.ocr.geometry import normalise_direction
from mser_ocr.ocr.loose_characters.cells import ANGLE, SIDE, compute_distances, to_complex

MIN_CHAIN_LENGTH = 3
# The distance between linked centres, in mean sides of the two cells.
_MAX_PITCH = 2.3
# A gap of this many sides can hold a smaller character.
_MIN_WIDE_GAP = 0.4
_MAX_TURN = math.radians(56)
# In a sharper turn, the minimum cosine of each link's slope.
_MIN_PROGRESS = 0.55
# Beyond this ratio of sides, the smaller cell must stand beside the larger, not under it.
_MAX_SIMILAR_RATIO = 1.3
_MAX_SIDE_RATIO = 5.5
# A chain within all these limits is an ordinary line, which the line network has already read.
_MAX_REGULAR_PITCH, _MAX_REGULAR_OFFSET = 1.3, 0.17
_MAX_REGULAR_RATIO = 1.45
_MAX_REGULAR_TILT, _MAX_REGULAR_OUTLIER_SHARE = math.radians(11), 0.25


def link_cells(cells: np.ndarray) -> list[np.ndarray]:
    """Return the cells of each chain in reading order. The closest pairs are linked first."""
    centres, sides = to_complex(cells), cells[:, SIDE]
    offsets = centres[:, None] - centres
    small, large = np.minimum.outer(sides, sides), np.maximum.outer(sides, sides)
    pitches = 2 * compute_distances(cells, cells) / (small + large)
    is_beside = (abs(offsets.imag) < large / 2) & (large < _MAX_SIDE_RATIO * small)
    is_allowed = (pitches < _MAX_PITCH) & (is_beside | (large < _MAX_SIMILAR_RATIO * small))
    pairs = np.argwhere(np.triu(is_allowed, 1))
    # Text runs across more often than down, so vertical links cost more.
    costs = (pitches + 0.25 * abs(offsets.imag) / large)[*pairs.T]
    chain_by_end = {index: [index] for index in range(len(cells))}
    for first, second in pairs[costs.argsort(kind="stable")].tolist():
        head, tail = chain_by_end.get(first), chain_by_end.get(second)
        if head is None or tail is None or head is tail:
            continue
        head = head if head[-1] == first else head[::-1]
        tail = tail if tail[0] == second else tail[::-1]
        if _is_smooth(centres[head[-2:] + tail[:2]].tolist()):
            chain = head + tail
            del chain_by_end[first], chain_by_end[second]
            chain_by_end[chain[0]] = chain_by_end[chain[-1]] = chain
    chains = [chain for end, chain in chain_by_end.items() if chain[0] == end]
    return [_order_chain(cells[chain]) for chain in chains if len(chain) >= MIN_CHAIN_LENGTH]


def _is_smooth(points: list[complex]) -> bool:
    """Whether the path bends gently, or zigzags while it keeps moving sideways."""
    steps = [after - before for before, after in pairwise(points)]
    turn = max((abs(cmath.phase(after / before)) for before, after in pairwise(steps)), default=0)
    progress = [step.real / abs(step) for step in steps]
    return turn < _MAX_TURN or min(progress) > _MIN_PROGRESS or max(progress) < -_MIN_PROGRESS


def compute_direction(chain: np.ndarray) -> float:
    """Return the angle from the first cell to the last."""
    return float(np.angle(to_complex(chain[-1] - chain[0])))


def _order_chain(chain: np.ndarray) -> np.ndarray:
    direction = compute_direction(chain)
    return chain if math.cos(normalise_direction(direction) - direction) > 0 else chain[::-1]


def compute_tangents(chain: np.ndarray) -> np.ndarray:
    """Return the direction of the chain at each cell."""
    return np.angle(np.gradient(to_complex(chain), edge_order=2))


def predict_missing_cells(chain: np.ndarray) -> np.ndarray:
    """Return cells beyond both ends of the chain and in its wide gaps."""
    predictions = []
    for last, previous, earlier in (chain[:3], chain[::-1][:3]):
        step, earlier_step = to_complex(last - previous), to_complex(previous - earlier)
        # An arc keeps turning. A zigzag, or alternating sizes, repeat the step before the last.
        for offset, template in ((step * step / earlier_step, last), (earlier_step, previous)):
            centre = to_complex(last) + offset
            predictions.append([centre.real, centre.imag, *template[SIDE:]])
    midpoints = (chain[:-1] + chain[1:]) / 2
    gaps = abs(np.diff(to_complex(chain))) - midpoints[:, SIDE]
    is_wide = gaps > _MIN_WIDE_GAP * midpoints[:, SIDE]
    midpoints[:, SIDE] = np.minimum(gaps, midpoints[:, SIDE])
    return np.vstack([predictions, midpoints[is_wide]])


def is_regular(chain: np.ndarray) -> bool:
    """Whether the cells are collinear, parallel, evenly sized and closely set."""
    direction, sides = compute_direction(chain), chain[:, SIDE]
    points = to_complex(chain) * np.exp(-1j * direction) / sides.mean()
    tilts = np.angle(np.exp(4j * (chain[:, ANGLE] - direction))) / 4
    return bool(
        np.ptp(points.imag) < 2 * _MAX_REGULAR_OFFSET
        and np.median(np.diff(points.real)) < _MAX_REGULAR_PITCH
        # One angle in a few is estimated badly.
        and (abs(tilts) > _MAX_REGULAR_TILT).mean() < _MAX_REGULAR_OUTLIER_SHARE
        and sides.max() < _MAX_REGULAR_RATIO * sides.min()
    )
