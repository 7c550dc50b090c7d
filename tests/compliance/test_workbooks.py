"""A rule workbook means what Excel displays, or is refused with its sheet and cell."""

from datetime import date, datetime

import openpyxl
import pytest
import xlsxwriter
from openpyxl.styles import Font

from mser_ocr.compliance.loaders.packs import load_rules
from mser_ocr.errors import InputError


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.title = "词表"
    return book


@pytest.fixture
def load(book, tmp_path):
    def load_rows(*rows, merged=(), number_format=None):
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        if number_format:
            book.active["A2"].number_format = number_format
        book.save(tmp_path / "ours.xlsx")
        return load_rules([tmp_path / "ours.xlsx"], default=False)

    return load_rows


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (1, "0%", "100%"),
        (0.999, "0.0%", "99.9%"),
        (0.125, "0%", "13%"),
        (985, "General", "985"),
        (7, "000", "007"),
        (9.9, "0.00_ ", "9.90"),
        (13800138000, "General", "13800138000"),
    ],
)
def test_a_number_is_the_term_that_excel_displays(load, value, number_format, expected):
    [rule] = load(["违禁词"], [value], number_format=number_format)
    assert rule.terms == (expected,)


@pytest.mark.parametrize(
    ("value", "number_format", "message"),
    [
        (0, '0"元"', "displayed in the format"),
        (datetime(2027, 3, 15), 'm"月"d"日"', "stored this as a date"),
        (6.1234567890123e18, "General", "rounded"),
        ("#N/A", "General", "shows the error"),
        ('="秒"&"杀"', "General", "no stored result"),
        ("9.9元/件", "General", "one term or several"),
    ],
)
def test_an_ambiguous_cell_is_named(load, value, number_format, message):
    with pytest.raises(InputError, match=f"sheet 词表, cell A2: .*{message}"):
        load(["违禁词"], [value], number_format=number_format)


def test_a_formula_with_a_stored_result_is_that_result(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "ours.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "违禁词")
        sheet.write_formula("A2", '="秒"&"杀"', value="秒杀")
    [rule] = load_rules([tmp_path / "ours.xlsx"], default=False)
    assert rule.terms == ("秒杀",)


def test_other_columns_can_hold_anything(load):
    [rule] = load(["序号", "违禁词", "备注"], ["=ROW()-1", "秒杀", "#REF!"])
    assert rule.terms == ("秒杀",)


def test_merged_cells_apply_to_their_whole_range(load):
    rules = load(
        ["违禁词"],
        ["类别", "级别", "禁用词语"],
        ["价格", "需证明", "秒杀", "清仓"],
        [None, None, "原价"],
        merged=["A1:D1", "C2:D2", "A3:A4", "B3:B4"],
    )
    assert [(rule.category, rule.level, rule.terms) for rule in rules] == [
        ("价格", "needs_proof", ("秒杀", "清仓")),
        ("价格", "needs_proof", ("原价",)),
    ]


def test_a_section_heading_is_not_a_term(load):
    with pytest.raises(InputError, match="cell A2: the cell is merged across columns"):
        load(["违禁词", "类别"], ["价格类"], ["秒杀"], merged=["A2:B2"])


def test_struck_through_text_is_not_a_term(load, book):
    book.active.append(["违禁词"])
    book.active.append(["秒杀"])
    book.active["A2"].font = Font(strike=True)
    with pytest.raises(InputError, match="cell A2: the text is struck through"):
        load()


@pytest.mark.parametrize(("title", "text"), [("Sheet2", "read me first"), ("使用说明", "合规部")])
def test_a_sheet_of_notes_is_skipped(load, book, title, text):
    book.create_sheet(title).append([text])
    [rule] = load(["Term", "Effective until"], ["秒杀", datetime(2030, 1, 2)])
    assert rule.effective_until == date(2030, 1, 2)


def test_a_sheet_of_terms_with_no_header_is_refused(load, book):
    book.create_sheet("食品")["B3"] = "降血糖"
    with pytest.raises(InputError, match="sheet 食品, cell B3: no header row"):
        load(["违禁词"], ["秒杀"])


@pytest.mark.parametrize(
    ("heading", "text", "field", "expected"),
    [
        ("适用类目", "全部", "product_categories", ()),
        ("适用类目", "通用", "product_categories", ()),
        ("适用类目（选填）", "全类目", "product_categories", ()),
        ("适用类目", "食品/化妆品 酒类", "product_categories", ("食品", "化妆品", "酒类")),
        ("排除类目", "无", "except_product_categories", ()),
        ("例外", "/", "exceptions", ()),
        ("截止日期", "长期", "effective_until", None),
        ("截止日期", "2027年3月16日", "effective_until", date(2027, 3, 16)),
        ("风险等级", "高", "severity", 8),
        ("风险等级", "低风险", "severity", 2),
        ("风险等级", "需证明", "level", "needs_proof"),
        ("整改建议", "请删除", "advice", "请删除"),
    ],
)
def test_usual_spellings_of_a_value(load, heading, text, field, expected):
    [rule] = load(["违禁词", heading], ["秒杀", text])
    assert getattr(rule, field) == expected


@pytest.mark.parametrize(
    ("heading", "text"),
    [("状态", "禁用"), ("风险等级", "1"), ("排除类目", "全部"), ("适用类目", "除药品外")],
)
def test_an_ambiguous_value_is_named(load, heading, text):
    with pytest.raises(InputError, match=f"cell B2: .*'{text}'"):
        load(["违禁词", heading], ["秒杀", text])


def test_a_slash_separates_chinese_terms_only(load):
    [rule] = load(["违禁词"], ["秒杀/原价 ／ NO.1、24/7"])
    assert rule.terms == ("秒杀", "原价", "no.1", "24/7")


def test_a_disabled_row_is_no_rule(load):
    rules = load(
        ["违禁词", "截止日期", "状态"],
        ["秒杀", "去年", "已停用"],
        ["清仓", None, "启用"],
        ["原价"],
    )
    assert [rule.terms for rule in rules] == [("清仓",), ("原价",)]
