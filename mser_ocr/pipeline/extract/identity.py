"""Identifies tonight's input among an OUTPUT's earlier inputs, although its path can change."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mser_ocr.pipeline.extract.plan import ExtractPlan, InputRecord
from mser_ocr.tables.run_registry import RunRegistry

log = logging.getLogger(__name__)
# All directories are one input. A run's scope is the members under its own root.
DIRECTORY_INPUT = 0
_MAX_PATHS = 8
_DATE = re.compile(
    r"(?<!\d)20\d\d([-_./]?)(0[1-9]|1[0-2])\1(0[1-9]|[12]\d|3[01])"
    r"([-_T ]?\d\d([-_:]?\d\d){1,2})?(?!\d)"
    r"|(?<![a-z])(day|night|week)[-_=]?\d+",
    re.IGNORECASE,
)


class Overlap(NamedTuple):
    """Counts of listings if both inputs have listings, and otherwise of images."""

    shared: int
    earlier: int
    current: int
    is_by_listing: bool


def load_inputs(registry: RunRegistry, last_run: int) -> tuple[list[InputRecord], dict[int, int]]:
    """The inputs as of `last_run`. If that has format 1, also the input id of each run."""
    plan = registry.read_plan(last_run) or {}
    if plan.get("inputs") is not None:
        return [InputRecord(**record) for record in plan["inputs"]], {}
    inputs, run_inputs = [InputRecord(ids=[DIRECTORY_INPUT])], {}
    image_counts: Counter[int] = Counter()
    for run in range(1, last_run + 1):
        earlier = ExtractPlan(**registry.read_plan(run))
        record = _find_format_1_input(inputs, earlier, image_counts)
        if record is None:
            inputs.append(record := InputRecord(ids=[run]))
        record_run(record, earlier.input, run)
        run_inputs[run] = record.ids[0]
        image_counts[record.ids[0]] += earlier.counts["planned"]
    return inputs, run_inputs


def _find_format_1_input(
    inputs: list[InputRecord], plan: ExtractPlan, image_counts: Counter[int]
) -> InputRecord | None:
    """Format 1 recorded how many of a manifest's images were known, but not from which input."""
    if not plan.is_manifest:
        return inputs[0]
    recent = sorted(inputs[1:], key=lambda record: -record.last_run)
    candidates = [record for record in recent if _has_same_path(record, plan.input)]
    if plan.counts["unchanged"] or plan.counts["removed"]:
        candidates += [record for record in recent if _has_similar_path(record, plan.input)]
    large_enough = [r for r in recent if 2 * image_counts[r.ids[0]] > plan.counts["listed"]]
    if 2 * plan.counts["unchanged"] > plan.counts["listed"] and len(large_enough) == 1:
        candidates += large_enough
    return next(iter(candidates), None)


def record_run(record: InputRecord, path: str, run: int) -> None:
    paths = [*(earlier for earlier in record.paths if earlier != path), path]
    record.paths = paths if record.ids == [DIRECTORY_INPUT] else paths[-_MAX_PATHS:]
    record.run_count += 1
    record.last_run = run


def has_listed_images(inputs: Sequence[InputRecord], root: str) -> bool:
    """True if an earlier run listed images at `root` or below it."""
    return any(f"{path}/".startswith(f"{root}/") for path in inputs[0].paths)


def identify_manifest(
    inputs: list[InputRecord],
    overlaps: Mapping[int, Overlap],
    path: str,
    name: str | None,
    run: int,
) -> InputRecord:
    """Return tonight's record in `inputs`, after adding it or merging others into it.

    `overlaps` is keyed by each earlier input's first id.
    """

    def count_shared(record: InputRecord) -> int:
        return overlaps[record.ids[0]].shared

    eligible = [record for record in inputs[1:] if name is None or record.name in (None, name)]
    eligible.sort(key=lambda record: (-count_shared(record), -record.last_run))
    contained = [
        r for r in eligible if _has_majority_overlap(r, overlaps[r.ids[0]], path, of_earlier=True)
    ]
    if name:
        candidates = [r for r in eligible if r.name == name]
        # A name can also be the path of an unnamed input.
        candidates += [r for r in eligible if name in r.paths] + contained
    else:
        same_path = [r for r in eligible if _has_same_path(r, path)]
        candidates = [r for r in same_path if count_shared(r)] + contained
        candidates += [
            r for r in eligible if _has_majority_overlap(r, overlaps[r.ids[0]], path)
        ] + same_path
    if candidates:
        record = candidates[0]
    else:
        if inputs[1:]:
            log.info("%s is a new input. To continue an earlier one, give --input-name.", path)
        inputs.append(record := InputRecord(ids=[run]))
    # For example, a full export contains the daily exports of new listings before it.
    for other in contained:
        if other is not record and other.name is None:
            record.ids += other.ids
            inputs.remove(other)
    record.name = name or record.name
    return record


def _has_majority_overlap(
    record: InputRecord, overlap: Overlap, path: str, *, of_earlier: bool = False
) -> bool:
    """Listings identify an input better than images do, since sellers share stock images."""
    total = overlap.earlier if of_earlier else overlap.current
    accepts_half = overlap.is_by_listing or _has_similar_path(record, path)
    return overlap.shared > 0 and 2 * overlap.shared + accepts_half > total


def _has_same_path(record: InputRecord, path: str) -> bool:
    """True if the paths differ at most in a date, or in a number after "day", "night" or "week"."""
    return _DATE.sub("#", path) in {_DATE.sub("#", earlier) for earlier in record.paths}


def _has_similar_path(record: InputRecord, path: str) -> bool:
    """True if the paths differ only in digits. Those of daily exports do, but so can two shops'."""
    return re.sub(r"\d+", "#", path) in {re.sub(r"\d+", "#", earlier) for earlier in record.paths}
