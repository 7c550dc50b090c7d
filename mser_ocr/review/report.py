"""The weekly report. It counts hits, as the queue does."""

from bisect import bisect_right
from collections import Counter
from datetime import date, datetime, timedelta
from statistics import median
from typing import NamedTuple

from mser_ocr.review.append_log import Record
from mser_ocr.review.filters import IS_FLAGGED
from mser_ocr.review.rendering import render_template
from mser_ocr.review.service import Snapshot
from mser_ocr.review.translations import Translations

WEEK = timedelta(days=7)
# The lower bound of each bar of the time-to-fix histogram, in days.
_FIX_DAY_BOUNDS = (0, 2, 4, 8, 15, 31)
_TOP_ROW_COUNT = 10


def _build_week_condition(column: str) -> str:
    return f"({column} >= $start AND {column} < $end)"


_IS_NEW = _build_week_condition("first_seen")
_IS_DECIDED = _build_week_condition("decided_at")
# A dismissed hit was no violation, so its disappearance is no fix.
_IS_FIXED = f"{_build_week_condition('fixed_at')} AND verdict IS DISTINCT FROM 'dismissed'"

_RUNS = f"""
    SELECT started_at, coalesce(ok + no_text, 0) AS read_count, coalesce(failed, 0) AS failed_count
    FROM extract_run WHERE {_build_week_condition("started_at")}"""

_CATEGORIES = f"""
    SELECT category, count(*) FILTER ({_IS_NEW}) AS new,
        count(*) FILTER ({_IS_DECIDED} AND verdict = 'confirmed') AS confirmed,
        count(*) FILTER ({_IS_FIXED}) AS fixed
    FROM hit WHERE {IS_FLAGGED} GROUP BY category HAVING new + confirmed + fixed > 0
    ORDER BY new DESC, confirmed DESC, category"""

_FIX_DAYS = f"""
    SELECT (epoch(fixed_at) - epoch(first_seen)) / 86400 AS days
    FROM hit WHERE {IS_FLAGGED} AND {_IS_FIXED}"""

_REPEAT_SELLERS = f"""
    SELECT seller_id, count(DISTINCT listing_key) AS listing_count, count(*) AS confirmed,
        count(*) FILTER (state = 'returned') AS returned
    FROM hit WHERE verdict = 'confirmed' AND seller_id IS NOT NULL AND decided_at < $end
    GROUP BY seller_id
    HAVING (listing_count > 1 OR returned > 0) AND bool_or(
        {_IS_DECIDED} OR {_IS_NEW} OR state = 'returned' AND {_build_week_condition("since")})
    ORDER BY listing_count + returned DESC, confirmed DESC, seller_id LIMIT {_TOP_ROW_COUNT}"""

_DISMISSED_RULES = f"""
    SELECT rule, min(category) AS category, count(*) AS decided,
        count(*) FILTER (verdict = 'dismissed') AS dismissed,
        mode(term ORDER BY term) FILTER (verdict = 'dismissed') AS term
    FROM hit WHERE verdict IS NOT NULL AND {_IS_DECIDED} GROUP BY rule HAVING dismissed > 0
    ORDER BY dismissed DESC, decided, rule LIMIT {_TOP_ROW_COUNT}"""


class WeeklyReport(NamedTuple):
    start: datetime
    days: list[Record]
    categories: list[Record]
    median_fix_days: float | None
    fix_histogram: list[Record]
    repeat_sellers: list[Record]
    dismissed_rules: list[Record]


def build_report(snapshot: Snapshot, labels: Translations, last_day: date) -> WeeklyReport:
    """The seven days that end with `last_day`, in the time zone of `labels`."""
    dates = [last_day - timedelta(offset) for offset in reversed(range(WEEK.days))]
    start, end = labels.to_instant(dates[0]), labels.to_instant(last_day + timedelta(1))

    def query_week(query: str) -> list[Record]:
        return snapshot.database.query_rows(query, start=start, end=end)

    days: dict[date, Record] = {d: {"date": d, "read_count": 0, "failed_count": 0} for d in dates}
    for run in query_week(_RUNS):
        day = days[labels.to_local_time(run["started_at"]).date()]
        day["read_count"] += run["read_count"]
        day["failed_count"] += run["failed_count"]

    fix_days = [max(row["days"], 0) for row in query_week(_FIX_DAYS)]
    # Audits start at slightly different times each night, so durations are rounded to days.
    counts = Counter(bisect_right(_FIX_DAY_BOUNDS, round(duration)) - 1 for duration in fix_days)
    upper_bounds = [*(bound - 1 for bound in _FIX_DAY_BOUNDS[1:]), None]
    return WeeklyReport(
        start,
        list(days.values()),
        query_week(_CATEGORIES),
        median(fix_days) if fix_days else None,
        [
            {"min_days": lower, "max_days": upper, "count": counts[index]}
            for index, (lower, upper) in enumerate(zip(_FIX_DAY_BOUNDS, upper_bounds, strict=True))
        ],
        query_week(_REPEAT_SELLERS),
        query_week(_DISMISSED_RULES),
    )


def render_report_file(snapshot: Snapshot, labels: Translations, last_day: date) -> str:
    """One self-contained HTML document."""
    report = build_report(snapshot, labels, last_day)
    return render_template("report_file", labels, report=report, snapshot=snapshot)
