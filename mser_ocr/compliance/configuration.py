"""Copies settings into the rules that use them, so that a list of rules is self-contained."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mser_ocr.compliance.claim_model.model import ClaimModel, read_model_file
from mser_ocr.compliance.rule import ModelFile, Rule
from mser_ocr.errors import InputError


def configure_rules(
    rules: Iterable[Rule], platform_domains: Iterable[str], claim_model: Path | None
) -> list[Rule]:
    """`claim_model` is read only if a rule has a `min_probability`. None is the packaged model."""
    domains = tuple(sorted(platform_domains))

    @cache
    def load_model() -> tuple[ModelFile, list[str]]:
        data = read_model_file(claim_model)
        return ModelFile(data), ClaimModel.from_bytes(data).categories

    def configure_rule(rule: Rule) -> Rule:
        if rule.exempt_platform_links:
            rule = rule.model_copy(update={"platform_domains": domains})
        if rule.min_probability:
            model_file, categories = load_model()
            if rule.category not in categories:
                raise InputError(
                    f"rule {rule.id!r} has min_probability, but the claim model has no category "
                    f"{rule.category!r}; it has {', '.join(categories)}"
                )
            rule = rule.model_copy(update={"claim_model": model_file})
        return rule

    return list(map(configure_rule, rules))
