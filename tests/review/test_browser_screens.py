"""In Chromium: the queue's position, the evidence, the layout and the other tabs."""

import re

import openpyxl
import pytest
from playwright.sync_api import expect

from mser_ocr.review.queue import PAGE_SIZE
from tests.review.nights import FILLER_COUNT, FIRST_NIGHT_HIT_COUNT
from tests.review.support import get_listed_ids, get_selected_id, send_keys, wait_until_idle
from tests.shop import LONG_ID
from tests.support import REPOSITORY, query_rows


def test_the_queue_keeps_its_order_and_j_crosses_pages(open_page):
    page = open_page(path="/?seller=s5")
    hit_ids = get_listed_ids(page)
    send_keys(page, "j", "c", "d")
    assert get_listed_ids(page)[:4] == [hit_ids[0], *hit_ids[3:6]]
    assert get_selected_id(page) == hit_ids[3]

    page.goto("/")
    page.locator(".hit").last.click()
    wait_until_idle(page)
    last_id = get_selected_id(page)
    send_keys(page, "j")
    expect(page.locator(".hit")).to_have_count(FIRST_NIGHT_HIT_COUNT - 2 - PAGE_SIZE)
    assert get_selected_id(page) == get_listed_ids(page)[0]
    send_keys(page, "k")
    page.reload()
    assert get_selected_id(page) == last_id and last_id in page.url
    expect(page.locator(".hit[aria-current=true]")).to_be_in_viewport()


def test_after_back_the_controls_the_list_and_the_export_agree(open_page):
    page = open_page(path="/?seller=s5")
    send_keys(page, "j")
    selected_id = get_selected_id(page)
    page.get_by_label("Level").select_option("needs_proof")
    page.wait_for_url(re.compile("level=needs_proof"))
    expect(page.locator("#queue")).to_contain_text("Nothing matches")

    page.go_back()

    expect(page.locator("#hit-count")).to_have_text(str(FILLER_COUNT))
    expect(page.get_by_label("Level")).to_have_value("flagged")
    assert get_selected_id(page) == selected_id
    with page.expect_download() as download:
        page.get_by_role("link", name="Export to Excel").click()
    with download.value.path().open("rb") as file:
        assert openpyxl.load_workbook(file).active.max_row == 1 + FILLER_COUNT


def test_small_print_opens_legibly_and_repeats_are_stepped_through(open_page):
    page = open_page(path="/?search=watermarked")
    box = page.locator("#stage .box.current")
    expect(page.locator(".hit .repeats")).to_have_text("×13")
    expect(page.locator("#stage img")).to_have_js_property("naturalWidth", 2400)
    for number in (1, 2):
        expect(page.locator("#repeat-number")).to_have_text(str(number))
        for element in (box, page.locator("#evidence .box")):
            expect(element).to_be_in_viewport(ratio=0.99)
            assert element.bounding_box()["height"] > 24
            expect(element).to_have_css("outline-offset", "3px")
        send_keys(page, "r")

    before = box.bounding_box()
    send_keys(page, "+")
    zoomed = box.bounding_box()
    assert zoomed["height"] == pytest.approx(1.5 * before["height"], abs=1)
    page.mouse.move(zoomed["x"], zoomed["y"] + 100)
    page.mouse.down()
    page.mouse.move(zoomed["x"] - 60, zoomed["y"] + 60, steps=2)
    page.mouse.up()
    assert box.bounding_box()["x"] == pytest.approx(zoomed["x"] - 60, abs=2)


@pytest.mark.parametrize(("width", "locale"), [(1366, "zh-CN"), (683, "en-GB")])
def test_the_layout_holds(open_page, width, locale):
    size = {"width": width, "height": 650}
    page = open_page(path=f"/?search={LONG_ID}", viewport=size, locale=locale)
    for selector in (
        "#stage .box",
        "#evidence",
        "[data-verdict=confirmed]",
        "#export",
        "#language",
    ):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)  # the hit is 6,000 pixels down
    for path in ("/", "/sellers", "/report", "/unreadable", "/picture"):
        page.goto(path)
        widths = page.locator("html, main").evaluate_all("all => all.map(e => e.scrollWidth)")
        assert max(widths) <= width, path


def test_fixed_hits_show_their_verdict_evidence_and_local_time(open_page, restore_night):
    restore_night("third")
    page = open_page(timezone_id="Pacific/Kiritimati", path="/sellers")
    expect(page.locator("header")).to_have_attribute("data-utc-offset", str(14 * 60))
    page.goto("/")
    page.get_by_label("State").select_option("fixed")
    page.wait_for_url(re.compile("state=fixed"))  # until its scripts have loaded
    expect(page.locator("#hit-count")).to_have_text("2")
    page.get_by_role("button", name="中文").click()
    expect(page.locator("#queue .tag")).to_have_text(["已整改", "已确认"] * 2)
    expect(page.locator("#image-unavailable")).to_be_visible()
    expect(page.locator("#stage img")).to_have_attribute("src", re.compile("evidence"))


def test_a_notice_is_issued_from_the_sellers_tab(open_page, output):
    page = open_page(path="/?search=tea")
    send_keys(page, "c")
    page.goto("/sellers")
    page.get_by_role("button", name="Issue notice").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Record and download").click()

    assert download.value.suggested_filename == "s1.html"
    expect(page.locator("td.notified a")).to_have_text("1")
    assert query_rows(output.root, "SELECT issued_by FROM notices") == [("reviewer-1",)]
    page.get_by_role("link", name="Unknown seller").click()
    expect(page.locator("#hit h1")).to_have_text("专利技术")


def test_the_picture_tab_locates_a_character_and_clears_after_a_failure(open_page):
    page = open_page(path="/picture")
    page.set_input_files("#file", REPOSITORY / "examples/images/tea.jpg")
    page.locator("#lines button").first.click()
    box = page.locator("#opened rect.selected")
    expect(box).to_be_in_viewport()
    expect(page.locator("#status")).to_contain_text(f"[{box.get_attribute('x')}, ")

    page.set_input_files("#file", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"text"})

    expect(page.locator("#lines")).to_have_text(re.compile("^This cannot be read"))
    expect(page.locator("#opened")).to_be_hidden()
