import io
import re
import zipfile
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mser_ocr.cli.notices import notices
from mser_ocr.review.images import draw_evidence
from mser_ocr.review.notices import build_file_names, format_citation, generate_notices
from mser_ocr.review.queue import load_hits
from mser_ocr.scope import get_policy_date
from mser_ocr.tables.duckdb_views import connect_duckdb
from mser_ocr.tables.review_views import NOTICE_VIEWS
from tests.review.nights import SECRET
from tests.review.support import (
    find_hit_ids,
    get_visible_text,
    open_client,
    open_service,
    post_json,
    post_verdict,
)
from tests.shop import LONG_ID
from tests.support import query_rows

STATUS_QUERY = "SELECT listing_id, status FROM notices ORDER BY listing_id, sequence"


def confirm_hits(client, *searches):
    hit_ids = [hit_id for search in searches for hit_id in find_hit_ids(client, search=search)]
    post_verdict(client, hit_ids, note="internal-note").raise_for_status()


def test_each_seller_gets_only_its_confirmed_hits_and_nothing_internal(output, tmp_path, capsys):
    confirm_hits(open_client(output), "tea", "hosted", "toy", "watermarked", "loose")

    notices(output.root, tmp_path / "notices", issued_by="issuer-1")

    files = {path.name: path.read_text("utf-8") for path in (tmp_path / "notices").iterdir()}
    assert len(files) == 3 and "no seller_id, and so in no notice: 1" in capsys.readouterr().err
    html = files["s1.html"]
    text = get_visible_text(html)
    deadline = f"{get_policy_date() + timedelta(7):%Y-%m-%d} 23:59"
    for expected in (
        "商品 tea 高山绿茶",
        "降血压",
        "《广告法》第17条、第18条",
        "请删除功效",
        deadline,
    ):
        assert expected in text
    assert html.count('src="data:image/jpeg') == 2
    assert not re.search(r'(src|href)="(?!data:)', html)
    html = re.sub(r"base64,[^\"]*", "", html)
    for internal in ("reviewer-1", "issuer-1", "internal-note", "cure", "s4", SECRET, output.root):
        assert internal not in html
    assert "共 13 处" in files["s4.html"] and "动画" not in files["s4.html"]
    assert not any("<img src=x" in content for content in files.values())


def test_issuing_again_keeps_deadlines_and_records_only_new_hits(output):
    client = open_client(output)
    assert post_json(client, "/notices").status_code == 404
    confirm_hits(client, "tea")
    post_json(client, "/notices", seller="s1", days=3).raise_for_status()
    confirm_hits(client, "hosted", "animated")

    archive = zipfile.ZipFile(io.BytesIO(post_json(client, "/notices", days=9).content))

    assert archive.namelist() == ["s1.html", "s4.html"]
    assert f"{get_policy_date() + timedelta(3):%Y-%m-%d}" in archive.read("s1.html").decode()
    query = "SELECT listing_id, day(deadline - issued_at) FROM notices ORDER BY 1"
    assert query_rows(output.root, query) == [("animated", 9), ("hosted", 9), ("tea", 3)]


def test_a_notice_that_was_not_delivered_is_not_recorded(output):
    confirm_hits(open_client(output), "tea")
    next(generate_notices(open_service(output), "issuer-1", 7))
    assert query_rows(output.root, "FROM notices") == []


def test_a_notice_becomes_overdue_or_withdrawn(output):
    client, service = open_client(output), open_service(output)
    confirm_hits(client, "tea", "hosted")
    database, past = service.refresh_logs().database, datetime.now(UTC) - timedelta(1)
    hits = load_hits(database, database.query_ranks("verdict = 'confirmed'"))
    for _ in range(2):  # as if two servers had issued it at once
        service.notices.record_notices(hits, "issuer-1", past - timedelta(7), past, seen=0)
    hosted = find_hit_ids(client, search="hosted", state="overdue")
    post_verdict(client, hosted, "dismissed", seen=1).raise_for_status()

    assert query_rows(output.root, STATUS_QUERY) == [("hosted", "withdrawn"), ("tea", "overdue")]
    assert len(find_hit_ids(client, state="overdue")) == 1
    assert "已逾期</span>" in post_json(client, "/notices", seller="s1").text


def test_notices_follow_their_listings_in_duckdb_and_spark(later_output, cluster, tmp_path):
    expected = [
        *[(LONG_ID, "fixed")] * 2,
        *[("b1", "notified"), ("b2", "notified"), ("b3", "delisted"), ("hosted", "notified")],
        ("tea", "returned"),
    ]
    assert query_rows(later_output.root, STATUS_QUERY) == expected

    client = open_client(later_output)
    assert find_hit_ids(client, state="unnotified") == find_hit_ids(client, state="returned")
    assert "整改后再次出现" in post_json(client, "/notices", seller="s1").text
    spark = cluster.spark.newSession()
    with connect_duckdb(later_output) as connection:
        for name in ("stored_notices", "tracked_hits"):
            connection.table(name).write_parquet(str(tmp_path / name))
            spark.read.parquet(str(tmp_path / name)).createOrReplaceTempView(name)
    spark.sql(NOTICE_VIEWS["notices"]).createOrReplaceTempView("notices")
    rows = spark.sql(STATUS_QUERY).collect()
    assert list(map(tuple, rows)) == [*expected, ("tea", "notified")]


def test_the_box_lies_outside_small_print(output):
    database = open_service(output).snapshot.database
    [hit] = load_hits(database, database.query_ranks("repeat_count = 13"))
    image = Image.open(io.BytesIO(draw_evidence(output, hit, (280, 96))))
    row = [image.getpixel((x, image.height // 2))[1] < 128 for x in range(image.width)]
    inner = "".join("x" if is_red else " " for is_red in row).strip().strip("x")
    assert len(inner) >= 2 * 21 and "x" not in inner  # the match is 21 pixels wide


SELLER_IDS = st.text(min_size=1, max_size=80) | st.sampled_from(
    ["..", "../x", "a/b", "a_b", "CON", "nul.txt", "shop", "Shop", "店" * 200, "-rf", "a."]
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(SELLER_IDS, unique=True))
def test_file_names_are_safe_and_distinct(seller_ids):
    names = build_file_names(seller_ids).values()
    assert len({name.casefold() for name in names}) == len(seller_ids)
    for name in names:
        assert re.fullmatch(r"\w[\w.~-]*\.html", name) and len(name.encode()) <= 255
        assert name.partition(".")[0].lower() not in ("con", "nul")


def test_ordinary_ids_name_their_files():
    assert list(build_file_names(["S01", "旗舰店"]).values()) == ["S01.html", "旗舰店.html"]


def test_citations_are_spelled_out():
    assert format_citation("广告法 9(3), 28") == "《广告法》第9条（3）、第28条"
    assert format_citation("平台规则 2024 版") == "平台规则 2024 版"
