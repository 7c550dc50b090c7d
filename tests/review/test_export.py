import io
import re

import openpyxl
import pytest

from mser_ocr.cli.export import export
from mser_ocr.compliance.loaders.packs import load_rules
from mser_ocr.errors import UserError
from mser_ocr.review.translations import Translations, load_catalog
from tests.review.nights import FIRST_NIGHT_HIT_COUNT, SECRET
from tests.review.support import open_client
from tests.shop import LONG_ID


def read_rows(sheet):
    titles = [cell.value for cell in sheet[1]]
    return [dict(zip(titles, row, strict=True)) for row in sheet.iter_rows(min_row=2)]


def test_text_stays_text_and_each_row_has_its_thumbnail(output, tmp_path, capsys):
    export(output.root, tmp_path / "queue.xlsx", listings=2, language="en")

    sheet = openpyxl.load_workbook(tmp_path / "queue.xlsx").active
    row = next(row for row in read_rows(sheet) if row["Text"].value == "消炎")
    assert (row["Listing"].value, row["Listing"].data_type) == (LONG_ID, "s")
    assert (row["Seller"].value, row["Seller"].data_type) == ("=1+1", "s")
    assert row["Product category"].value.strip() == "<r>食品</r>"
    assert [image.anchor._from.row for image in sheet._images] == [1, 2, 3]
    warning = capsys.readouterr().err.strip()
    assert "worst 2 of 42 listings" in warning
    assert sheet.cell(sheet.max_row, 1).value == warning


def test_a_chinese_workbook_has_a_row_for_each_hit_local_times_and_no_secret(output):
    client, workbooks = open_client(output, "zh"), []
    for zone in ("UTC", "Asia/Shanghai"):
        response = client.get("/export.xlsx", headers={"Cookie": f"mser_ocr_time_zone={zone}"})
        workbooks.append(read_rows(openpyxl.load_workbook(io.BytesIO(response.content)).active))
    utc_rows, rows = workbooks

    assert len(rows) == FIRST_NIGHT_HIT_COUNT
    assert (rows[-1]["法律依据"].value, rows[-1]["出现次数"].value) == ("平台规则", 13)
    assert (rows[0]["首次发现"].value - utc_rows[0]["首次发现"].value).seconds == 8 * 3600
    assert not re.search("[A-Za-z]", "".join(rows[0]))
    assert not any(SECRET in str(cell.value) for row in rows for cell in row.values())


def test_a_file_that_cannot_be_written_is_explained(output, tmp_path):
    with pytest.raises(UserError, match="cannot write"):
        export(output.root, tmp_path / "missing/queue.xlsx", search="tea")


def test_the_default_pack_and_every_message_have_chinese():
    labels = Translations("zh")
    values = {
        value
        for rule in load_rules()
        for value in (rule.category, rule.basis, *(item.reason for item in rule.exemptions))
    }
    texts = [*map(labels.translate_value, values)]
    texts += [entry["zh"] for table in load_catalog().values() for entry in table.values()]
    assert [t for t in texts if re.search("[a-z]{2}", re.sub(r"\{.*?\}", "", t))] == ["English"]
