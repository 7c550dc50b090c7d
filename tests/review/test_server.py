"""What the routes return, without a browser."""

import html
import io
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from mser_ocr.review.queue import PAGE_SIZE
from mser_ocr.tables.output import Output
from tests.review.nights import FILLER_COUNT, FIRST_NIGHT_HIT_COUNT, HIT_FRAME_COLOUR, RULES, SECRET
from tests.review.support import (
    MAX_BYTES,
    SCRIPT_HEADERS,
    count_hits,
    find_hit_ids,
    get_visible_text,
    open_client,
    post_verdict,
)
from tests.shop import LONG_ID, MARKUP, Shop, draw_text_image
from tests.support import write_file

PAGES = ("/", "/sellers", "/unreadable", "/report", "/picture")


def test_filters_and_search(output):
    client = open_client(output)
    for filters, expected in [
        ({}, PAGE_SIZE),
        ({"page": 9}, FIRST_NIGHT_HIT_COUNT - PAGE_SIZE),
        ({"level": "needs_proof"}, 1),
        ({"category": "medical_claim"}, 2),
        ({"seller": MARKUP}, 1),
        ({"unknown_seller": True}, 1),
        ({"state": "returned"}, 0),
        ({"search": "顶级"}, 6),
        ({"search": "專利"}, 1),
        ({"search": "高山"}, 1),
        ({"search": LONG_ID}, 2),
        ({"search": "%' OR true --"}, 0),
        ({"search": SECRET}, 0),
    ]:
        assert len(find_hit_ids(client, **filters)) == expected, filters
    assert MARKUP not in client.get("/sellers").text + client.get("/?search=toy").text


def test_severity_orders_the_queue_and_repeats_count_once(output):
    client = open_client(output)
    pages = client.get("/").text + client.get("/?page=2").text
    kinds = [get_visible_text(kind) for kind in re.findall(r'class="kind">(.*)', pages)]
    assert kinds == [
        *["Prohibited · Medical claim"] * 2,
        *["Prohibited · Absolute claim"] * (FILLER_COUNT + 7),
        "Needs proof · Unsourced claim",
        "Prohibited · Off-platform contact ×13",
    ]


def test_every_count_equals_the_hits_that_its_link_opens(later_output):
    client = open_client(later_output)
    links = re.findall(r'href="(/\?[^"]*)">(?:<b>)?(\d+)<', client.get("/sellers").text)
    assert len(links) > 12
    for url, count in links:
        assert count_hits(client, html.unescape(url)) == int(count), url


@pytest.mark.parametrize(
    ("state", "listing_id", "count"),
    [("returned", "tea", 1), ("fixed", LONG_ID, 2), ("delisted", "b3", 1)],
)
def test_follow_up_states_list_confirmed_hits_with_the_date(later_output, state, listing_id, count):
    page = open_client(later_output).get("/", params={"state": state}).text
    assert re.findall(r"<h2>\s*<span>(.*?)<", page)[0] == listing_id
    assert len(re.findall(r'tag confirmed.*\n.*class="date">\d{4}-\d\d-\d\d', page)) == count


def test_a_verdict_follows_its_claim_to_a_new_image_and_can_be_replaced(later_output):
    client = open_client(later_output)
    [hit_id] = find_hit_ids(client, search="moved.jpg", verdict="confirmed")
    assert "from an earlier image" in client.get("/", params={"hit": hit_id}).text
    assert post_verdict(client, [hit_id], "dismissed").status_code == 409

    sequence = post_verdict(client, [hit_id], "reopened", seen=5).json()["sequence"]
    assert hit_id in find_hit_ids(client, search="moved.jpg")
    undo = {"reviewer": "reviewer-1"}
    client.post(f"/verdicts/{sequence}/undo", json=undo, headers=SCRIPT_HEADERS).raise_for_status()
    assert find_hit_ids(client, search="moved.jpg", verdict="confirmed") == [hit_id]


def test_an_open_server_loads_the_next_night(restore_night):
    client = open_client(restore_night("first"))
    assert count_hits(client, "/?state=fixed") == 0
    restore_night("third")
    assert count_hits(client, "/?state=fixed") == 2


def test_an_empty_queue_says_why(tmp_path, cluster):
    shop = Shop(str(tmp_path), cluster)
    client = open_client(shop.output)
    assert "No audit yet" in client.get("/").text
    assert "No audit yet" in client.get("/export.xlsx").text

    shop.show_text("clean.jpg", "纯棉毛巾")
    shop.run_night(RULES)
    page = client.get("/").text
    assert "The last audit found no violations" in page
    assert "/export.xlsx" not in page
    assert "nothing to export" in client.get("/export.xlsx").text
    assert "after the last audit" not in page

    shop.show_text("newer.jpg", "顶级毛巾")
    shop.run_extract()
    for path in ("/", "/sellers", "/report", "/report.html"):
        assert "Images read after the last audit: 1." in client.get(path).text, path


def test_a_finished_queue_differs_from_an_empty_search(output):
    client = open_client(output)
    assert "Nothing matches these filters" in client.get("/?search=absent").text
    post_verdict(client, find_hit_ids(client) + find_hit_ids(client, page=2)).raise_for_status()
    assert "Every hit has been reviewed" in client.get("/").text


def test_unreadable_images_name_listing_seller_and_reason(output):
    text = get_visible_text(open_client(output, "zh").get("/unreadable").text)
    assert "broken s3 文件不是支持的图片格式" in text
    assert "未关联商品 未知商家 图片不完整" in text


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("/?level=worst", 422),
        ("/?hit=-1", 422),
        ("/report?last_day=0001-01-01", 422),
        ("/old", 404),
    ],
)
def test_a_bad_bookmark_gives_a_page(tmp_path, url, status):
    response = open_client(Output.open(str(tmp_path), create=True), "zh").get(url)
    assert (response.status_code, response.headers["content-type"][:9]) == (status, "text/html")
    assert "此地址无效" in response.text


def test_a_bookmark_of_a_vanished_hit_opens_the_queue_and_says_so(output):
    page = open_client(output).get("/?hit=1").text
    assert "no longer exists" in page and 'id="hit"' in page


def test_a_store_outage_gives_a_page_and_stores_nothing(output):
    client = open_client(output, "zh")
    hit_ids = find_hit_ids(client)[:1]
    shutil.rmtree(output.root)

    response = client.get("/")

    assert (response.status_code, response.headers["content-type"][:9]) == (503, "text/html")
    assert "暂时无法访问存储" in response.text
    assert post_verdict(client, hit_ids).status_code == 503
    assert not Path(output.root).exists()


def test_chinese_pages_have_no_english(later_output):
    client = open_client(later_output, "zh")
    data_words = (
        "tea|hosted|filler|toy|animated|watermarked|broken|loose|reviewer|jpg|lt|gt|img|src"
    )
    allowed = re.compile(f"English|QQ|{data_words}|onerror|alert")
    for url in (*PAGES, "/?search=watermarked", "/?state=fixed", "/?level=bad", "/report.html"):
        response = client.get(url)
        text = allowed.sub("", get_visible_text(response.text))
        assert response.status_code < 500, url
        assert re.findall(r"[A-Za-z]{2,}", text) == [], url


def test_times_are_in_the_browsers_zone(output):
    client, hours = open_client(output), []
    for zone in ("UTC", "Asia/Shanghai", "../unknown"):
        page = client.get("/", headers={"Cookie": f"mser_ocr_time_zone={zone}"}).text
        hours.append(int(re.search(r"Last audit \S+ (\d\d):", page)[1]))
    assert (hours[1] - hours[0]) % 24 == 8


def test_only_the_audited_bytes_are_served(output):
    client = open_client(output)
    [hit_id] = find_hit_ids(client, search="loose.jpg")
    assert client.get(f"/hits/{hit_id}/image").headers["content-type"] == "image/jpeg"
    write_file(Path(output.root).parent / "images/loose.jpg", draw_text_image("别的内容")[0])
    assert client.get(f"/hits/{hit_id}/image").status_code == 404
    assert client.get(f"/hits/{hit_id}/evidence").is_success
    assert client.get("/hits/1/image").status_code == 404
    upload = client.post("/picture", content=bytes(MAX_BYTES + 1), headers=SCRIPT_HEADERS)
    assert upload.status_code == 413


def test_an_animation_shows_the_frame_of_the_hit(output):
    client = open_client(output)
    [hit_id] = find_hit_ids(client, search="animated")
    assert 'data-frame="1"' in client.get("/", params={"hit": hit_id}).text
    frame = Image.open(io.BytesIO(client.get(f"/hits/{hit_id}/image?frame=1").content))
    assert frame.getpixel((5, 5)) == pytest.approx(HIT_FRAME_COLOUR, abs=5)


def test_http_images_need_a_remembered_host_and_their_query_is_never_shown(output, image_host):
    client = open_client(output)
    [hit_id] = find_hit_ids(client, search="hosted")
    assert client.get(f"/hits/{hit_id}/image").is_success
    for url in (f"/?hit={hit_id}", "/unreadable"):
        assert image_host.url in client.get(url).text
        assert SECRET not in client.get(url).text

    Path(output.root, "input_options.json").unlink()
    request_count = len(image_host.requests)
    assert open_client(output).get(f"/hits/{hit_id}/image").status_code == 404
    assert len(image_host.requests) == request_count
