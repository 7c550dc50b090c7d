import hashlib
import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from PIL import Image

from mser_ocr.errors import UserError
from mser_ocr.page import Code
from mser_ocr.pipeline.audit import job, states
from mser_ocr.pipeline.audit.summary import format_audit_summary
from mser_ocr.scope import get_policy_date
from mser_ocr.settings import HttpSettings, Settings
from mser_ocr.tables.input_options import save_input_options
from tests.image_host import serve_images
from tests.images import encode_image
from tests.shop import INK, RULES, Shop, draw_text_image, edit_rule

NAME = "regexp_extract(uri, '[^/]*$')"
MISSING_EVIDENCE = f"SELECT {NAME}, evidence_missing FROM hits WHERE evidence IS NULL"


@pytest.fixture
def shop(tmp_path, cluster):
    return Shop(str(tmp_path), cluster)


def test_hits_have_their_listing_rule_and_evidence(root, cluster):
    shop = Shop(root, cluster)
    shop.show_text("a.jpg", "本店全网最低")
    shop.show_text("loose.jpg", "专利技术，专利技术")
    shop.show_text("clean.jpg", "纯棉毛巾")
    shop.list_image("1", "a.jpg", title="毛巾")
    shop.list_image("2", "a.jpg", "s2")
    shop.run_extract()
    assert shop.query_rows("SELECT * FROM hits") == []

    summary = shop.run_audit([edit_rule(RULES[0], severity=9, advice="请删除"), RULES[1]])

    columns = "listing_id, seller_id, title, rule, level, basis, text, box, state"
    best = ("best", "prohibited", "广告法 9(3)", "全网最低", [280, 100, 440, 140], "new")
    patent = (None, None, None, "patent", "needs_proof", "广告法 12", "专利技术")
    assert shop.query_rows(f"SELECT {columns} FROM hits ORDER BY ALL") == [
        ("1", "s1", "毛巾", *best),
        ("2", "s2", None, *best),
        (*patent, [200, 100, 360, 140], "new"),
        (*patent, [400, 100, 560, 140], "new"),
    ]
    assert shop.query_rows("SELECT severity, advice FROM hits WHERE listing_id = '1'") == [
        (9, "请删除")
    ]
    assert summary.hits["prohibited"] == {"superlative": 2}
    assert "3 new" in format_audit_summary(summary)
    [(path, region, crop_hash)] = shop.query_rows(
        "SELECT path, region, crop_hash FROM stored_evidence WHERE box[1] = 280"
    )
    data = shop.output.store.get(shop.output.get_uri(path)).data
    assert hashlib.sha256(data).hexdigest() == crop_hash
    crop = Image.open(io.BytesIO(data))
    assert crop.getpixel((300 - region[0], 120 - region[1])) == pytest.approx(INK, abs=8)


def test_only_new_runs_are_scanned_until_the_rules_match_differently(shop):
    shop.show_text("a.jpg", "顶级面料")
    shop.run_night()
    shop.show_text("b.jpg", "顶级工艺")
    assert shop.run_night().files_scanned == 1
    assert shop.run_audit().files_scanned == 0
    assert shop.get_states() == {"a.jpg": "open", "b.jpg": "new"}

    summary = shop.run_audit([edit_rule(RULES[0], terms="工艺"), edit_rule(RULES[1], id="renamed")])
    assert summary.full_scan
    assert dict(summary.rule_changes) == {
        "added": ["renamed"],
        "changed": ["best"],
        "removed": ["cure", "patent"],
    }
    assert shop.query_rows("SELECT text, state FROM tracked_hits") == [("工艺", "new")]


def test_categories_and_dates_apply_as_in_check_and_without_a_scan(shop):
    categories, today = ["非處方藥品", "食品", "Toys", None, " "], get_policy_date()
    shop.show_text("a.jpg", "消炎")
    for index, category in enumerate(categories):
        shop.list_image(str(index), "a.jpg", category=category)
    shop.run_night()

    for fields, expected in [
        ({"effective_from": today + timedelta(2)}, []),
        ({"effective_until": today - timedelta(1)}, []),
        ({"effective_from": today}, [1, 2, 3, 4]),
        ({"product_categories": "toy 药"}, [2, 3, 4]),
    ]:
        rule = edit_rule(RULES[2], **fields)
        assert shop.run_audit([*RULES[:2], rule]).files_scanned == 0
        assert [
            int(n) for (n,) in shop.query_rows("SELECT listing_id FROM hits ORDER BY 1")
        ] == expected
        assert [
            i for i, name in enumerate(categories) if rule.is_applicable(today, name)
        ] == expected


def test_evidence_is_taken_only_from_the_bytes_that_were_read(shop):
    shop.show_text("swapped.jpg", "顶级面料")
    shop.show_text("away.jpg", "全网最低")
    shop.show_text("copy1.jpg", "专利技术")
    shop.show_text("copy2.jpg", "专利技术")
    shop.run_extract()
    for name in ("swapped.jpg", "copy1.jpg"):
        shop.upload_file(name, draw_text_image("优质面料")[0])
    shop.output.store.delete(shop.get_uri("away.jpg"))

    assert shop.run_audit().no_evidence == 2
    expected = {"swapped.jpg": "image_changed", "away.jpg": "not_found"}
    assert dict(shop.query_rows(MISSING_EVIDENCE)) == expected

    shop.upload_file("away.jpg", draw_text_image("全网最低")[0])
    shop.run_audit()
    assert dict(shop.query_rows(MISSING_EVIDENCE)) == {"swapped.jpg": "image_changed"}


def test_a_deleted_bucket_only_loses_the_evidence(shop, s3, bucket):
    shop.show_text(f"s3://{bucket}/a.jpg", "顶级面料")
    s3.delete_object(Bucket=bucket, Key="a.jpg")
    s3.delete_bucket(Bucket=bucket)
    shop.run_night()
    assert shop.query_rows(MISSING_EVIDENCE) == [("a.jpg", "not_found")]


def test_evidence_of_an_http_image_needs_a_remembered_host(shop):
    data, page = draw_text_image("顶级面料")
    with serve_images() as host:
        host.routes["/a.jpg"] = data
        shop.add_reading(f"{host.url}/a.jpg", page, hashlib.sha256(data).hexdigest())
        shop.run_night()
        assert shop.query_rows(MISSING_EVIDENCE) == [("a.jpg", "host_not_allowed")]
        assert not host.requests

        settings = Settings(http=HttpSettings(image_hosts=("127.0.0.1",)))
        save_input_options(shop.output, settings, "/exports/day1.csv")
        assert shop.run_audit().no_evidence == 0


def test_evidence_is_taken_from_the_frame_of_the_text_or_code(shop):
    data, page = draw_text_image("顶级面料")
    frames = [Image.new("RGB", (page.width, page.height), "white"), Image.open(io.BytesIO(data))]
    page.lines[0].frame = 1
    page.codes = [Code("https://example.com/shop", page.lines[0].quad, frame=1)]
    animation = encode_image(frames[0], "GIF", save_all=True, append_images=frames[1:])
    shop.show_file("a.gif", animation, page)
    shop.run_night([edit_rule(RULES[0], qr_patterns="example")])
    rows = shop.query_rows("SELECT frame, evidence, evidence_region FROM hits")
    assert [frame for frame, _, _ in rows] == [1, 1]
    for _, path, region in rows:
        crop = Image.open(shop.output.get_uri(path))
        assert crop.getpixel((240 - region[0], 120 - region[1])) == pytest.approx(INK, abs=8)


@pytest.mark.parametrize(("terms", "expected"), [("全网最低 顶级", "顶级"), ("面料", "面料")])
def test_an_interrupted_audit_shows_nothing_and_leaves_no_duplicates(shop, terms, expected):
    shop.show_text("a.jpg", "顶级面料")
    shop.run_night()
    for path in ("runs/audit/run=1/summary.json", "evidence/run=1/part-00000.parquet"):
        shop.output.store.delete(shop.output.get_uri(path))
    assert shop.query_rows("SELECT * FROM hits") == []

    shop.run_audit([edit_rule(RULES[0], terms=terms), *RULES[1:]])

    assert shop.query_rows("SELECT text, state, evidence IS NOT NULL FROM tracked_hits") == [
        (expected, "new", True)
    ]


def test_a_driver_that_is_overtaken_by_other_rules_leaves_no_hits(shop, monkeypatch):
    shop.show_text("a.jpg", "顶级")
    shop.show_text("b.jpg", "面料")
    shop.run_extract()

    def run_other_audit_first(session):
        monkeypatch.undo()
        shop.run_audit([edit_rule(RULES[0], terms="面料")])
        states.create_found_rows(session)

    monkeypatch.setattr(states, "create_found_rows", run_other_audit_first)
    with pytest.raises(UserError, match="abandoned"):
        shop.run_audit()
    assert shop.query_rows("SELECT text, state FROM tracked_hits") == [("面料", "new")]


def test_two_drivers_with_the_same_rules_add_no_duplicates(shop, monkeypatch):
    shop.show_text("a.jpg", "顶级面料")
    shop.run_extract()
    plan_audit, barrier = job.plan_audit, Barrier(2, timeout=60)

    def plan_together(output, run, *arguments):
        if run == 1:
            barrier.wait()
        return plan_audit(output, run, *arguments)

    monkeypatch.setattr(job, "plan_audit", plan_together)
    with ThreadPoolExecutor(2) as pool:
        summaries = list(pool.map(lambda _: shop.run_audit(), range(2)))
    assert [summary.states["new"] for summary in summaries] == [1, 1]
    for table in ("hits", "stored_matches", "stored_listing_hits", "stored_evidence"):
        assert shop.query_rows(f"SELECT count(*) FROM {table}") == [(1,)]


def test_an_audit_needs_a_finished_extract_run(shop):
    with pytest.raises(UserError, match="no run of `mser-ocr extract` has finished"):
        shop.run_audit()
