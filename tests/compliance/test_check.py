import json
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from mser_ocr.cli.check import check
from mser_ocr.errors import UserError
from tests.images import draw_png
from tests.support import run_cli

app = typer.Typer()
app.command()(check)


def run_check(rows, *arguments):
    text = "\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows)
    result = CliRunner().invoke(app, list(map(str, arguments)), input=text, catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_rows_come_back_with_hits_and_exempt_matches_apart():
    flagged, clean = run_check([{"id": 7, "lines": ["顶", "级面料"]}, "", {"lines": ["拒绝高仿"]}])
    [hit] = flagged["hits"]
    assert (flagged["id"], hit["rule"], hit["text"]) == (7, "absolute.top_grade", "顶\n级")
    assert (hit["category"], hit["level"]) == ("absolute_claim", "prohibited")
    assert clean["hits"] == []
    assert [match["reason"] for match in clean["exempt"]] == ["negated"]


def test_dates_and_product_categories_apply(tmp_path):
    rules = tmp_path / "ours.csv"
    rules.write_text(
        "term,product_category,effective_until\n秒杀,食品,\n清仓,,2001-01-01\n", "utf-8"
    )
    rows = [
        {"lines": ["秒杀 清仓 顶级"], "product_category": c} for c in ("进口食品", "女装", None)
    ]
    results = run_check(rows, "--rules", rules, "--no-default-rules")
    assert [[hit["text"] for hit in row["hits"]] for row in results] == [["秒杀"], [], ["秒杀"]]


@pytest.mark.parametrize("row", ["顶级", "[]", '{"lines": "顶级"}', '{"lines": [1]}'])
def test_a_bad_row_is_named(row):
    with pytest.raises(UserError, match="standard input, row 2: expected one JSON object"):
        run_check([{"lines": []}, row])


def test_checking_needs_neither_torch_nor_spark():
    script = (
        "import sys; from mser_ocr.cli.check import check; check(); "
        "assert not {'torch', 'pyspark'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], input=b'{"lines": ["top1"]}', check=True)


def test_images_are_checked_and_an_unreadable_one_fails_the_command(tmp_path):
    (tmp_path / "uploads").mkdir()
    (tmp_path / "uploads/claim").write_bytes(draw_png("轻松降血压"))
    (tmp_path / "uploads/clean.png").write_bytes(draw_png("全国包邮"))
    (tmp_path / "empty.jpg").touch()
    process = run_cli("check", tmp_path / "uploads", tmp_path / "empty.jpg", status=1)
    claim, clean, empty = map(json.loads, process.stdout.splitlines())
    assert [hit["text"] for hit in claim["hits"]] == ["降血压"]
    assert claim["hits"][0]["box"][0] == pytest.approx(120, abs=8)
    assert (clean["text"], clean["hits"]) == ("全国包邮", [])
    assert (empty["status"], empty["error"]["code"]) == ("failed", "empty")
    assert "1 of 3 images could not be read" in process.stderr


def test_json_lines_are_recognised_under_any_file_name(tmp_path):
    (tmp_path / "cases").write_text('\ufeff{"lines": ["顶级面料"]}', "utf-8")
    [row] = run_check([], tmp_path / "cases")
    assert row["hits"][0]["term"] == "顶级"
