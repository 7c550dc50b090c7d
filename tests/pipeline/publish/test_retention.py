from datetime import date

import pytest

from mser_ocr.compliance.matching.matcher import Matcher
from mser_ocr.errors import SafetyStop
from mser_ocr.pipeline.audit.plan import plan_audit
from mser_ocr.pipeline.publish.job import run_publish
from mser_ocr.pipeline.publish.retention import prune_output
from mser_ocr.tables.audit_sources import Audit
from mser_ocr.tables.run_registry import RunRegistry
from tests.shop import RULES, Shop, edit_rule

VIEWS = ("images", "listings", "tracked_hits", "verdicts", "history", "runs")


def run_prune(shop, keep_days, is_dry_run=False):
    with shop.open_session() as session:
        return prune_output(session, keep_days, is_dry_run=is_dry_run)


def list_paths(shop, directory=""):
    files = shop.output.store.walk(shop.output.get_uri(directory).rstrip("/"))
    return sorted(file.uri.removeprefix(shop.output.get_uri("")) for file in files)


def read_views(shop):
    return [shop.query_rows(f"SELECT v::TEXT FROM {view} v ORDER BY 1") for view in VIEWS]


def test_compaction_and_pruning_keep_current_rows_history_verdicts_and_evidence(tmp_path, cluster):
    shop = Shop(str(tmp_path), cluster)
    for name in ("kept", "decided", "undecided", "fixed"):
        shop.show_text(name, "顶级" + name)
        shop.list_image(name, name)
    shop.run_night()
    shop.record_verdict("listing_id = 'decided'", "confirmed")
    crops = dict(shop.query_rows("SELECT listing_id, evidence FROM hits"))
    for day in (1, 2):
        run_publish(shop.output, shop.settings, cluster, date(2020, 1, day))
    for name in ("decided", "undecided"):
        shop.show_text(name, "顶级" + name, top=101)
    shop.show_text("fixed", "优质面料")
    shop.run_night()
    expected = read_views(shop)

    shop.run_compaction()
    assert run_prune(shop, 30).files == {"warehouse": 2}
    paths = list_paths(shop)
    planned = run_prune(shop, 0, is_dry_run=True)
    assert list_paths(shop) == paths
    assert run_prune(shop, 0).files == planned.files
    assert run_prune(shop, 30).files == {}

    deleted = set(paths).difference(list_paths(shop))
    assert len(deleted) == sum(planned.files.values())
    assert {path for path in deleted if path.startswith("crops")} == {crops["undecided"]}
    assert list_paths(shop, "images") == []
    assert list_paths(shop, "warehouse/hits") == ["warehouse/hits/dt=2020-01-02/part-00000.parquet"]
    assert read_views(shop) == expected

    shop.show_text("fixed", "顶级fixed")
    assert shop.run_night([edit_rule(RULES[0], terms="顶级 极品")]).no_evidence == 0
    assert shop.get_states() == dict.fromkeys(crops, "open") | {"fixed": "returned"}


def test_unaudited_runs_survive_compactions_and_pruning(tmp_path, cluster):
    shop = Shop(str(tmp_path), cluster)
    shop.show_text("a.jpg", "顶级面料")
    shop.run_night()
    for text in ("优质面料", "纯棉面料", "真丝面料"):
        shop.show_text("a.jpg", text)
        shop.run_extract()
        shop.run_compaction()
    run_prune(shop, 0)
    shop.run_audit([edit_rule(RULES[0], terms="顶级 极品")])
    assert shop.get_states() == {"a.jpg": "fixed"}


def test_the_files_of_an_unfinished_audit_are_kept(tmp_path, cluster):
    shop = Shop(str(tmp_path), cluster)
    shop.show_text("a.jpg", "顶级面料")
    shop.run_extract()
    shop.run_compaction()
    plan = plan_audit(shop.output, 1, Matcher(RULES).fingerprint, Audit(), 1)
    RunRegistry(shop.output, "audit").create_plan(1, plan.model_dump(mode="json"))
    for _ in range(2):
        shop.run_extract()
        shop.run_compaction()
    with pytest.raises(SafetyStop, match="unfinished"):
        run_prune(shop, 0)
    shop.run_audit()
    assert shop.get_states() == {"a.jpg": "new"}
