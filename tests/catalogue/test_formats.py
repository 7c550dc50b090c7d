import gzip
import io
import json
from compression import zstd

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from mser_ocr.catalogue import grid, resolution
from mser_ocr.catalogue.manifest_reader import read_split
from mser_ocr.errors import InputError
from mser_ocr.settings import InputSettings
from mser_ocr.storage.stores import Stores
from tests.support import write_file

ID = "9007199254740993"
ROW = {"uri": "/图 1.jpg", "listing_id": int(ID), "etag": "e"}
CSV = f"uri,listing_id,etag\n/图 1.jpg,{ID},e\n"


def encode_table(rows, write=pq.write_table, **options):
    file = io.BytesIO()
    write(pa.Table.from_pylist(rows), file, **options)
    return file.getvalue()


def encode_workbook(*sheets, edit=lambda sheet: None):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    edit(sheet)
    workbook.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.csv", CSV),
        ("m.csv", CSV + CSV.partition("\n")[0] + "\n"),
        ("m.CSV", f'\ufeff九月清单\r\n\r\n Listing ID ;URI;ETag\r\n;;\r\n{ID};"/图 1.jpg";e\r\n'),
        ("m.txt", f"uri\tlisting_id\tnote\tetag\n/图 1.jpg\t{ID}\tx\te"),
        ("m.csv.gz", gzip.compress(CSV.strip().encode())),
        ("m.csv.zst", zstd.compress(CSV.encode())),
        ("m.tsv", f"t.uri\tt.listing_id\tt.etag\n/图 1.jpg\t{ID}\te"),
        ("m.csv", f'uri|listing_id|etag|size\n/图 1.jpg|="{ID}"|e|\nTotal|||12'),
        ("m.csv", f"listing_id,uri,etag\n{ID},/图 1.jpg,e\n合计：,1,"),
        ("m.csv", f"num_iid,picture,etag\n宝贝ID,图片,etag\n{ID},/图 1.jpg,e\n"),
        ("m.csv", CSV.replace(ID, f"{int(ID):,}".replace(",", "\xa0"))),
        ("m.csv", CSV.replace(ID, "９００７１９９２５４７４０９９３")),
        ("m.jsonl", f"\n{json.dumps(ROW | {'title': '\ud83d'})}\n"),
        ("m.json", json.dumps(ROW)),
        ("m.json", json.dumps([ROW], indent=1)),
        ("m.parquet", encode_table([ROW])),
        (
            "m.xlsx",
            encode_workbook([["说明"]], [["图片"], [], [None, *ROW], [None, "/图 1.jpg", ID, "e"]]),
        ),
        ("000000_0", encode_table([ROW])),
        ("000000_0", encode_table([ROW], orc.write_table)),
        ("000000_0.gz", gzip.compress(CSV.replace(",", "\x01").encode())),
        ("part-00000", json.dumps(ROW)),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_every_format_gives_the_same_row(tmp_path, load_input, name, content):
    write_file(tmp_path / "in" / name, content)
    write_file(tmp_path / "in/_SUCCESS", "")
    for source in (tmp_path / "in" / name, tmp_path / "in"):
        assert load_input(source, "uri, listing_id, etag") == [("/图 1.jpg", ID, "e")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "清单\n货号,买家秀\n1,a.jpg\n", "Headers: 货号, 买家秀. .*--column uri="),
        ("m.csv", "uri,URI2,item_id,Item ID\na.jpg,,1,2\n", "two columns are named"),
        ("m.csv", "uri,listing_id\na.jpg,6.12E+11", "row 2: .* lost digits"),
        ("m.csv", "uri,shop_id\na.jpg,1\nb.jpg,3.6123456789012347e+18", "row 3: .* lost digits"),
        ("m.csv", "uri,listing_id\na.jpg,3612345678901234688.0", "lost digits"),
        ("m.jsonl", '{"uri": "a.jpg", "item_id": 3.6123456789012347e+18}', "lost digits"),
        ("m.parquet", encode_table([ROW | {"listing_id": float(ID)}]), "row 1: .* lost digits"),
        ("m.xlsx", encode_workbook([["主图", "ID"], ["a.jpg", 10**15 + 1]]), "row 2: .* digits"),
        ("m.csv", "uri,category\na.jpg,茶,酒", "row 2 has more cells"),
        ("m.csv", 'uri,category\na.jpg,"茶\nb.jpg,酒\n', "row 2 has an unbalanced quote"),
        ("m.csv", 'uri,title\na.jpg,"茶\nb.jpg,"酒"\n', "row 2 has an unbalanced quote"),
        ("m.csv", "uri,item_id\na.jpg,1\nitem_id,uri\n2,b.jpg\n", "row 3 is a second header"),
        ("m.csv", "uri,size\na.jpg,1.5kb", "row 2: the size"),
        ("m.csv", "uri\n主图.jpg".encode("gbk"), "not UTF-8.*--encoding: gbk"),
        ("m.csv", "uri\na.jpg".encode("utf-16"), "not UTF-8.*utf-16"),
        ("m.csv", "uri,item_id,shop_id\na.jpg,1,S01\nb.jpg,2,S", "cut off: row 3"),
        ("m.csv", "uri,item_id,shop_id\na.jpg,1,S01\nb.jpg,2,", "cut off: row 3"),
        ("m.csv", "uri,shop_id,category\na.jpg,S01,茶\nb.jpg,S", "cut off: row 3"),
        ("m.csv", "uri,item_id\na,101\nb,102\nc,103\nd,20", "cut off: row 5"),
        ("m.txt", "a.jpg\nb.jp", "cut off: row 2"),
        ("m.jsonl", '{"uri": "a.jpg"}\n{"uri": "b', "row 2 .* cut off"),
        ("m.csv.gz", gzip.compress(CSV.encode())[:-9], "cannot read"),
        ("m.parquet", encode_table([ROW])[:-9], "cannot read"),
        ("m.xlsx", encode_workbook([["uri"], ["a.jpg"]])[:-99], "not a readable workbook"),
        ("m.xlsx", encode_workbook([["货号", "买家秀"], [1, "a.jpg"]]), "Headers: 货号, 买家秀"),
        ("m.xlsx", encode_workbook([["uri"]], edit=lambda s: s.cell(10**4, 16_384, 1)), "range"),
        ("m.txt", "货号\t买家秀\n1\ta.jpg\n", "Headers: 货号, 买家秀"),
        ("000000_0", "1\x01a.jpg\n", "Headers: 1, a.jpg.*position"),
        ("000000_0.snappy", b"\0\0\0\x10", "use a .sql file"),
        ("m.csv", "", "names no images"),
        ("m.csv", "uri,listing_id\n", "names no images"),
        ("m.csv", "uri,listing_id\n,1\n", "names no images"),
        ("m.xlsx", encode_workbook([["主图"]]), "names no images"),
        ("m.pdf", "", "is no image"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isascii() else "",
)
def test_a_bad_manifest_is_refused_with_the_cause(tmp_path, load_input, name, content, message):
    write_file(tmp_path / name, content)
    with pytest.raises(InputError, match=message):
        load_input(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        "uri,shop_id\n/a.jpg,S01\n/b.jpg,S02",
        "uri,shop_id\n/a.jpg,007\n/b.jpg,8",
        "uri\n/a.jpg\nhttps://a.example/b.jpg?v=1",
    ],
)
def test_a_complete_file_needs_no_final_line_break(tmp_path, load_input, content):
    write_file(tmp_path / "m.csv", content)
    assert len(load_input(tmp_path / "m.csv")) == 2


def test_the_encoding_option(tmp_path, load_input):
    text = "商品ID,标题,主图\n1,红茶𠮷,/a.jpg\n"
    write_file(tmp_path / "gbk.csv", text.encode("gb18030"))
    write_file(tmp_path / "utf8.csv", text)
    assert load_input(tmp_path / "gbk.csv", "title", encoding="gbk") == [("红茶𠮷",)]
    with pytest.raises(InputError, match="is UTF-8 text, not gbk"):
        load_input(tmp_path / "utf8.csv", encoding="gbk")
    with pytest.raises(InputError, match="not a known encoding"):
        load_input(tmp_path / "utf8.csv", encoding="base64")


def test_rows_without_images_and_long_cells_do_not_stop_the_night(tmp_path, load_input, caplog):
    html = "<p>" + "字" * 140_000 + "</p><img src=//a.example/1.jpg>"
    write_file(tmp_path / "m.csv", f"item_id,shop_id,images\n1,S,{html}\n2,S,\n,S,\n,,\n")
    assert load_input(tmp_path / "m.csv") == [("1", "https://a.example/1.jpg"), ("2", None)]
    assert load_input.report.rows_without_image == 2
    assert "m.csv, row 3" in caplog.text


def test_a_workbook_with_merged_cells_links_and_numbers(tmp_path, load_input):
    def format_sheet(sheet):
        sheet.merge_cells("A2:A3")
        sheet["B3"].hyperlink = "https://a.example/b.jpg"

    rows = [["商品ID", "图片"], [612345678901, "/a.jpg"], [None, "查看"]]
    write_file(tmp_path / "m.xlsx", encode_workbook(rows, edit=format_sheet))
    expected = [("612345678901", "/a.jpg"), ("612345678901", "https://a.example/b.jpg")]
    assert load_input(tmp_path / "m.xlsx") == expected


def test_a_workbook_reports_skipped_sheets_and_truncated_cells(tmp_path, load_input, caplog):
    instructions = [["字段", "说明"], ["主图", "图片链接"], ["标题", "选填"]]
    catalogue = [["商品ID", "详情"], [1, "<img src=//a.example/1.jpg>" + "字" * 40_000]]
    write_file(tmp_path / "m.xlsx", encode_workbook(instructions, catalogue))
    assert load_input(tmp_path / "m.xlsx") == [("1", "https://a.example/1.jpg")]
    assert "no listing_id" in caplog.text
    assert "Excel has truncated" in caplog.text


def test_tab_separated_cells_can_be_quoted_or_begin_with_a_quote(tmp_path, load_input):
    write_file(tmp_path / "m.tsv", 'title\turi\n"爆款"新品\t/a.jpg\n"茶\n""红""色"\t/b.jpg\n')
    assert load_input(tmp_path / "m.tsv", "title") == [('"爆款"新品',), ('茶\n"红"色',)]


def test_hive_text_with_positions_arrays_nulls_and_partition_columns(tmp_path, load_input):
    text = '1\x01"特价\x01/a.jpg\x02/b.jpg\n2\x01\\N\x01/c.jpg\n'
    write_file(tmp_path / "table/dt=20260101/category=茶/000000_0", text)
    write_file(tmp_path / "table/dt=20260101/category=茶/000001_0", "")
    columns = ["listing_id=1", "title=2", "uri=3"]
    assert load_input(tmp_path / "table", "listing_id, uri, title, category", columns=columns) == [
        ("1", "/a.jpg", '"特价', "茶"),
        ("1", "/b.jpg", '"特价', "茶"),
        ("2", "/c.jpg", None, "茶"),
    ]


def test_a_list_has_one_path_on_each_line(tmp_path, load_input):
    write_file(tmp_path / "m.txt", "a|b.jpg\n\n./c,d.jpg\r\n../e\nimg1\n")
    expected = [
        tmp_path.parent / "e",
        tmp_path / "a|b.jpg",
        tmp_path / "c,d.jpg",
        tmp_path / "img1",
    ]
    assert {uri for _, uri in load_input(tmp_path / "m.txt")} == set(map(str, expected))


def test_a_manifest_in_a_store_gets_the_etags_that_it_lacks(root, load_input):
    write_file(f"{root}/a;1.jpg", b"image")
    write_file(f"{root}/m.csv", "uri,etag,size\na;1.jpg,,1\nb.jpg,,1\nc.jpg,e,1\n")
    assert load_input(f"{root}/m.csv", "uri, etag, size") == [
        Stores().get_store(root).stat(f"{root}/a;1.jpg"),
        (f"{root}/b.jpg", None, None),
        (f"{root}/c.jpg", "e", 1),
    ]


@pytest.mark.parametrize("name", ["m.csv", "m.jsonl", "m.parquet"])
def test_splits_yield_each_row_once(tmp_path, monkeypatch, name):
    monkeypatch.setattr(grid, "_MAX_BATCH_ROWS", 7)
    monkeypatch.setattr(resolution, "_STRIPE_BYTES", 100)
    rows = [{"uri": f"/{number}.jpg", "title": "a\nb"} for number in range(50)]
    contents = {
        "m.csv": "uri,title\n" + "".join('{uri},"{title}"\n'.format(**row) for row in rows),
        "m.jsonl": "\n".join(map(json.dumps, rows)),
        "m.parquet": encode_table(rows, row_group_size=7),
    }
    write_file(tmp_path / name, contents[name])
    source = resolution.resolve_input(
        str(tmp_path / name), "/out", Stores(), InputSettings(), had_images=False
    )
    tables = [pa.Table.from_batches(read_split(s, Stores())) for s in source.plan_splits(3)]
    uris = [table["uri"].drop_null().to_pylist() for table in tables]
    assert len(uris) == 3
    assert all(uris)
    assert sorted(uri for part in uris for uri in part) == sorted(row["uri"] for row in rows)
