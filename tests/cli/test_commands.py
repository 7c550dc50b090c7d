import json
import subprocess
import sys

import pytest

from mser_ocr import Engine
from mser_ocr.errors import UserError
from mser_ocr.evaluation.box_files import format_box_rows
from mser_ocr.evaluation.box_scores import BoxedText
from mser_ocr.settings import OcrSettings, Settings, load_settings
from mser_ocr.tables.output import Output
from tests.images import draw_png
from tests.support import REPOSITORY, run_cli, write_file


def test_read_gives_a_record_for_each_image_and_draws_each_step(tmp_path):
    write_file(tmp_path / "in/a.png", draw_png("全国包邮"))
    write_file(tmp_path / "in/deep/b.jpg", "")
    write_file(tmp_path / "in/a.txt", "")
    process = run_cli("read", tmp_path / "in", "--format", "jsonl", "--draw", tmp_path / "steps")
    good, bad = map(json.loads, process.stdout.splitlines())
    assert (good["image"], good["text"]) == (str(tmp_path / "in/a.png"), "全国包邮")
    assert [char["text"] for char in good["lines"][0]["chars"]] == list("全国包邮")
    assert (bad["status"], bad["error"]["code"]) == ("failed", "empty")
    assert len({image.read_bytes() for image in (tmp_path / "steps").iterdir()}) >= 3


def test_box_rows_count_from_the_bottom(tmp_path):
    write_file(tmp_path / "a.png", draw_png("正品"))
    text, *box = run_cli("read", tmp_path / "a.png", "--format", "box").stdout.split()[:5]
    assert text == "正"
    assert [int(edge) for edge in box] == pytest.approx([42, 51, 78, 84], abs=4)


def test_evaluate_scores_box_files_and_draws_the_worst(tmp_path):
    write_file(tmp_path / "in/good.png", draw_png("全国包邮"))
    page = Engine(OcrSettings(preset="paper")).read(draw_png("全国包邮"))
    rows = "\n".join(format_box_rows(BoxedText.from_page(page), page.height))
    write_file(tmp_path / "in/good.box", rows)
    write_file(tmp_path / "in/bad.png", draw_png("全国包邮"))
    write_file(tmp_path / "in/bad.box", rows.replace("邮", "由") + "\n品 -5 0 5 9")
    drawing = "--draw", tmp_path / "worst", "--worst=1"
    scores = json.loads(run_cli("evaluate", tmp_path / "in", "--preset=paper", *drawing).stdout)
    assert (scores["detection_f1"], scores["end_to_end_f1"]) == (1, 7 / 8)
    assert (scores["term_recall"], scores["dropped"]) == (round(5 / 6, 4), {"negative_rows": 1})
    assert [path.name for path in (tmp_path / "worst").iterdir()] == ["01-0.75-bad.png"]


def test_light_commands_import_neither_torch_nor_spark(tmp_path):
    Output.open(str(tmp_path), create=True)
    for arguments in (["--help"], ["sql", tmp_path, "FROM images"], ["check"]):
        command = [
            sys.executable,
            "-X",
            "importtime",
            "-c",
            "from mser_ocr.cli.main import *; main()",
        ]
        process = subprocess.run(
            [*command, *arguments], input="", capture_output=True, text=True, check=True
        )
        assert not {"torch", "pyspark"} & set(process.stderr.split())


def test_settings_come_from_defaults_then_the_file_then_flags(tmp_path):
    assert load_settings(REPOSITORY / "conf/settings.toml") == Settings()
    write_file(tmp_path / "s.toml", "[extract]\nshard_size = 5\nsnapshot = true")
    settings = load_settings(
        tmp_path / "s.toml", extract={"shard_size": 7, "snapshot": None}
    ).extract
    assert (settings.shard_size, settings.snapshot) == (7, True)
    write_file(tmp_path / "s.toml", "[extract]\nshard_sise = 5")
    with pytest.raises(UserError, match=r"extract\.shard_sise"):
        load_settings(tmp_path / "s.toml")
