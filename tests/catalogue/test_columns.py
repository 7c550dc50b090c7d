import pytest

from mser_ocr.catalogue.columns import map_columns, parse_overrides
from mser_ocr.errors import InputError
from tests.support import write_file


@pytest.mark.parametrize(
    ("headers", "overrides", "expected"),
    [
        (
            "商品ID,店铺ID,标题,类目,主图,详情图,价格",
            [],
            "uri = 主图 + 详情图; listing_id = 商品ID; seller_id = 店铺ID; category = 类目; "
            "title = 标题; unused: 价格",
        ),
        ("uri,商品ID,店铺ID", [], "uri = uri; listing_id = 商品ID; seller_id = 店铺ID"),
        (
            "id,sku_id,item_id,shop_name,shop_id,url,images,size",
            [],
            "uri = images; listing_id = item_id; seller_id = shop_id; "
            "unused: id, sku_id, shop_name, url, size",
        ),
        (
            "*商品編號,一级类目,二级类目,图片1（必填）,图片2,商品详情",
            [],
            "uri = 图片1（必填） + 图片2 + 商品详情; listing_id = *商品編號; "
            "category = 一级类目 + 二级类目",
        ),
        ("uri,image_url,description,id", [], "uri = uri; unused: image_url, description, id"),
        (
            "货号,item_id,买家秀,主图,白底图",
            ["listing_id=货号", "images=买家秀", "ignore=白底图"],
            "uri = 买家秀 + 主图; listing_id = 货号; unused: item_id, 白底图",
        ),
    ],
)
def test_headers_are_mapped(headers, overrides, expected):
    mapping = map_columns(headers.split(","), parse_overrides(overrides))
    assert mapping.format_description() == expected


def test_unread_columns_that_may_hold_images_are_reported():
    mapping = map_columns(["主图", "场景图", "白底图", "价格"], parse_overrides(["ignore=白底图"]))
    assert mapping.find_unused_image_headers() == ["场景图"]


@pytest.mark.parametrize("entries", [["uri"], ["price=价格"], ["title=a", "title=b"]])
def test_an_invalid_override_is_refused(entries):
    with pytest.raises(InputError, match="--column"):
        parse_overrides(entries)


def test_the_mapping_is_logged_and_a_refusal_lists_the_headers(tmp_path, load_input, caplog):
    caplog.set_level("INFO")
    write_file(tmp_path / "m.csv", "导出\n货号,一级类目,二级类目,买家秀\n12.0,食品,茶,/a.jpg\n")
    options = {"select": "listing_id, category", "columns": ["uri=买家秀", "listing_id=货号"]}
    assert load_input(tmp_path / "m.csv", **options) == [("12", "食品/茶")]
    assert "Columns: uri = 买家秀; listing_id = 货号" in caplog.text
    with pytest.raises(InputError, match=r"uri=卖家秀 names no column. Headers: 货号, .*买家秀"):
        load_input(tmp_path / "m.csv", columns=["uri=卖家秀"])
