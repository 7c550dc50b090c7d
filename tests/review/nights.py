"""The catalogue that the review tests share, and what happens to it over three nights."""

import io
from dataclasses import replace

from PIL import Image

from mser_ocr.compliance.rule import Rule
from mser_ocr.page import Char, Line, Page
from mser_ocr.review.notices import generate_notices
from mser_ocr.settings import HttpSettings, Settings
from mser_ocr.storage.base import compute_hash
from mser_ocr.tables.input_options import save_input_options
from tests.review.support import find_hit_ids, open_client, open_service, post_verdict
from tests.shop import LONG_ID, MARKUP, Shop, draw_text_image

RULES = (
    Rule(id="cure", category="medical_claim", basis="广告法 17, 18", terms="消炎 降血压"),
    Rule(id="best", category="absolute_claim", basis="广告法 9(3)", terms="全网最低 顶级 极品"),
    Rule(id="patent", category="unsourced_claim", level="needs_proof", terms="专利技术"),
    Rule(id="contact", category="off_platform_contact", basis="platform policy", terms="加微信"),
)
SECRET = "query-secret"
FILLER_COUNT = 32
# tall 2, tea, animation, banner 4, loose, watermark, hosted, and the fillers
FIRST_NIGHT_HIT_COUNT = 11 + FILLER_COUNT
HIT_FRAME_COLOUR = (0, 0, 255)


def make_line(text, left, top, size, frame=0):
    edges = [left + size * index for index in range(len(text) + 1)]
    chars = [
        Char(c, 1.0, [x, top, x + size, top + size]) for c, x in zip(text, edges, strict=False)
    ]
    quad = [left, top, edges[-1], top, edges[-1], top + size, left, top + size]
    return Line(text, 1.0, quad, frame, chars)


def encode_frames(image_format, size, *colours):
    first, *others = [Image.new("RGB", size, colour) for colour in colours]
    first.save(file := io.BytesIO(), image_format, append_images=others)
    return file.getvalue()


def run_first_night(root, cluster, image_host):
    shop = Shop(root, cluster, Settings(http=HttpSettings(image_hosts=("127.0.0.1",))))
    save_input_options(shop.output, shop.settings, "listings.csv")
    shop.show_text("tall.jpg", "本店全网最低消炎", top=6000)
    shop.list_image(LONG_ID, "tall.jpg", "=1+1", "<r>食品</r>")
    shop.show_text("tea.jpg", "轻松降血压")
    shop.list_image("tea", "tea.jpg", "s1", title="高山绿茶")
    shop.show_text("banner.jpg", "頂级面料")
    for listing_id in ("b1", "b2", "b3"):
        shop.list_image(listing_id, "banner.jpg", "s2")
    shop.list_image("toy", "banner.jpg", MARKUP, "玩具")
    shop.show_text("loose.jpg", "专利技术")
    data, page = draw_text_image("顶级棉被")
    url, signature = f"{image_host.url}/hosted.jpg?key={SECRET}", f"&Signature={SECRET}"
    image_host.routes[url.removeprefix(image_host.url) + signature] = data
    shop.add_reading(url, page, compute_hash(data))
    shop.sign_url(url, signature)
    shop.list_image("hosted", url, "s1")
    for index in range(FILLER_COUNT):
        shop.show_text(f"filler-{index}.jpg", f"极品{index}号")
        shop.list_image(f"filler-{index}", f"filler-{index}.jpg", "s5")

    lines = [make_line("加微信", 100 + 150 * index, 200 * index + 50, 7) for index in range(13)]
    watermark = encode_frames("PNG", (2400, 2600), "white")
    shop.show_file("watermark.png", watermark, Page.from_lines(2400, 2600, lines, []))
    shop.list_image("watermarked", "watermark.png", "s4")
    animation = encode_frames("GIF", (400, 300), "white", HIT_FRAME_COLOUR)
    page = Page.from_lines(400, 300, [make_line("顶级动画", 50, 50, 40, frame=1)], [])
    shop.show_file("animation.gif", animation, page)
    shop.list_image("animated", "animation.gif", "s4")

    shop.fail_reading(url := f"{image_host.url}/broken.jpg?key={SECRET}", "not_an_image")
    shop.list_image("broken", url, "s3")
    data, page = draw_text_image("半张图片")
    shop.show_file("half.jpg", data, replace(page, partial=True))
    shop.run_night(RULES)
    return shop


def run_later_nights(shop):
    """Confirmed and notified: tea is fixed and returns, tall is fixed, b3 is delisted, and
    hosted moves to a new image. One filler is dismissed."""
    client = open_client(shop.output)
    for search in ("tea", LONG_ID, "b1", "hosted"):
        post_verdict(client, find_hit_ids(client, search=search)).raise_for_status()
    post_verdict(client, find_hit_ids(client, search="filler-7"), "dismissed").raise_for_status()
    list(generate_notices(open_service(shop.output), "reviewer-1", 7))

    shop.show_text("tea.jpg", "清香绿茶")
    shop.show_text("tall.jpg", "本店新品")
    shop.show_text("moved.jpg", "顶级棉被新图")
    shop.list_image("hosted", "moved.jpg", "s1")
    shop.drop_image(shop.query_rows("SELECT uri FROM hits WHERE listing_id = 'hosted'")[0][0])
    shop.end_listing("b3")
    shop.run_night(RULES)
    shop.show_text("tea.jpg", "每天降血压")
    shop.run_night(RULES)
