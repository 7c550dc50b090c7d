"""Parses the text of one spreadsheet cell into rule fields. Invalid text raises ValueError."""

import re
from datetime import date
from typing import Any

from mser_ocr.text import fold_text

_WORD = re.compile(r"(?:\{[^{}]*\}|[^|｜、,，;；\t\r\n])+")
# A slash between Latin letters or digits belongs to the term, as in 24/7 or a web address.
_SLASH = re.compile(r"(?<=[\u4e00-\u9fff])\s*[/／]\s*|\s*[/／]\s*(?=[\u4e00-\u9fff])")
_UNIT_PRICE = re.compile(r"\d元?\s*[/／]")
_CATEGORY_SEPARATOR = re.compile(r"[/／]|(?<=[\u4e00-\u9fff])\s+(?=[\u4e00-\u9fff])")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?(?:[ T]0?0:00(?::00)?)?")


def _index_spellings[Value](spellings: dict[Value, str]) -> dict[str, Value]:
    return {word: value for value, words in spellings.items() for word in words.split()}


_EMPTY = re.compile(r"[-—–_/\\]+|无|暂无|空|n/?a|none|null")
_ALL_CATEGORIES = re.compile(
    r"(全部|所有|全|不限|通用)(类目|品类|类别|商品|行业|适用)|全部|所有|通用|不限|全站|全平台|\*|any|all(_\w+)?"
)
_NO_DATE = {
    "effective_from": re.compile(r"即日起?|立即(生效)?|长期(有效)?|不限|now|always"),
    "effective_until": re.compile(
        r"(长期|永久)(有效)?|无限期|不限|至今|never|permanent|indefinite"
    ),
}
_LEVELS = _index_spellings(
    {
        "prohibited": "prohibited 禁止 禁用 违禁 严禁",
        "needs_proof": "needs_proof 需证明 需举证 需资质",
        "exempt": "exempt 豁免",
    }
)
_SEVERITIES = _index_spellings(
    {10: "严重 极高 特高 critical", 8: "高 high", 5: "中 中等 一般 medium", 2: "低 轻微 low"}
)
_STATUSES = _index_spellings(
    {
        True: "启用 生效 有效 在用 使用 正常 开启 是 active enabled on yes y true 1",
        False: "停用 失效 无效 作废 废止 废弃 下线 删除 关闭 过期 未启用 不启用 否 "
        "inactive disabled retired off no n false 0",
    }
)


def normalise_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", fold_text(text).strip())


def split_terms(text: str) -> list[str]:
    terms: list[str] = []
    for word in filter(None, map(str.strip, _WORD.findall(text))):
        parts = [word] if "{" in word else list(filter(None, _SLASH.split(word)))
        if len(parts) > 1 and (min(map(len, parts)) == 1 or _UNIT_PRICE.search(word)):
            raise ValueError(
                f"{word!r} can be one term or several; separate terms with 、 or, for one term, "
                "delete the slash, since matching ignores symbols"
            )
        terms += parts
    return terms


def parse_cell(field: str, text: str) -> dict[str, Any]:
    """The rule fields that `text` sets in the column of `field`. `enabled` is the row's status."""
    name = normalise_name(text)
    if field not in ("terms", "patterns") and _EMPTY.fullmatch(name):
        return {}
    match field:
        case "terms" | "exceptions" | "near":
            return {field: split_terms(text)}
        case "product_categories" | "except_product_categories":
            return _parse_categories(field, text)
        case "examples" | "counterexamples":
            return {field: text.split("|")}
        case "level" | "severity":
            return _parse_rating(field, name)
        case "near_distance":
            return {field: name}
        case "effective_from" | "effective_until":
            return {} if _NO_DATE[field].fullmatch(name) else {field: _parse_date(text)}
        case "enabled":
            status = _STATUSES.get(name.removeprefix("已").removesuffix("中"))
            if status is None:
                raise ValueError(f"the status must be 启用 or 停用, not {text!r}")
            return {field: status}
    return {field: text}


def _parse_categories(field: str, text: str) -> dict[str, Any]:
    words = _WORD.findall(_CATEGORY_SEPARATOR.sub("、", text))
    keywords = list(filter(None, map(str.strip, words)))
    if any("除" in word and word.rstrip(")）").endswith("外") for word in keywords):
        raise ValueError(f"{text!r} is not a category; put excluded categories under 排除类目")
    if not any(_ALL_CATEGORIES.fullmatch(normalise_name(word)) for word in keywords):
        return {field: keywords}
    if field == "except_product_categories":
        raise ValueError(f"{text!r} excludes every category; set the row's 状态 to 停用 instead")
    return {}


def _parse_rating(field: str, name: str) -> dict[str, Any]:
    """Teams write levels and severities under either heading, so the value selects the field."""
    if name in _LEVELS:
        return {"level": _LEVELS[name]}
    if severity := _SEVERITIES.get(re.sub(r"_?(风险|危|risk)$", "", name)):
        return {"severity": severity}
    if field == "severity":
        # Numbers are ambiguous: level 1 is the worst in some teams and the mildest in others.
        raise ValueError(f"the risk level must be 严重, 高, 中 or 低, not {name!r}")
    raise ValueError(f"the level must be prohibited, needs_proof or exempt, not {name!r}")


def _parse_date(text: str) -> date:
    try:
        if parts := _YEAR_FIRST.fullmatch(fold_text(text).upper()):
            return date(*map(int, parts.groups()))
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"write the date {text!r} year first, as 2027-03-16") from None
