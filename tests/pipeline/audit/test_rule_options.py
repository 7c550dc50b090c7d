import json
from pathlib import Path

import pytest

from mser_ocr.cli.main import app
from mser_ocr.errors import InputError
from tests.shop import Shop


@pytest.fixture
def shop(tmp_path, cluster):
    shop = Shop(str(tmp_path), cluster)
    shop.show_text("a.jpg", "清仓甩卖")
    shop.show_text("b.jpg", "清仓毛巾")
    shop.list_image("1", "a.jpg", category="食品")
    shop.run_extract()
    return shop


@pytest.fixture
def run_audit(shop, capsys):
    def run_command(*arguments):
        app(["audit", shop.output.root, *map(str, arguments)], standalone_mode=False)
        return capsys.readouterr().out

    return run_command


def test_rules_are_remembered_reloaded_and_forgotten(shop, run_audit, tmp_path):
    def list_terms():
        return [
            term
            for (term,) in shop.query_rows("SELECT DISTINCT term FROM hits WHERE rule = 'ours'")
        ]

    rules = tmp_path / "ours.txt"
    rules.write_text("清仓\n")
    run_audit("--rules", rules, "--no-default-rules")

    rules.write_text("毛巾\n")
    assert "Rules changed (1): ours" in run_audit()
    rules.unlink()
    summary = json.loads(run_audit("--json"))
    assert (summary["rule_count"], summary["hits"]["prohibited"]) == (1, {"custom": 1})
    assert list_terms() == ["毛巾"]

    with pytest.raises(InputError, match=r"ours\.txt"):
        run_audit("--rules", rules)
    assert "Rules removed (1): ours" in run_audit("--forget-rules")
    assert list_terms() == []


def test_a_dry_run_shows_the_differences_and_stores_nothing(shop, run_audit, tmp_path):
    def list_files():
        return sorted(shop.output.store.walk(shop.output.root))

    def list_differences():
        summary = json.loads(run_audit("--dry-run", "--json", "--rules", proposed))
        return [(d["rule"], d["change"], d["hit_count"]) for d in summary["differences"]]

    current, proposed = Path(tmp_path, "current.toml"), Path(tmp_path, "proposed.toml")
    current.write_text('[[rule]]\nid = "sale"\nterms = "清仓"\n')
    run_audit("--rules", current, "--no-default-rules")
    before = list_files()

    proposed.write_text(current.read_text() + 'except_product_categories = "食品"\n')
    assert list_differences() == [("sale", "removed", 1)]
    proposed.write_text('[[rule]]\nid = "towel"\nterms = "毛巾"\n')
    assert list_differences() == [("sale", "removed", 2), ("towel", "added", 1)]
    text = run_audit("--dry-run", "--rules", proposed)
    assert "1 hits would be added and 2 removed" in text
    assert "'毛巾' in '清仓毛巾'" in text
    assert list_files() == before
