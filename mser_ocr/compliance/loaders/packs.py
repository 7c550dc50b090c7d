"""Combines the default pack with users' rule files, and checks each rule's examples."""

from collections.abc import Sequence
from pathlib import Path

from mser_ocr.compliance.configuration import configure_rules
from mser_ocr.compliance.loaders.files import LocatedRule, read_rule_file
from mser_ocr.compliance.matching.matcher import Matcher
from mser_ocr.compliance.matching.transcript import lay_out_lines
from mser_ocr.compliance.rule import Rule
from mser_ocr.errors import InputError
from mser_ocr.settings import RuleSettings

DEFAULT_PACK = Path(__file__).parents[1] / "default_pack"


def load_rules(
    paths: Sequence[Path] = (), default: bool = True, settings: RuleSettings | None = None
) -> list[Rule]:
    """A rule in `paths` replaces the default rule that has the same id."""
    settings = settings or RuleSettings()
    built_in = _index_rules(sorted(DEFAULT_PACK.glob("*.toml")) if default else [])
    custom = _index_rules(paths)
    if not (built_in or custom):
        raise InputError("there are no rules: name a rule file, or keep the default pack")
    rules = configure_rules(
        [rule for _, rule in (built_in | custom).values()],
        settings.platform_domains,
        settings.claim_model,
    )
    # The test suite checks the default pack's examples, which would slow every start-up.
    verify_examples([LocatedRule(custom[r.id].location, r) for r in rules if r.id in custom])
    return rules


def _index_rules(paths: Sequence[Path]) -> dict[str, LocatedRule]:
    rules: dict[str, LocatedRule] = {}
    for path in paths:
        for located in read_rule_file(path):
            first = rules.setdefault(located.rule.id, located)
            if first.rule != located.rule:
                raise InputError(
                    f"{located.location}: {first.location} has another rule with the id "
                    f"{first.rule.id!r}; give each a unique id"
                )
    return rules


def verify_examples(rules: Sequence[LocatedRule]) -> None:
    """Raise InputError if a rule misses an example or flags a counterexample."""
    rules = [entry for entry in rules if entry.rule.examples or entry.rule.counterexamples]
    if not rules:
        return
    matcher = Matcher([rule for _, rule in rules])
    for location, rule in rules:
        for texts, expected in ((rule.examples, True), (rule.counterexamples, False)):
            for text in texts:
                matches = matcher.match(lay_out_lines(text.splitlines()))
                is_flagged = any(
                    match.rule == rule.id and (match.level != "exempt" or rule.level == "exempt")
                    for match in matches
                )
                if is_flagged != expected:
                    problem = "misses its example" if expected else "flags its counterexample"
                    raise InputError(f"{location}: rule {rule.id!r} {problem} {text!r}")
