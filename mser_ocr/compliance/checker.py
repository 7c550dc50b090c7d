"""The hits of one image or text, under the rules that apply to it today."""

from collections.abc import Sequence
from typing import Any

from mser_ocr.compliance.matching.matcher import Matcher
from mser_ocr.compliance.rule import Rule
from mser_ocr.page import Code, Line
from mser_ocr.scope import get_policy_date

_MATCH_FIELDS = ("rule", "category", "level", "text", "term", "reason", "score", "box", "frame")
_RULE_FIELDS = ("basis", "severity", "advice")


class Checker:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = {rule.id: rule for rule in rules}
        self._matcher = Matcher(rules)

    def check_lines(
        self, lines: Sequence[Line], codes: Sequence[Code], product_category: str | None
    ) -> dict[str, list[dict[str, Any]]]:
        """Exempt matches are listed apart, so an empty `hits` means nothing to review."""
        today = get_policy_date()
        result: dict[str, list[dict[str, Any]]] = {"hits": [], "exempt": []}
        for match in self._matcher.match(lines, codes):
            rule = self._rules[match.rule]
            if rule.is_applicable(today, product_category):
                result["exempt" if match.level == "exempt" else "hits"].append(
                    {name: getattr(match, name) for name in _MATCH_FIELDS}
                    | {name: getattr(rule, name) for name in _RULE_FIELDS}
                )
        return result
