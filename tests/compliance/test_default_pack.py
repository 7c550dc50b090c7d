import re
from datetime import date
from pathlib import Path

import pytest

from mser_ocr.compliance.loaders.packs import load_rules
from mser_ocr.compliance.matching.matcher import Matcher
from mser_ocr.compliance.matching.transcript import lay_out_lines
from mser_ocr.compliance.rule import Rule
from mser_ocr.compliance.translations import translate_to_chinese
from mser_ocr.page import Code
from mser_ocr.settings import RuleSettings

SQUARE = [10, 20, 90, 20, 90, 100, 10, 100]


def read_cases():
    sections = Path(__file__).with_name("cases.txt").read_text("utf-8").split("\n[")[1:]
    return {
        heading: cases.strip().splitlines()
        for heading, _, cases in (section.partition("]") for section in sections)
    }


CASES = read_cases()


@pytest.fixture(scope="module")
def rules():
    return {rule.id: rule for rule in load_rules()}


def get_levels(matcher, *texts):
    return {match.text: match.level for match in matcher.match(lay_out_lines(texts))}


@pytest.mark.parametrize("heading", CASES)
def test_cases(default_matcher, heading):
    def is_right(case):
        matches = default_matcher.match(lay_out_lines(case.split("|")))
        flagged = {match.category for match in matches if match.level != "exempt"}
        return not flagged if heading == "clean" else heading in flagged

    assert [case for case in CASES[heading] if not is_right(case)] == []


def test_every_rule_has_a_basis_and_every_text_rule_an_example(rules):
    assert all(rule.basis for rule in rules.values())
    assert all(rule.examples for rule in rules.values() if rule.terms or rule.patterns)


def test_every_text_that_a_reviewer_or_seller_reads_has_chinese(rules):
    reasons = {exemption.reason for rule in rules.values() for exemption in rule.exemptions}
    texts = reasons | {text for rule in rules.values() for text in (rule.basis, rule.advice)}
    assert [text for text in texts if re.search("[a-z]{3}", translate_to_chinese(text))] == []


def test_severity_puts_a_cure_before_a_superlative_before_a_contact(rules):
    ids = ("medical.disease", "absolute.superlative", "contact.qq")
    cure, superlative, contact = (rules[id_].severity for id_ in ids)
    assert cure > Rule(id="custom", terms="秒杀").severity > contact
    assert cure > superlative > rules["absolute.puffery"].severity > contact


def test_a_notice_excuses_only_its_own_span(default_matcher):
    levels = get_levels(default_matcher, "不能代替药物", "治疗疾病 根治")
    assert levels == {"代替药物": "exempt", "治疗": "exempt", "根治": "prohibited"}


def test_a_dated_and_sourced_ranking_needs_proof(default_matcher):
    assert get_levels(default_matcher, "销量第一") == {"销量第一": "prohibited"}
    sourced = get_levels(default_matcher, "销量第一", "数据来源：某研究院2025年报告")
    assert sourced == {"销量第一": "needs_proof"}


def test_a_patent_needs_both_its_number_and_its_type(default_matcher):
    assert get_levels(default_matcher, "专利技术 ZL201910123456.7")["专利技术"] == "needs_proof"
    assert get_levels(default_matcher, "专利技术 发明 ZL201910123456.7")["专利技术"] == "exempt"


def test_medical_wording_is_lawful_for_drugs_and_devices(rules):
    rule, day = rules["medical.treatment"], date(2027, 1, 1)
    assert rule.is_applicable(day, "休闲食品")
    assert rule.is_applicable(day, None)
    assert not rule.is_applicable(day, "醫療器械/理疗仪")
    assert rules["medical.cure_guarantee"].is_applicable(day, "医疗器械")


def test_the_food_label_rules_wait_for_their_day(rules):
    rule = rules["state.food_label_supply"]
    assert not rule.is_applicable(date(2027, 3, 15), "粮油")
    assert rule.is_applicable(date(2027, 3, 16), "粮油")


@pytest.mark.parametrize(
    ("content", "rule", "level"),
    [
        ("https://u.wechat.com/EXAMPLE", "contact.qr_chat", "prohibited"),
        ("wxp://example", "contact.qr_chat", "prohibited"),
        ("https://example.com/manual", "contact.qr_other", "needs_proof"),
        ("http://ma.taobao.com/r/example", "contact.qr_other", "exempt"),
        ("HTTPS://M.TB.CN/example?to=1", "contact.qr_other", "exempt"),
        ("https://taobao.com.example.com/", "contact.qr_other", "needs_proof"),
        ("https://exampletaobao.com/", "contact.qr_other", "needs_proof"),
        ("https://taobao.com@example.com/", "contact.qr_other", "needs_proof"),
        ("https://example.com\\.taobao.com/", "contact.qr_other", "needs_proof"),
        ("https://example.com/?to=.taobao.com", "contact.qr_other", "needs_proof"),
    ],
)
def test_qr_codes_are_judged_by_their_text(default_matcher, content, rule, level):
    [match] = default_matcher.match([], [Code(content, SQUARE)])
    assert (match.rule, match.level, match.text) == (rule, level, content)
    assert match.box == [10, 20, 90, 100]


def test_the_platform_domains_are_a_setting_and_part_of_the_fingerprint(default_matcher):
    matcher = Matcher(load_rules(settings=RuleSettings(platform_domains=("example.com",))))
    assert matcher.fingerprint != default_matcher.fingerprint
    links = ("http://shop.example.com", "http://shop.taobao.com")
    assert list(get_levels(matcher, "，".join(links)).values()) == ["exempt", "needs_proof"]
    matches = matcher.match([], [Code(link, SQUARE) for link in links])
    assert [match.level for match in matches] == ["exempt", "needs_proof"]


def test_a_misread_platform_address_is_exempt_but_a_typed_imitation_is_not(default_matcher):
    [line] = lay_out_lines(["http://shop1.tadbao.com"])
    assert [match.level for match in default_matcher.match([line])] == ["needs_proof"]
    line.chars[15].confidence = 0.6
    assert [match.level for match in default_matcher.match([line])] == ["exempt"]


def test_an_address_in_small_print_is_the_makers(default_matcher):
    address, headline = lay_out_lines(["www.example.com", "新品上市"])
    headline.quad = [0, 200, 240, 200, 240, 260, 0, 260]
    assert [match.level for match in default_matcher.match([address])] == ["needs_proof"]
    assert [match.level for match in default_matcher.match([address, headline])] == ["exempt"]


@pytest.mark.parametrize(
    ("text", "product_category", "is_flagged"),
    [
        ("3天消肿", "医疗器械", True),
        ("每日一碗食疗养胃粥", "厨具", True),
        ("有助于增强免疫力", "保健食品", False),
        ("调节肠道菌群，改善缺铁性贫血", "休闲食品", True),
        ("调节肠道菌群", "保健食品", False),
    ],
)
def test_a_rule_out_of_scope_hides_no_claim(
    rules, default_matcher, text, product_category, is_flagged
):
    matches = [m for m in default_matcher.match(lay_out_lines([text])) if m.level != "exempt"]
    assert (
        any(rules[m.rule].covers_product_category(product_category) for m in matches) == is_flagged
    )


def test_health_effects_are_lawful_only_on_health_food(rules):
    rule = rules["medical.health_effect"]
    assert rule.covers_product_category("休闲食品") and rule.covers_product_category("  ")
    assert not rule.covers_product_category("保健食品")
