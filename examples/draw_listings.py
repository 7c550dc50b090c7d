"""Draw the example listings. Usage: python examples/draw_listings.py"""

import csv
from pathlib import Path

import numpy as np
import zxingcpp
from PIL import Image, ImageDraw, ImageFont

from mser_ocr.ocr.typeface import FONT

EXAMPLES = Path(__file__).parent
SIZE = 640
# name, seller, category, colour, headline, selling points, price, footer
LISTINGS = [
    ("flask", "S01", "厨具", "#c62828", "不锈钢保温杯", "全网最低价|24小时保温|食品级内胆", 59, "全国包邮 七天无理由退换"),
    ("kettle", "S01", "厨具", "#00695c", "家用电热水壶", "行业销量第一|自动断电|容量1.7L", 89, "整机保修一年"),
    ("pan", "S01", "厨具", "#37474f", "铸铁炒锅", "直径32cm|无涂层|电磁炉可用", 129, "第一次使用前请先开锅"),
    ("tea", "S02", "食品", "#2e7d32", "桑叶代用茶", "轻松降血压|独立小包装|净含量150g", 39, "本品不能代替药物"),
    ("honey", "S02", "食品", "#ef6c00", "洋槐蜂蜜", "当季新蜜|净含量500g|低温灌装", 45, "开封后最好冷藏保存"),
    ("rice", "S02", "食品", "#795548", "东北长粒香米", "机关特供|真空包装|净含量5kg", 68, "产地直发"),
    ("cream", "S03", "美妆", "#ad1457", "修護保濕面霜", "頂級配方|七天見效|永不反彈", 99, "滿兩件包郵"),
    ("soap", "S03", "美妆", "#6a1b9a", "山茶花洁面皂", "温和清洁|泡沫细腻|净含量100g", 19, "最后用清水冲净"),
    ("shelf", "S04", "家具", "#1565c0", "落地置物架", "最大承重50kg|三层加厚|免工具安装", 79, "尺寸 60×30×90cm"),
    ("lamp", "S04", "家具", "#283593", "护眼台灯", "专利技术|三档调光|USB充电", 69, "LED Desk Lamp 5W"),
    ("bag", "S05", "箱包", "#4e342e", "通勤帆布包", "加厚棉布|可放电脑|多色可选", 35, "加微信 demo_shop01 更优惠"),
    ("plain", "S05", "箱包", "#90a4ae", "", "", 0, ""),
]  # fmt: skip


def draw_text(canvas, origin, text, size, colour, anchor="lm"):
    canvas.text(
        origin, text, colour, ImageFont.truetype(FONT, size), anchor, stroke_width=size // 48
    )


def draw_listing(name, colour, headline, points, price, footer):
    image = Image.new("RGB", (SIZE, SIZE), "#faf7f2")
    canvas = ImageDraw.Draw(image)
    canvas.ellipse((380, 480, 600, 520), "#e4ded4")
    canvas.rounded_rectangle((410, 220, 570, 500), 20 + 9 * len(name), colour)
    canvas.rounded_rectangle((450, 180, 530, 230), 10, "#b0a89c")
    if not headline:
        return image
    draw_text(canvas, (36, 90), headline, 62, colour)
    for row, point in enumerate(points.split("|")):
        draw_text(canvas, (40, 210 + 66 * row), point, 34, "#222222")
    draw_text(canvas, (36, 470), f"¥{price}", 76, "#d50000")
    canvas.rectangle((0, 560, SIZE, SIZE), colour)
    draw_text(canvas, (SIZE / 2, 600), footer, 32, "white", "mm")
    if name == "bag":
        code = zxingcpp.create_barcode("https://example.com/shop", zxingcpp.BarcodeFormat.QRCode)
        image.paste(Image.fromarray(np.asarray(code.to_image(scale=4))), (424, 290))
    return image


with (EXAMPLES / "listings.csv").open("w", encoding="utf-8", newline="") as file:
    manifest = csv.writer(file, lineterminator="\n")
    manifest.writerow(["uri", "listing_id", "seller_id", "category"])
    for number, (name, seller, category, *design) in enumerate(LISTINGS, 1001):
        draw_listing(name, *design).save(EXAMPLES / "images" / f"{name}.jpg", quality=85)
        manifest.writerow([f"images/{name}.jpg", number, seller, category])
