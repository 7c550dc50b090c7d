"""Scans one frame's text for the rules' terms and patterns, and with the claim model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from mser_ocr.compliance.claim_model.model import Claim, ClaimModel
from mser_ocr.compliance.matching.boundaries import expand_to_words, violates_word_boundary
from mser_ocr.compliance.matching.conditions import MatchContext, RuleEvaluator
from mser_ocr.compliance.matching.edits import FILLER, Rewrite
from mser_ocr.compliance.matching.findings import (
    FallbackFilter,
    Finding,
    ModelFinding,
    remove_overlaps,
)
from mser_ocr.compliance.matching.patterns import PatternIndex, to_term
from mser_ocr.compliance.matching.rewrites import Rewriter
from mser_ocr.compliance.matching.terms import CandidateMatch, TermIndex
from mser_ocr.compliance.matching.transcript import Transcript
from mser_ocr.compliance.normalise import COMPACT, View, has_han
from mser_ocr.compliance.rule import ModelFile, Rule

_OBFUSCATION_SCORES = {"none": 1.0, "pinyin": 0.9, "stand_in": 0.9, "homophone": 0.7}
# A rewrite combined with a homophone matches too much ordinary text.
_OBFUSCATIONS_IN_REWRITE = {
    "original": tuple(_OBFUSCATION_SCORES),
    "edit": ("none", "stand_in"),
    "ocr_alternative": ("none",),
}

# The rules to evaluate, the span, and whether it spells a term and not a pattern.
type _Candidate = tuple[list[Rule], CandidateMatch, bool]


class TextScanner:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules_by_term: dict[str, list[Rule]] = {}
        self._rules_by_pattern: dict[str, list[Rule]] = {}
        rules_by_model: dict[ModelFile, list[Rule]] = {}
        for rule in rules:
            for term in rule.terms:
                self._rules_by_term.setdefault(term, []).append(rule)
            for pattern in rule.patterns:
                self._rules_by_pattern.setdefault(pattern, []).append(rule)
            if rule.claim_model:
                rules_by_model.setdefault(rule.claim_model, []).append(rule)
        self._terms = TermIndex(self._rules_by_term)
        self._patterns = PatternIndex(self._rules_by_pattern)
        self._rewriter = Rewriter(self._rules_by_term, self._rules_by_pattern)
        self._models = [
            (ClaimModel.from_bytes(file.data), min(r.min_probability or 1 for r in users), users)
            for file, users in rules_by_model.items()
        ]
        self._evaluators: dict[str, RuleEvaluator] = {}
        self.fallbacks = FallbackFilter(rules)

    def scan_transcripts(self, transcripts: Sequence[Transcript]) -> list[list[Finding]]:
        """The findings of each transcript, in text order.

        Each stage runs over all transcripts, which keeps its tables in the processor's cache.
        """
        rewrites = [
            (index, rewrite)
            for index, transcript in enumerate(transcripts)
            for rewrite in self._rewriter.propose_rewrites(transcript)
        ]
        terms = [list(self._find_terms(rewrite)) for _, rewrite in rewrites]
        patterns = [list(self._find_patterns(rewrite)) for _, rewrite in rewrites]
        claims: list[list[ModelFinding]] = [[] for _ in transcripts]
        for index, rewrite in rewrites:
            if rewrite.kind == "original" and has_han(rewrite.text):
                claims[index] += self._scan_with_models(rewrite.text)
            elif rewrite.kind == "edit":
                claims[index] += self._scan_edit_with_models(transcripts[index].text, rewrite)
        findings: list[list[Finding]] = [[] for _ in transcripts]
        for (index, rewrite), by_term, by_pattern in zip(rewrites, terms, patterns, strict=True):
            if candidates := by_term + by_pattern:
                findings[index] += self._evaluate_candidates(
                    transcripts[index], rewrite, candidates
                )
        return list(map(self._merge_findings, findings, claims, strict=True))

    def _merge_findings(self, findings: list[Finding], claims: list[ModelFinding]) -> list[Finding]:
        if not (findings or claims):
            return []
        findings = remove_overlaps(findings)
        findings += self.fallbacks.remove_flagged_clauses(claims, findings)
        findings = [
            finding for finding in self.fallbacks.remove_redundant(findings) if finding.level
        ]
        return sorted(findings, key=lambda finding: (finding.start, finding.rule.id))

    def evaluate_rules(
        self,
        rules: Sequence[Rule],
        text: str,
        candidate: CandidateMatch,
        score: float,
        is_small_print: Callable[[], bool] = lambda: False,
    ) -> Iterator[Finding]:
        start, end, term = candidate[:3]
        context = MatchContext(text, start, end, term)
        for rule in rules:
            if rule.id not in self._evaluators:
                self._evaluators[rule.id] = RuleEvaluator(rule)
            if decision := self._evaluators[rule.id].decide_level(context, is_small_print):
                yield Finding(rule, start, end, term, *decision, score)

    def _evaluate_candidates(
        self, transcript: Transcript, rewrite: Rewrite, candidates: list[_Candidate]
    ) -> Iterator[Finding]:
        offset, text = rewrite.offset, rewrite.text
        for rules, candidate, is_term in candidates:
            start, end = offset + candidate.start, offset + candidate.end
            is_unchanged = text[candidate.start : candidate.end] == transcript.text[start:end]
            if is_unchanged and rewrite.kind != "original":
                continue
            if rewrite.kind != "original":  # include all components of a last character
                rest = text[candidate.end : candidate.end + 4]
                end += len(rest) - len(rest.lstrip(FILLER))
            score = rewrite.score * _OBFUSCATION_SCORES[candidate.obfuscation]
            is_small_print = partial(transcript.is_small_print, start, end)
            findings = list(self.evaluate_rules(rules, text, candidate, score, is_small_print))
            # Word segmentation is slower than the conditions, so it runs last.
            if findings and not (is_term and violates_word_boundary(text, candidate)):
                yield from (finding._replace(start=start, end=end) for finding in findings)

    def _find_terms(self, rewrite: Rewrite) -> Iterator[_Candidate]:
        text = rewrite.text
        for candidate in self._terms.find_terms(text):
            rules = self._rules_by_term[candidate.term]
            if candidate.obfuscation != "none":
                is_allowed = candidate.obfuscation in _OBFUSCATIONS_IN_REWRITE[rewrite.kind]
                # jian肥 is deliberate, while pinyin alone is usually a brand's name.
                is_deliberate = candidate.obfuscation == "pinyin" and has_han(
                    text, candidate.start, candidate.end
                )
                rules = [r for r in rules if is_allowed and (is_deliberate or not r.fallback)]
            if rules:
                yield rules, candidate, True

    def _find_patterns(self, rewrite: Rewrite) -> Iterator[_Candidate]:
        text = rewrite.text
        if rewrite.kind != "ocr_alternative":
            for pattern, start, end in self._patterns.find_patterns(text):
                candidate = CandidateMatch(start, end, to_term(text[start:end]))
                yield self._rules_by_pattern[pattern], candidate, False

    def _scan_with_models(self, text: str) -> Iterator[ModelFinding]:
        for model, min_probability, rules in self._models:
            for claim in model.find_claims(text, min_probability):
                for finding in self._evaluate_claim(rules, text, claim):
                    yield finding, range(claim.clause_start, claim.clause_end)

    def _scan_edit_with_models(self, text: str, edit: Rewrite) -> Iterator[ModelFinding]:
        """The findings that include an edited character, with their spans in `text`."""
        view = View(edit.text, COMPACT)
        for finding, clause in self._scan_with_models(view.text):
            start, end = view.get_source_span(finding.start, finding.end)
            if edit.text[start:end] != text[edit.offset + start : edit.offset + end]:
                first, last = view.get_source_span(clause.start, clause.stop)
                finding = finding._replace(
                    start=edit.offset + start,
                    end=edit.offset + end,
                    score=finding.score * edit.score,
                )
                yield finding, range(edit.offset + first, edit.offset + last)

    def _evaluate_claim(self, rules: list[Rule], text: str, claim: Claim) -> Iterator[Finding]:
        rules = [
            rule
            for rule in rules
            if rule.category == claim.category and claim.probability >= (rule.min_probability or 1)
        ]
        clause = text[claim.clause_start : claim.clause_end]
        offset = claim.clause_start
        start, end = expand_to_words(clause, claim.start - offset, claim.end - offset)
        if start < end:
            candidate = CandidateMatch(offset + start, offset + end, clause[start:end])
            # The term is the whole clause: retraining moves the span, but must keep the verdicts.
            for finding in self.evaluate_rules(rules, text, candidate, claim.probability):
                yield finding._replace(term=to_term(clause))
