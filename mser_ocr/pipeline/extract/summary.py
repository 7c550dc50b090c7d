"""A run's summary: the sum of the reports in its published files, whichever driver wrote them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import BaseModel

from mser_ocr.errors import TooManyFailures
from mser_ocr.pipeline.extract.plan import ExtractPlan
from mser_ocr.pipeline.runs import RunSummary
from mser_ocr.settings import Settings
from mser_ocr.tables.output import Output
from mser_ocr.tables.parquet_files import read_metadata

REPORT_KEY = b"mser_ocr.report"
# With no max_failed_share, failures must reach both this count and this share.
_DEFAULT_FAILED_COUNT, _DEFAULT_FAILED_SHARE = 10, 0.2


class ShardReport(BaseModel):
    """Stored in the footer of each `images` file."""

    statuses: dict[str, int]
    errors: dict[str, int]
    work: dict[str, int]
    stage_seconds: dict[str, float]
    devices: dict[str, int]
    models: dict[str, int]


class ExtractSummary(RunSummary):
    """docs/nightly.md explains each field. Those with a default are new in format 2."""

    input: str
    planned_at: datetime
    listed: int
    skipped: int
    removed: int
    unchanged: int
    planned: int
    ok: int
    no_text: int
    failed: int
    abandoned: int
    failed_again: int = 0
    not_modified: int = 0
    listings: int = 0
    changed_listings: int = 0
    ended_listings: int = 0
    rows_without_image: int = 0
    shards: int
    engine_reads: int
    errors: dict[str, int]
    seconds: float
    images_per_second: float
    stage_seconds: dict[str, float]
    devices: dict[str, int]
    models: dict[str, int]


def summarise_extract(
    output: Output, plan: ExtractPlan, seconds: float, timed_share: float
) -> ExtractSummary:
    """This driver read `timed_share` of the run's shards, in `seconds`."""
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    files = output.list_parquet_files(f"images/run={plan.run}")
    with ThreadPoolExecutor(16) as pool:
        for metadata in pool.map(partial(read_metadata, output.stores), files, buffersize=64):
            for name, counts in ShardReport.model_validate_json(metadata[REPORT_KEY]):
                totals[name].update(counts)
    statuses = {status: totals["statuses"][status] for status in ("ok", "no_text", "failed")}
    work = {name: totals["work"][name] for name in ("engine_reads", "failed_again", "not_modified")}
    planned = plan.counts["planned"] - work["not_modified"]
    fields: dict[str, Any] = plan.counts | statuses | work
    fields |= {"planned": planned, "unchanged": plan.counts["listed"] - planned}
    return ExtractSummary(
        run=plan.run,
        input=plan.input,
        planned_at=plan.planned_at,
        abandoned=planned - sum(statuses.values()),
        shards=plan.shards,
        errors=totals["errors"],
        seconds=round(seconds, 1),
        images_per_second=round(timed_share * planned / max(seconds, 1e-3), 1),
        stage_seconds={name: round(spent, 2) for name, spent in totals["stage_seconds"].items()},
        devices=totals["devices"],
        models=totals["models"],
        **fields,
    )


def check_failures(summaries: Iterable[ExtractSummary], settings: Settings) -> None:
    """Raise TooManyFailures. An image that also failed on its previous attempt does not count."""
    for summary in summaries:
        new_count = summary.failed - summary.failed_again
        attempted = summary.planned + summary.not_modified - summary.failed_again
        if (max_share := settings.extract.max_failed_share) is not None:
            is_excessive = new_count > max_share * attempted
        else:
            is_excessive = 0 < summary.failed == summary.listed or (
                new_count >= _DEFAULT_FAILED_COUNT and new_count > _DEFAULT_FAILED_SHARE * attempted
            )
        if is_excessive:
            raise TooManyFailures(
                f"{summary.failed:,} of run {summary.run}'s "
                f"{summary.planned + summary.not_modified:,} images failed"
            )


def format_extract_summary(summary: ExtractSummary) -> str:
    lines = [
        "Run {run}: {ok:,} read, {no_text:,} with no text, {failed:,} failed, "
        "in {seconds} s ({images_per_second} images a second)",
        "{listed:,} listed, {unchanged:,} unchanged, {removed:,} removed, "
        "{skipped:,} other files skipped",
    ]
    if summary.listings or summary.ended_listings:
        lines.append(
            "{listings:,} listings, {changed_listings:,} new or changed, {ended_listings:,} ended"
        )
    if summary.rows_without_image:
        lines.append("{rows_without_image:,} rows have no image")
    if summary.errors:
        counts = ", ".join(f"{count:,} {code}" for code, count in summary.errors.items())
        repeated = " ({failed_again:,} failed before too)" if summary.failed_again else ""
        lines.append(f"Failures: {counts}{repeated}")
    if summary.abandoned:
        lines.append("{abandoned:,} images were left for the next run")
    return "\n  ".join(lines).format_map(dict(summary))
