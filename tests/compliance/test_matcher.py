import pickle
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mser_ocr.compliance.matching.matcher import Matcher
from mser_ocr.compliance.matching.transcript import lay_out_lines
from mser_ocr.compliance.rule import Rule
from mser_ocr.page import Alternative, Char, Code, Line

QUICK = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def build_matcher(**fields):
    return Matcher([Rule(id="test", **fields)])


def list_texts(matcher, *texts):
    return [match.text for match in matcher.match(lay_out_lines(texts))]


def make_line(text, x, y, size=20, frame=0):
    chars = [
        Char(c, 0.9, [x + i * size, y, x + (i + 1) * size, y + size]) for i, c in enumerate(text)
    ]
    right, bottom = x + len(text) * size, y + size
    return Line(text, 0.9, [x, y, right, y, right, bottom, x, bottom], frame, chars)


def make_column(text, x, y, size=20):
    chars = [
        Char(c, 0.9, [x, y + i * size, x + size, y + (i + 1) * size]) for i, c in enumerate(text)
    ]
    right, bottom = x + size, y + len(text) * size
    return Line(text, 0.9, [right, y, right, bottom, x, bottom, x, y], 0, chars)


SALES = build_matcher(terms="销量第一")


@pytest.mark.parametrize(
    "spelling",
    [
        "銷量第一",
        "销 量·第🔥一",
        "销量第１",
        "销量第壹",
        "销量dì一",
        "XiaoLiangDiYi",
        "销量弟一",
        "消量第一",
        "销a量第一",
        "销*第一",
        "销□第一",
        "销量●一",
        "销量第8一",
        "销1量22第a一",
        "销量量第第一",
        "销\u3164量\u2800第\u115f一",
        "钅肖量竹弟一",
        "销量第—",
        "销量🥇",
        "хiаоlіаngdіуі",
    ],
)
def test_every_spelling_gives_the_same_term_and_the_text_as_read(spelling):
    [match] = SALES.match(lay_out_lines([f"℃㎏ {spelling}！"]))
    assert (match.term, match.text) == ("销量第一", spelling)
    assert match.box == [30, 0, 30 + 10 * len(spelling), 10]


def test_obfuscation_lowers_the_score():
    scores = [
        SALES.match(lay_out_lines([text]))[0].score for text in ("销量第一", "销量di一", "消量第一")
    ]
    assert scores == [1.0, 0.9, 0.7]


@pytest.mark.parametrize(
    ("lines", "box"),
    [
        ([make_line("第一", 0, 25), make_line("全年销量", 0, 0)], [0, 0, 80, 45]),
        ([make_line("第一", 60, 2), make_line("销量", 0, 0)], [0, 0, 100, 22]),
        ([make_column("第一", 0, 0), make_column("销量", 25, 0)], [0, 0, 45, 40]),
        (
            [make_line("销量", 0, 0), make_line("包邮", 300, 0), make_line("第一", 0, 25)],
            [0, 0, 40, 45],
        ),
    ],
    ids=["below", "beside", "vertical", "two columns"],
)
def test_a_phrase_runs_over_neighbouring_lines(lines, box):
    [match] = SALES.match(lines)
    assert (match.text, match.box, match.score) == ("销量\n第一", box, 0.9)


@pytest.mark.parametrize(
    "second",
    [
        make_line("第一", 0, 200),
        make_line("第一", 300, 25),
        make_line("第一", 0, 25, size=80),
        make_line("第一", 0, 25, frame=1),
    ],
    ids=["far below", "another column", "another size", "another frame"],
)
def test_lines_that_lie_apart_do_not_join(second):
    assert SALES.match([make_line("销量", 0, 0), second]) == []
    assert build_matcher(patterns=r"销量\W*第一").match([make_line("销量", 0, 0), second]) == []


def test_an_ocr_alternative_completes_a_term_at_a_lower_score():
    misread = make_line("销童第一", 0, 0, frame=2)
    assert SALES.match([misread]) == []
    misread.chars[1].alternatives = [Alternative("里", 0.3), Alternative("量", 0.2)]
    [match] = SALES.match([misread])
    assert (match.term, match.text, match.frame, match.score) == ("销量第一", "销童第一", 2, 0.18)


def test_a_very_low_score_is_never_prohibited():
    def match_misread(term, text, confidence):
        misread = make_line(text, 0, 0)
        misread.chars[0].alternatives = [Alternative(term[0], confidence)]
        [match] = build_matcher(terms=term).match([misread])
        return match.level, match.reason

    assert match_misread("最大", "量大优惠", 0.1) == ("exempt", "a doubtful match")
    assert match_misread("最大", "量大优惠", 0.3) == ("needs_proof", "a doubtful match")
    assert match_misread("最大优惠", "量大优惠", 0.1) == ("needs_proof", "a doubtful match")
    assert match_misread("最大", "量大优惠", 0.4) == ("prohibited", None)


def test_an_unreadable_character_is_a_mask_unless_its_best_guess_is_a_word():
    covered = make_line("香□代购", 0, 0)
    covered.chars[1].confidence = 0.05
    [match] = build_matcher(terms="香烟代购").match([covered])
    assert (match.level, match.score) == ("prohibited", 0.63)
    covered.chars[1].alternatives = [Alternative("港", 0.05)]
    assert build_matcher(terms="香烟代购").match([covered]) == []


def test_a_quantity_is_not_padding_and_a_colon_is_not_a_mask():
    matcher = build_matcher(terms="最高档 性价比最高")
    assert list_texts(matcher, "最高5档") == list_texts(matcher, "性价比:高") == []


def test_a_claim_completed_by_a_later_frame_is_reported_once_with_that_frame():
    first, second = make_line("销量", 0, 0), make_line("第一", 0, 25, frame=3)
    first.later_frames, second.later_frames = [3, 5], [5]
    moved = make_line("销量", 300, 0, frame=7), make_line("第一", 300, 25, frame=7)
    [match] = SALES.match([first, second, *moved])
    assert (match.text, match.frame, match.box) == ("销量\n第一", 3, [0, 0, 40, 45])


def test_a_qr_match_has_the_frame_of_its_code():
    code = Code("wxp://example", [0, 0, 9, 0, 9, 9, 0, 9], frame=4)
    assert [match.frame for match in build_matcher(qr_patterns="^wxp").match([], [code])] == [4]


def test_a_fallback_rule_yields_to_other_rules_and_their_exceptions():
    specific = Rule(id="specific", category="medical_claim", terms="消炎", exceptions="消炎热")
    broad = Rule(id="broad", category="medical_claim", patterns="消[炎肿]", fallback=True)
    custom = Rule(id="custom", terms="消肿")
    matches = Matcher([broad, specific, custom]).match(lay_out_lines(["消炎，消炎热，消肿"]))
    assert [(match.rule, match.text) for match in matches] == [
        ("specific", "消炎"),
        ("broad", "消肿"),
        ("custom", "消肿"),
    ]


@pytest.mark.parametrize(
    ("scope", "is_suppressed"),
    [
        ({}, True),
        ({"product_categories": "食品 茶", "except_product_categories": "保健食品"}, True),
        ({"effective_from": date(2020, 1, 1)}, True),
        ({"effective_from": date(2030, 1, 1)}, False),
        ({"effective_until": date(2021, 1, 1)}, False),
        ({"product_categories": "食品"}, False),
        ({"product_categories": "休闲食品 茶"}, False),
        ({"except_product_categories": "图书"}, False),
    ],
)
def test_a_fallback_yields_only_to_a_rule_that_covers_its_scope(scope, is_suppressed):
    broad = Rule(
        id="broad",
        category="medical_claim",
        patterns="消[炎肿]",
        fallback=True,
        product_categories="食品 茶叶",
        except_product_categories="保健",
        effective_from=date(2020, 1, 1),
    )
    fields = {"id": "specific", "category": "false_guarantee", "terms": "消炎"}
    matcher = Matcher([broad, Rule(**fields, exceptions="消炎片", **scope)])
    for text in ("消炎", "消炎片"):
        rule_ids = {match.rule for match in matcher.match(lay_out_lines([text]))}
        assert ("broad" not in rule_ids) == is_suppressed
    unscoped = Matcher([broad, Rule(**fields, exceptions="消炎片")])
    assert (matcher.fingerprint == unscoped.fingerprint) == is_suppressed


@pytest.mark.parametrize("text", ["起🌵回生", "🌵死回生", "起死回🌵\ufe0f"])
def test_any_emoji_masks_any_character_of_a_long_term(text):
    assert list_texts(build_matcher(terms="起死回生"), text) == [text]


def test_an_emoji_before_a_phrase_is_not_a_negation_or_a_superlative():
    matcher = build_matcher(terms="无副作用 最受欢迎 顶级")
    assert list_texts(matcher, "⚠️副作用，🌵受欢迎，🌵级") == []


def test_the_reading_of_a_pictograph_or_of_components_fits_its_neighbours():
    matcher = build_matcher(terms="销量冠军 性价比之王 排毒")
    texts = ["销量👑军", "性价比之👑", "扌非毒", "手非毒"]
    assert list_texts(matcher, "，".join(texts)) == texts


def test_a_group_named_match_narrows_a_pattern():
    [match] = build_matcher(patterns=r"电话\W*(?P<match>\d+)").match(lay_out_lines(["电话：12"]))
    assert (match.term, match.box) == ("12", [30, 0, 50, 10])


def test_each_cell_of_a_long_table_has_a_separate_hit():
    origins = [(300 * across, 93 * down) for down in range(60) for across in range(3)]
    halves = [(make_line("销童", x, y), make_line("第一", x + 50, y)) for x, y in origins]
    for misread, _ in halves:
        misread.chars[1].alternatives = [Alternative("量", 0.2)]
    matches = SALES.match([half for pair in halves for half in pair])
    assert sorted(m.box for m in matches) == sorted([x, y, x + 90, y + 20] for x, y in origins)


def test_words_are_not_matched_across_their_boundaries():
    words = build_matcher(terms="和服 top1 最")
    assert list_texts(words, "产品和服务", "laptop1", "top10", "最后") == []
    assert list_texts(words, "日式和服") == ["和服"]


def test_an_exception_covers_only_its_own_span():
    [match] = build_matcher(terms="象牙", exceptions="象牙白").match(
        lay_out_lines(["象牙白盒装象牙"])
    )
    assert match.box[0] == 50


def test_near_looks_both_ways_within_its_distance():
    near = build_matcher(terms="解压", near="白酒", near_distance=3)
    assert list_texts(near, "白酒真的解压") == list_texts(near, "解压", "就喝白酒") == ["解压"]
    assert list_texts(near, "白酒送朋友的解压玩具") == []


def test_a_negated_term_is_kept_with_its_reason():
    [match] = build_matcher(terms="激素").match(lay_out_lines(["不含任何激素"]))
    assert (match.level, match.reason) == ("exempt", "negated")
    [match] = build_matcher(terms="激素", negatable=False).match(lay_out_lines(["不含任何激素"]))
    assert match.level == "prohibited"


def test_patterns_see_folded_text_with_and_without_symbols():
    prices = build_matcher(patterns=[r"^原價\d+\.\d+元$", "仅限[一二三]天"])
    assert list_texts(prices, "清仓", "原价９.９元", "仅*限*三*天") == [
        "原价９.９元",
        "仅*限*三*天",
    ]
    assert list_texts(build_matcher(patterns=r"\d{6}"), "155 160") == []


def test_a_pattern_that_would_backtrack_forever_just_fails_to_match():
    assert list_texts(build_matcher(patterns="(a+)+b"), "a" * 5000) == []


def test_the_version_follows_matching_and_not_scope():
    rule = Rule(id="test", terms="顶级")
    scope = {"product_categories": "食品", "effective_from": date(2030, 1, 1)}
    scoped = Rule(id="test", terms="頂級", severity=1, advice="请删除", **scope)
    wider = Rule(id="test", terms="顶级 极品")
    assert rule.version == scoped.version != wider.version
    assert Matcher([rule]).fingerprint == Matcher([scoped]).fingerprint
    assert Matcher([rule]).fingerprint != Matcher([wider]).fingerprint
    assert pickle.loads(pickle.dumps(scoped)) == scoped


@QUICK
@given(st.lists(st.text(" *·-_~🔥\u200b/", max_size=3), min_size=3, max_size=3))
def test_no_inserted_symbols_hide_a_term(gaps):
    obfuscated = "销{}量{}第{}一".format(*gaps)
    assert list_texts(SALES, f"本品{obfuscated}") == [obfuscated]


@QUICK
@given(st.lists(st.text("0123456789ab", max_size=2), min_size=3, max_size=3), st.integers(1, 3))
def test_no_padding_or_repetition_hides_a_term(gaps, repeat_count):
    for text in ("销{}量{}第{}一".format(*gaps), "".join(c * repeat_count for c in "销量第一")):
        assert {match.term for match in SALES.match(lay_out_lines([text]))} == {"销量第一"}


PIECES = [
    "最",
    "好",
    "治疗",
    "微信",
    "zui",
    "1",
    "3900000000",
    "不",
    "℃",
    "ﬃ",
    " ",
    "\n",
    "\f",
    "\0",
    "*",
    "□",
    "禾急",
    "🔝",
    "湿",
    "\ud83d",
]


@QUICK
@given(
    st.lists(
        st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), max_size=2), max_size=4
    )
)
def test_a_batch_has_the_matches_of_its_images(default_matcher, texts):
    code = Code("wxp://example", [0, 0, 9, 0, 9, 9, 0, 9])
    images = [(lay_out_lines(lines), [code] * (index % 2)) for index, lines in enumerate(texts)]
    assert default_matcher.match_batch(images) == [
        default_matcher.match(*image) for image in images
    ]


@QUICK
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.characters()).map("".join), max_size=4))
def test_any_text_gives_spans_of_that_text(default_matcher, texts):
    lines = lay_out_lines(texts)
    whole = "\n".join(line.text for line in lines)
    for match in default_matcher.match(lines):
        assert match.text and match.text in match.context and match.context in whole
        assert match.box[0] < match.box[2] and 0 < match.score <= 1
