"""Matches one image's lines and QR codes against the rules."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from mser_ocr.compliance.expressions import compile_regex
from mser_ocr.compliance.matching import lexicon
from mser_ocr.compliance.matching.conditions import get_adjacent_text
from mser_ocr.compliance.matching.findings import Finding
from mser_ocr.compliance.matching.links import is_platform_link
from mser_ocr.compliance.matching.scanner import TextScanner
from mser_ocr.compliance.matching.terms import CandidateMatch
from mser_ocr.compliance.matching.transcript import Transcript, compute_bounding_box
from mser_ocr.compliance.normalise import FOLDED
from mser_ocr.compliance.rule import Level, Rule
from mser_ocr.page import Code, Line, group_by_frame
from mser_ocr.text import fold_text

# Increment with any code change that can change a result: stored matches are then recomputed.
MATCHER_VERSION = 3

# The number of images for `match_batch` above which it gets no faster.
BATCH_SIZE = 128

_DICTIONARY_PACKAGES = ("opencc", "pypinyin", "rjieba")
_CONTEXT_SIZE = 15
_MIN_PROHIBITED_SCORE = 0.3
# Below this score a term of under four characters is usually an OCR error, and is exempt.
_MIN_SHORT_TERM_SCORE = 0.15
_LOW_SCORE_REASON = "a doubtful match"
_PLATFORM_LINK_REASON = "a link to the platform itself"


@dataclass(slots=True)
class Match:
    """`term` is the same for every spelling; `text` and `context` are as read."""

    rule: str
    rule_version: str
    category: str
    level: Level
    reason: str | None
    term: str
    text: str
    context: str
    box: list[int]
    frame: int
    score: float


class Matcher:
    """Ignores product categories and dates, so that changing them seldom needs a new scan."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._scanner = TextScanner(rules)
        self._qr_regexes = [
            (rule, [*map(compile_regex, rule.qr_patterns)]) for rule in rules if rule.qr_patterns
        ]
        self.fingerprint = _compute_fingerprint(rules, self._scanner.fallbacks.scope_conflicts)

    def match(self, lines: Sequence[Line], codes: Sequence[Code] = ()) -> list[Match]:
        """A match that several frames show is reported once, with the first of them."""
        return self.match_batch([(lines, codes)])[0]

    def match_batch(
        self, images: Sequence[tuple[Sequence[Line], Sequence[Code]]]
    ) -> list[list[Match]]:
        """The result of `match` for each image, in less time than separate calls take."""
        frames = [
            (index, frame, Transcript(frame_lines))
            for index, (lines, _) in enumerate(images)
            for frame, frame_lines in group_by_frame(lines).items()
        ]
        all_findings = self._scanner.scan_transcripts([transcript for _, _, transcript in frames])
        results: list[list[Match]] = [[] for _ in images]
        for (index, frame, transcript), findings in zip(frames, all_findings, strict=True):
            earlier = {(match.rule, match.text, match.level) for match in results[index]}
            for finding in findings:
                match = _make_text_match(finding, transcript, frame)
                if (match.rule, match.text, match.level) not in earlier:
                    results[index].append(match)
        for matches, (_, codes) in zip(results, images, strict=True):
            matches += (match for code in codes for match in self._match_code(code))
        return results

    def _match_code(self, code: Code) -> Iterator[Match]:
        content = fold_text(code.text)
        rules = [r for r, regexes in self._qr_regexes if any(x.search(content) for x in regexes)]
        candidate = CandidateMatch(0, len(content), content)
        for finding in self._scanner.evaluate_rules(rules, content, candidate, 1.0):
            if not finding.level:
                continue
            if is_platform_link(code.text, finding.rule.platform_domains, allow_ocr_errors=False):
                finding = finding._replace(level="exempt", reason=_PLATFORM_LINK_REASON)
            box = compute_bounding_box(code.quad)
            yield _make_match(finding, code.text, code.text, box, code.frame)


def _make_text_match(finding: Finding, transcript: Transcript, frame: int) -> Match:
    text = transcript.text[finding.start : finding.end]
    before, after = get_adjacent_text(transcript.text, finding.start, finding.end, _CONTEXT_SIZE)
    box, confidence = transcript.locate_span(finding.start, finding.end)
    finding = finding._replace(score=round(finding.score * confidence, 3))
    domains = finding.rule.platform_domains
    if domains and is_platform_link(
        "".join(text.translate(FOLDED).split()), domains, allow_ocr_errors=confidence < 1
    ):
        finding = finding._replace(level="exempt", reason=_PLATFORM_LINK_REASON)
    elif finding.level != "exempt" and finding.score < _MIN_PROHIBITED_SCORE:
        is_noise = finding.score < _MIN_SHORT_TERM_SCORE and len(finding.term) < 4
        level: Level = "exempt" if is_noise else "needs_proof"
        finding = finding._replace(level=level, reason=_LOW_SCORE_REASON)
    return _make_match(finding, text, before + text + after, box, frame)


def _make_match(finding: Finding, text: str, context: str, box: list[int], frame: int) -> Match:
    rule, _, _, term, level, reason, score = finding
    assert level is not None
    return Match(
        rule.id, rule.version, rule.category, level, reason, term, text, context, box, frame, score
    )


def _compute_fingerprint(rules: Sequence[Rule], scope_conflicts: list[tuple[str, str]]) -> str:
    parts = [str(MATCHER_VERSION), lexicon.SOURCE, *map(version, _DICTIONARY_PACKAGES)]
    parts += sorted(f"{rule.id}={rule.version}" for rule in rules)
    parts += map("/".join, scope_conflicts)
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]
