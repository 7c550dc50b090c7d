import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mser_ocr.cli.train_claims import train_claims
from mser_ocr.compliance.claim_model.examples import Example, read_examples, to_verdict_examples
from mser_ocr.compliance.claim_model.features import MODEL_INPUT
from mser_ocr.compliance.claim_model.model import ClaimModel, read_model_file, score_spans
from mser_ocr.compliance.loaders.packs import load_rules
from mser_ocr.compliance.matching.matcher import Matcher
from mser_ocr.compliance.matching.transcript import lay_out_lines
from mser_ocr.compliance.rule import Rule
from mser_ocr.errors import InputError
from mser_ocr.settings import RuleSettings
from tests.shop import Shop

# No rule matches this, and it is not a training example.
CLAIM = "湿气重体虚寒"


@pytest.fixture(scope="module")
def model():
    return ClaimModel.from_bytes(read_model_file(None))


def match_text(matcher, *texts):
    return matcher.match(lay_out_lines(texts))


def test_a_hit_has_a_span_a_category_a_score_and_a_stable_rule(default_matcher):
    [match] = match_text(default_matcher, f"买二送一，{CLAIM}！包邮")
    assert (match.rule, match.category) == ("model.medical_claim", "medical_claim")
    assert (match.level, match.term) == ("needs_proof", CLAIM)
    assert match.text in CLAIM and 0.7 <= match.score <= 1
    assert match.box[0] == 10 * (5 + CLAIM.index(match.text))


def test_negation_and_exemptions_apply(default_matcher):
    [match] = match_text(default_matcher, f"{CLAIM}者慎用")
    assert (match.rule, match.level) == ("model.medical_claim", "exempt")
    [match] = match_text(default_matcher, "不适宜人群：", CLAIM)
    assert (match.rule, match.level) == ("model.medical_claim", "exempt")


def test_a_span_that_a_rule_flags_gets_no_second_hit(default_matcher, model):
    assert list(model.find_claims("清热解毒", 0.7))
    assert [m.rule for m in match_text(default_matcher, "清热解毒")] == ["medical.drug_effect"]


@pytest.mark.parametrize("text", ["湿1气重体虚寒", "湿气重\u3164体虚寒", "氵显气重体体虚寒"])
def test_the_model_reads_through_an_obfuscation(default_matcher, text):
    [match] = match_text(default_matcher, f"包邮，{text}")
    assert (match.rule, match.term) == ("model.medical_claim", CLAIM)


def test_a_rule_with_a_narrower_scope_does_not_suppress_the_model():
    model_rules = [rule for rule in load_rules() if rule.claim_model]
    fields = {"id": "ours", "category": "medical_claim", "terms": "湿气"}
    matcher = Matcher([*model_rules, Rule(**fields)])
    assert [match.rule for match in match_text(matcher, CLAIM)] == ["ours"]
    matcher = Matcher([*model_rules, Rule(**fields, product_categories="茶")])
    assert {match.rule for match in match_text(matcher, CLAIM)} == {"ours", "model.medical_claim"}


def test_the_model_is_off_without_the_default_pack(tmp_path):
    (tmp_path / "words.txt").write_text("秒杀", "utf-8")
    assert match_text(Matcher(load_rules([tmp_path / "words.txt"], default=False)), CLAIM) == []


def test_long_ordinary_text_accumulates_no_score(model):
    for text in ("加厚纯棉四件套床上用品" * 50, "n" * 500, "1234567890" * 50):
        assert list(model.find_claims(text, 0.5)) == []


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.text("治疗痛最好销量第一不0%，\n a", max_size=14))
def test_span_scores_equal_a_search_of_all_spans(model, text):
    padded = f"\n{text.translate(MODEL_INPUT)}\n"
    totals, scores = score_spans(model.extractor.extract_features(padded), model.weights)
    for end in range(1, len(padded)):
        assert scores[end] == pytest.approx(max(totals[end] - totals[:end]))
    for claim in model.find_claims(text, 0.3):
        assert claim.clause_start <= claim.start < claim.end <= claim.clause_end
        assert not {"，", "\n"} & set(text[claim.clause_start : claim.clause_end])


def test_retraining_learns_from_a_file_and_from_verdicts(tmp_path, cluster, default_matcher):
    new_claim, dismissed = "星辰能量重塑你的磁场", "小儿脾胃虚弱"
    shop = Shop(tmp_path, cluster)
    shop.show_text("a.jpg", dismissed)
    shop.show_text("b.jpg", CLAIM)
    shop.run_night(load_rules())
    shop.record_verdict(f"term = '{dismissed}'", "dismissed")
    shop.record_verdict(f"term = '{CLAIM}'", "confirmed")
    labelled = tmp_path / "lines.tsv"
    labelled.write_text(f"label\tcategory\ttext\nclear\tsuperstition\t{new_claim}\n", "utf-8")
    assert match_text(default_matcher, new_claim) == []

    path = tmp_path / "models" / "ours.safetensors"
    train_claims(path, [labelled], shop.output.root)

    rules = load_rules(settings=RuleSettings(claim_model=path))
    path.unlink()  # executors receive the model inside the rules
    matcher = Matcher(pickle.loads(pickle.dumps(rules)))
    assert matcher.fingerprint != default_matcher.fingerprint
    assert [match.rule for match in match_text(matcher, new_claim)] == ["model.superstition"]
    assert match_text(matcher, dismissed) == []
    assert [match.term for match in match_text(matcher, CLAIM)] == [CLAIM]
    assert match_text(matcher, "加厚纯棉四件套", "能量棒", "磁吸充电线") == []


def test_a_confirmed_hit_outweighs_a_dismissed_one_in_its_clause():
    rows = [
        ("dismissed", "medical_claim", "止痒", "包邮，消炎止痒膏\n现货"),
        ("confirmed", "medical_claim", "消炎", "包邮，消炎止痒膏\n现货"),
        ("dismissed", "medical_claim", "祛\n湿", "红豆祛\n湿粥"),
        ("confirmed", "price_claim", "原价", "原价99"),
    ]
    assert to_verdict_examples(rows, ["medical_claim"]) == [
        Example("clear", "medical_claim", "消炎止痒膏"),
        Example("clean", "", "红豆祛湿粥"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        'label\tcategory\ttext\nclear\tmedical_claim\t"祛湿,茶\n',
        '\ufeffText,Label,Category\r\n"""祛湿,茶", Clear ,medical_claim\r\n,,\r\n',
        'label;category;text;note\nclear;medical_claim;"""祛湿,茶";x\n',
    ],
    ids=["tsv", "excel csv", "semicolons"],
)
def test_labelled_files_are_read_as_saved(tmp_path, content):
    (tmp_path / "lines").write_text(content, "utf-8")
    assert read_examples(tmp_path / "lines") == [Example("clear", "medical_claim", '"祛湿,茶')]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("clear\t祛湿\n", "must name the columns label and text"),
        ("label,text\n", "holds no labelled lines"),
        ("label,text\nyes,祛湿\n", "row 2: label is 'yes'"),
        ("label,text\nclear,祛湿,茶\n", "row 2: 3 cells"),
        ("label,text\nclear,\n", "row 2: text is empty"),
        ("label,category,text\nclear,medical,祛湿\n", "no line or verdict is in a category"),
    ],
)
def test_a_bad_labelled_file_is_refused(tmp_path, content, message):
    (tmp_path / "lines.csv").write_text(content, "utf-8")
    with pytest.raises(InputError, match=message):
        train_claims(tmp_path / "model", [tmp_path / "lines.csv"])
    assert not (tmp_path / "model").exists()


def test_a_bad_model_file_is_refused(tmp_path, model):
    path = tmp_path / "model"
    with pytest.raises(InputError, match="cannot read the claim model"):
        load_rules(settings=RuleSettings(claim_model=path))
    small = ClaimModel(np.zeros(8), model.category_weights, model.categories, {})
    for data in (b"", model.to_bytes()[:-9], small.to_bytes()):
        path.write_bytes(data)
        with pytest.raises(InputError, match="cannot load the claim model"):
            read_model_file(path)
