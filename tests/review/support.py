import re

from fastapi.testclient import TestClient
from playwright.sync_api import expect

from mser_ocr.review.access import AccessPolicy
from mser_ocr.review.server import create_app
from mser_ocr.review.service import ReviewService
from mser_ocr.settings import OcrSettings, Settings

SCRIPT_HEADERS = {"X-Requested-With": "mser-ocr"}
MAX_BYTES = 500_000


def open_service(output):
    return ReviewService(output, Settings(ocr=OcrSettings(max_bytes=MAX_BYTES)))


def open_client(output, language="en", **access):
    app = create_app(open_service(output), AccessPolicy(**access))
    return TestClient(app, "http://127.0.0.1", headers={"Accept-Language": language})


def find_hit_ids(client, **filters):
    return re.findall(r'data-hit="(\d+)"', client.get("/", params=filters).raise_for_status().text)


def count_hits(client, url):
    match = re.search(r'id="hit-count">([\d,]+)', client.get(url).raise_for_status().text)
    return int(match[1]) if match else 0


def post_json(client, path, headers=None, **fields):
    body = {"reviewer": "reviewer-1"} | fields
    return client.post(path, json=body, headers=SCRIPT_HEADERS | (headers or {}))


def post_verdict(client, hit_ids, verdict="confirmed", **fields):
    return post_json(client, "/verdicts", hits=hit_ids, verdict=verdict, **fields)


def get_visible_text(html):
    """Without styles, and without identifiers, which are in `code` elements."""
    html = re.sub(r"<(style|code)\b.*?</\1>", "", html, flags=re.DOTALL)
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


def wait_until_idle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def send_keys(page, *keys):
    """Press each key once the page is ready for it, and wait for its effect."""
    for key in keys:
        wait_until_idle(page)
        page.keyboard.press(key)
    wait_until_idle(page)


def get_selected_id(page):
    return page.locator("#hit").get_attribute("data-id")


def get_listed_ids(page):
    return page.locator(".hit").evaluate_all("rows => rows.map(row => row.dataset.hit)")
