"""Matches as spans of a transcript, and the removal of redundant ones."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from mser_ocr.compliance.categories import CATEGORIES
from mser_ocr.compliance.rule import Level, Rule

_MIN_CERTAIN_SCORE = 0.8


class Finding(NamedTuple):
    """A `level` of None marks one of the rule's `exceptions`, which is not reported."""

    rule: Rule
    start: int
    end: int
    term: str
    level: Level | None
    reason: str | None
    score: float


# A finding of the claim model, with the indexes of its clause.
type ModelFinding = tuple[Finding, range]


def remove_overlaps(findings: list[Finding]) -> list[Finding]:
    """Keep one finding for each rule and character: a certain one first, then the longest."""
    kept = []
    covered: set[tuple[str, int]] = set()
    for finding in sorted(
        findings,
        key=lambda f: (
            not f.level,
            f.score < _MIN_CERTAIN_SCORE,
            f.start - f.end,
            -f.score,
            f.term,
        ),
    ):
        positions = {(finding.rule.id, index) for index in range(finding.start, finding.end)}
        if covered.isdisjoint(positions):
            covered |= positions
            kept.append(finding)
    return kept


class FallbackFilter:
    """Drops each finding of a fallback rule or of the model that overlaps a more specific one.

    A rule suppresses another only if it applies wherever the other does. Matches are stored
    regardless of scope, so the claim would otherwise be lost where the first is out of scope.
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        pairs = [
            (rule, fallback)
            for fallback in rules
            if fallback.fallback or fallback.claim_model
            for rule in rules
            if _get_group(rule) == _get_group(fallback)
        ]
        self._suppressing = {
            (r.id, fallback.id) for r, fallback in pairs if r.covers_scope(fallback)
        }
        # The only effect of scopes on matches, and so a part of the matcher's fingerprint.
        self.scope_conflicts = sorted({(r.id, f.id) for r, f in pairs} - self._suppressing)

    def _can_suppress(self, rule: Rule, fallback: Rule) -> bool:
        return (rule.id, fallback.id) in self._suppressing

    def remove_flagged_clauses(
        self, claims: list[ModelFinding], rule_findings: list[Finding]
    ) -> list[Finding]:
        """Drop each of the model's findings whose clause a rule of its category has flagged."""
        flagged: defaultdict[tuple[str, int], list[Rule]] = defaultdict(list)
        for rule, start, end, _, level, _, _ in rule_findings:
            if level in ("prohibited", "needs_proof"):
                flagged[rule.category, start].append(rule)
                flagged[rule.category, end - 1].append(rule)
        return [
            finding
            for finding, clause in claims
            if not any(
                self._can_suppress(rule, finding.rule)
                for index in clause
                for rule in flagged.get((finding.rule.category, index), ())
            )
        ]

    def remove_redundant(self, findings: list[Finding]) -> list[Finding]:
        kept = []
        rules_by_index: defaultdict[int, list[Rule]] = defaultdict(list)
        for finding in sorted(findings, key=_get_precedence):
            overlapping = [rules_by_index[index] for index in range(finding.start, finding.end)]
            if not any(self._can_suppress(r, finding.rule) for r in chain(*overlapping)):
                kept.append(finding)
                for rules in overlapping:
                    rules.append(finding.rule)
        return kept


def _get_group(rule: Rule) -> str:
    """A custom category is a separate group, so that its rules never suppress a default one."""
    return "" if rule.category in CATEGORIES else rule.category


def _get_precedence(finding: Finding) -> tuple[bool, bool, bool, int, str]:
    rule = finding.rule
    is_model = rule.claim_model is not None
    return is_model, rule.fallback, rule.level != "prohibited", finding.start - finding.end, rule.id
