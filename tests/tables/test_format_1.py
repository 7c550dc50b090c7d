"""An OUTPUT written by release 0.1.0 opens whole and accepts another night.

format_1/output.tar.gz has three audited nights on the example images, six verdicts, a compaction
and an unfinished fourth run. expected.json has the bucket's contents and that release's views.
Never regenerate them with a later release.
"""

import json
import tarfile
from pathlib import Path

import pytest

from mser_ocr.compliance.loaders.packs import load_rules
from mser_ocr.errors import SafetyStop
from mser_ocr.pipeline.audit import rule_options
from mser_ocr.pipeline.audit.rule_options import RuleOptions, load_rule_set
from mser_ocr.pipeline.publish.retention import prune_output
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry
from tests.shop import Shop
from tests.support import REPOSITORY, get_image_texts, query_rows, run_cli

FIXTURE = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FIXTURE / "expected.json").read_text("utf-8"))
BUCKET = "format-1"


@pytest.fixture
def output(tmp_path):
    with tarfile.open(FIXTURE / "output.tar.gz") as archive:
        archive.extractall(tmp_path)
    return tmp_path / "output"


def find_missing_rows(output, view, columns=None):
    """The expected rows that `view` lacks. An expected null accepts any value."""
    columns = columns or list(EXPECTED["views"][view][0])
    rows = query_rows(output, f"SELECT {', '.join(columns)} FROM {view}")
    actual = json.loads(json.dumps(rows, default=str))
    return [
        expected
        for expected in EXPECTED["views"][view]
        if not any(
            all(expected[name] in (None, value) for name, value in zip(columns, row, strict=True))
            for row in actual
        )
    ]


@pytest.mark.parametrize("view", EXPECTED["views"])
def test_each_view_has_the_released_rows(output, view):
    assert find_missing_rows(output, view) == []
    assert query_rows(output, f"SELECT count(*) FROM {view}") == [(len(EXPECTED["views"][view]),)]


def test_fixed_hits_regain_their_listing_and_history_starts_at_the_first_night(output):
    fixed = "SELECT listing_id, seller_id FROM tracked_hits WHERE state = 'fixed' ORDER BY 1"
    assert query_rows(output, fixed) == [("1001", "S01"), ("1006", "S02")]
    periods = "SELECT from_run, until_run FROM history WHERE text_norm LIKE '%降血压%' ORDER BY 1"
    assert query_rows(output, periods) == [(1, 2), (3, None)]


def test_migration_keeps_every_hit_through_compaction_and_pruning(output, s3, cluster):
    shop = Shop(str(output.rename(output.with_name("out")).parent), cluster)
    shop.run_audit(load_rules())
    shop.run_compaction()
    shop.run_audit(load_rules())
    shop.run_compaction()
    with shop.open_session() as session:
        assert prune_output(session, 0, is_dry_run=False).files["hit_states"]
    assert find_missing_rows(shop.output.root, "tracked_hits") == []
    for (path,) in shop.query_rows("SELECT evidence FROM tracked_hits WHERE verdict IS NOT NULL"):
        assert Path(shop.output.get_uri(path)).exists()


def test_the_first_audit_does_not_drop_rules_that_were_not_remembered(output, monkeypatch):
    monkeypatch.setattr(rule_options, "load_rules", lambda *_: load_rules()[1:])
    with pytest.raises(SafetyStop, match="--rules"):
        load_rule_set(Output.open(str(output)), RuleOptions())


def test_another_night_keeps_verdicts_and_first_seen_dates(output, s3):
    s3.create_bucket(Bucket=BUCKET)
    for key, example in EXPECTED["objects"].items():
        s3.upload_file(str(REPOSITORY / "examples/images" / example), BUCKET, key)
    manifest = EXPECTED["manifest"] + "images/pan.jpg,1003,S01,厨具\n"
    s3.upload_file(str(REPOSITORY / "examples/images/pan.jpg"), BUCKET, "images/pan.jpg")
    s3.put_object(Bucket=BUCKET, Key="listings.csv", Body=manifest.encode())

    run_cli("extract", f"s3://{BUCKET}/listings.csv", output)
    run_cli("audit", output)

    texts = get_image_texts(output)
    assert texts["soap.jpg"] and texts["pan.jpg"]
    assert find_missing_rows(output, "images", ["uri", "status", "text", "content_hash"]) == []
    assert find_missing_rows(output, "verdicts") == []
    columns = ["uri", "rule", "term", "listing_id", "first_seen", "verdict", "reviewer", "note"]
    assert find_missing_rows(output, "tracked_hits", columns) == []


def test_a_verdict_follows_a_claim_to_a_new_url_on_the_night_of_the_upgrade(output, s3, cluster):
    shop = Shop(str(output.rename(output.with_name("out")).parent), cluster)
    RunRegistry(shop.output, "extract").finish_run(4, {"run": 4})
    query = (
        "SELECT first_seen, verdict, note FROM hits WHERE listing_id = '1004' AND term = '降血压'"
    )
    expected = shop.query_rows(query)
    shop.show_text("new.jpg", "降血压")
    shop.list_image("1004", "new.jpg", "S02", "食品")
    shop.drop_image(f"s3://{BUCKET}/images/tea.jpg")
    shop.run_night(load_rules())
    assert shop.query_rows(f"{query} AND uri LIKE '%new.jpg'") == expected
    assert expected[0][1] == "confirmed"
