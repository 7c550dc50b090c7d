import re
from datetime import timedelta

import pytest

from mser_ocr.cli.report import report
from mser_ocr.errors import UserError
from mser_ocr.review.report import build_report
from mser_ocr.review.translations import Translations
from mser_ocr.tables.output import Output
from tests.review.nights import FILLER_COUNT
from tests.review.support import get_visible_text, open_service


def test_the_report_counts_the_week_and_no_other(later_output):
    snapshot, labels = open_service(later_output).snapshot, Translations("en")

    week = build_report(snapshot, labels, labels.get_today())

    assert [tuple(row.values()) for row in week.categories] == [
        ("absolute_claim", FILLER_COUNT + 7, 5, 1),
        ("medical_claim", 2, 2, 2),
        ("off_platform_contact", 1, 0, 0),
        ("unsourced_claim", 1, 0, 0),
    ]
    assert sum(day["read_count"] for day in week.days) == (FILLER_COUNT + 8) + 3 + 1
    assert [bucket["count"] for bucket in week.fix_histogram] == [3, 0, 0, 0, 0, 0]
    assert [tuple(row.values()) for row in week.repeat_sellers] == [
        ("s2", 3, 3, 0),
        ("s1", 2, 2, 1),
    ]
    [rule] = week.dismissed_rules
    assert (rule["rule"], rule["term"], rule["dismissed"], rule["decided"]) == (
        "best",
        "极品",
        1,
        6,
    )

    earlier = build_report(snapshot, labels, labels.get_today() - timedelta(7))
    assert earlier.categories == earlier.repeat_sellers == earlier.dismissed_rules == []
    assert earlier.median_fix_days is None


def test_the_file_is_self_contained(later_output, tmp_path):
    report(later_output.root, tmp_path / "week.html")
    html = (tmp_path / "week.html").read_text("utf-8")
    assert "医疗功效 2 2 2" in get_visible_text(html)
    assert "<svg" in html and not re.search(r'(src|href)="(?!data:)', html)


def test_a_report_needs_an_audit(tmp_path):
    Output.open(str(tmp_path), create=True)
    with pytest.raises(UserError, match="no audit yet"):
        report(str(tmp_path), tmp_path / "week.html")
