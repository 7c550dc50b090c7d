from datetime import date

import pytest

from mser_ocr.compliance.loaders.files import LocatedRule
from mser_ocr.compliance.loaders.packs import load_rules, verify_examples
from mser_ocr.errors import UserError


@pytest.fixture
def load(tmp_path):
    def load_file(name, content, default=False):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_rules([path], default)

    return load_file


def test_a_word_list_is_one_rule(load):
    [rule] = load("ours.txt", "\ufeff# ours\r\n秒殺\r\n\r\n清仓、甩卖  # both\r\n")
    assert (rule.id, set(rule.terms)) == ("ours", {"秒杀", "清仓", "甩卖"})


def test_toml_has_lists_templates_and_defaults(load):
    [rule] = load(
        "ours.toml",
        """
        lists.where = "全城 全省"
        defaults = { category = "price", exceptions = ["甲"] }
        [[rule]]
        id = "cheap"
        terms = ["{@where}{底价,低价}"]
        exceptions = ["乙"]
        """,
    )
    assert rule.terms == ("全城底价", "全城低价", "全省底价", "全省低价")
    assert (rule.category, rule.exceptions) == ("price", ("乙", "甲"))


@pytest.mark.parametrize("delimiter", ",;\t")
def test_csv_under_a_title_with_chinese_headings(load, delimiter):
    rows = [
        "词表",
        "",
        "违禁词,级别,适用类目,生效日期,备注",
        "秒杀|清仓,需证明,食品、酒,2027/3/16,x",
        ",,,,",
    ]
    [rule] = load("ours.csv", "\r\n".join(rows).replace(",", delimiter))
    assert (rule.terms, rule.level) == (("秒杀", "清仓"), "needs_proof")
    assert (rule.product_categories, rule.effective_from) == (("食品", "酒"), date(2027, 3, 16))


@pytest.mark.parametrize("total", ["Total,,12", "合计：1,,", ',總計,"1,200"', "共计 1 条"])
def test_a_total_row_is_no_rule(load, caplog, total):
    rules = load("ours.csv", f"term,level,数量\nTotal,prohibited,\nTotal 90,,1\n{total}\n")
    assert [rule.terms for rule in rules] == [("total",), ("total 90",)]
    assert "row 4 is skipped as a total" in caplog.text


def test_the_default_pack_passes_its_examples():
    rules = load_rules()
    assert any(rule.examples for rule in rules)
    verify_examples([LocatedRule("the default pack", rule) for rule in rules])


def test_a_users_rule_adds_to_the_default_pack_or_replaces_its_namesake(load):
    rules = load("ours.csv", "id,term\nbanned.wildlife,猛犸\nnew,秒杀\n", default=True)
    assert len(rules) == len(load_rules()) + 1
    assert [rule.terms for rule in rules if rule.id == "banned.wildlife"] == [("猛犸",)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "秒杀\n***\n", r"a.txt, row 2: terms: '\*\*\*' has no letter"),
        ("a.txt", "# nothing\n", "a.txt: holds no rules"),
        ("a.txt", "秒杀".encode("gbk") + b"\xff", "a.txt: not UTF-8"),
        ("a.csv", "term\n秒杀".encode("utf-16"), "a.csv: not UTF-8"),
        ("a.toml", 'lists.a = "秒杀"'.encode("gbk"), "a.toml: not UTF-8"),
        ("a.csv", "秒杀\n清仓\n", "a.csv, row 1, column 1: no header row"),
        ("a.csv", "term,exeptions\n秒杀,x\n", "row 1, column 2: column 'exeptions' is unknown"),
        ("a.csv", "term\n秒杀,清仓\n", "row 2: more cells"),
        ("a.csv", "term,level\n秒杀,\n清仓,bad\n", "row 3, column 2: the level .* not 'bad'"),
        ("a.csv", "term,level\n,exempt\n", "row 2: a rule needs a term"),
        ("a.csv", "pattern\n(?<=a)b\n", "row 2: patterns: bad pattern"),
        ("a.csv", "pattern\na*\n", "row 2: .* matches every text"),
        (
            "a.csv",
            "term,effective_from\n秒杀,01/02/2027\n",
            "column 2: write the date .* year first",
        ),
        ("a.csv", "id,term\nx,秒杀\nx,清仓\n", "row 3: .*row 2 has another rule with the id 'x'"),
        ("a.csv", "term,example\n秒杀,清仓\n", "row 2: .* misses its example '清仓'"),
        ("a.csv", "term,counterexample\n秒杀,秒杀\n", "row 2: .* flags its counterexample"),
        (
            "a.toml",
            '\n[[rule]]\nid="a"\nterms="甲"\n[[rule]]\nid="b"\nterm="乙"',
            "row 5: term: no such",
        ),
        ("a.toml", '[[rule]]\nid="a"\nterms="{@x}"', "row 1: terms: there is no list named 'x'"),
        ("a.toml", '[[rule]]\nid="a"\nterms="甲"\nwhen="[~"', "row 1: when: bad pattern"),
        ("a.toml", "[[rule]]\nid=", "a.toml: Invalid value"),
        ("a.xlsx", "term", "a.xlsx: not an xlsx workbook"),
    ],
)
def test_a_bad_rule_is_reported_by_file_and_row(load, name, content, message):
    with pytest.raises(UserError, match=message):
        load(name, content)


def test_a_missing_file_and_no_rules_at_all(tmp_path):
    for name in ("gone.txt", "gone.xlsx"):
        with pytest.raises(UserError, match="No such file"):
            load_rules([tmp_path / name])
    with pytest.raises(UserError, match="there are no rules"):
        load_rules(default=False)
