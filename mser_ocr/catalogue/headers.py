"""Recognises the Chinese and English headers of catalogue exports."""

import re
from functools import lru_cache

from mser_ocr.text import fold_text

_ITEM = "(?:item|product|goods|listing|商品|宝贝|产品)"
_SHOP = "(?:seller|shop|store|merchant|vendor|店铺|卖家|商家|商户)"
_CATEGORY = "(?:category|cate?|类目|分类|品类|类别)"
_ID = "(?:id|编号)"
_CODE = "(?:code|no|编码|号)"
_NAME = "(?:name|名称|名)"
_IMAGE = (
    "(?:image|img|pic|pict|picture|photo|图片|图|照片)s?"
    r"\d*(?:url|uri|link|path|src|file|地址|链接|路径)?s?(?:list|json|列表)?\d*"
)
_MAIN = "(?:main|cover|primary|主|首|封面)"
_ADDITIONAL = (
    "(?:details?|desc|description|sku|gallery|additional|other|extra|sub|small|carousel|variant"
    "|详情页?|描述|副|附|辅|轮播|白底|规格|细节|橱窗|其他)"
)

# Headers by kind, in normalised form. For a field, an earlier pattern takes precedence.
_PATTERNS = {
    "uri": ["uri"],
    "image": [f"{_ITEM}?{_MAIN}?{_IMAGE}"],
    "additional_image": [f"{_ITEM}?{_ADDITIONAL}{_IMAGE}", f"{_ITEM}?gallery"],
    "description": [
        f"{_ITEM}?(?:desc|description|details?|详情页?|详情描述|描述|图文详情)(?:html|内容)?",
        f".*html|{_ITEM}?(?:body|content|介绍|内容)",
    ],
    # Used only if no other column holds images: `url` is often the listing's page.
    "location": ["(?:url|uri|path|file|filename|filepath)s?|链接|路径|文件名|文件路径"],
    "listing_id": [
        f"listing{_ID}",
        f"(?:item|商品|宝贝){_ID}",
        f"{_ITEM}{_ID}|numiid|offerid|auctionid|asin",
        f"spu{_ID}?",
        f"{_ITEM}{_CODE}",
        f"sku(?:{_ID}|{_CODE})?",
    ],
    "row_id": ["id"],
    "seller_id": [
        f"seller{_ID}",
        f"(?:shop|店铺){_ID}",
        f"{_SHOP}{_ID}",
        f"(?!商家){_SHOP}{_CODE}",  # 商家编码 is the seller's code for an item
        f"{_SHOP}(?:{_NAME}|nick|昵称)?|nick",
    ],
    "category": [
        "category",
        f"{_ITEM}?{_CATEGORY}(?:path|路径|全路径)",
        f"(?:{_ITEM}|所属)?{_CATEGORY}{_NAME}?",
    ],
    "category_level": [
        f"[一二三四五]级{_CATEGORY}{_NAME}?|叶子{_CATEGORY}{_NAME}?",
        rf"{_CATEGORY}(?:l|lv|level)?\d{_NAME}?|(?:root|leaf|sub){_CATEGORY}{_NAME}?",
    ],
    "title": ["title|标题", f"{_ITEM}(?:title|标题)", f"{_ITEM}{_NAME}", "name|名称"],
    "etag": ["etag"],
    "size": ["size"],
    # The columns of S3 Inventory.
    "bucket": ["bucket"],
    "key": ["key"],
    "is_latest": ["islatest"],
    "is_delete_marker": ["isdeletemarker"],
    "partition_date": ["dt|ds|pt"],
}
IMAGE_KINDS = ("uri", "image", "additional_image", "description", "location")
_MAX_HEADER_LENGTH = 80


def normalise_header(header: str) -> str:
    return re.sub(r"[\s_*:\ufeff\u200b-]", "", fold_text(header[:_MAX_HEADER_LENGTH]))


@lru_cache(maxsize=4096)
def classify_header(header: str) -> tuple[str, int]:
    """Return the header's kind, or "", and its rank among headers of that kind."""
    # `hive -e` prints `table.column`, and templates add remarks such as (必填).
    name = re.sub(r"^[a-z0-9]+\.|[(\[【].*[)\]】]$", "", normalise_header(header))
    for kind, patterns in _PATTERNS.items():
        for rank, pattern in enumerate(patterns):
            if re.fullmatch(pattern, name):
                return kind, rank
    return "", 0
