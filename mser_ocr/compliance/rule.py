"""The rule schema. docs/rules.md describes each field."""

import hashlib
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    ValidationInfo,
    model_validator,
)

from mser_ocr import scope
from mser_ocr.compliance.categories import MAX_SEVERITY, get_default_advice, get_default_severity
from mser_ocr.compliance.expressions import Lists, compile_regex, expand_pattern, expand_template
from mser_ocr.compliance.normalise import SKELETON
from mser_ocr.compliance.word_classes import WORD_CLASSES
from mser_ocr.text import fold_text

Level = Literal["prohibited", "needs_proof", "exempt"]

_FIELDS_OUTSIDE_VERSION = {
    "id",
    "basis",
    "severity",
    "advice",
    "product_categories",
    "except_product_categories",
    "effective_from",
    "effective_until",
    "examples",
    "counterexamples",
}


def _split_words(value: object) -> object:
    """A long list of words is easier to read as one string, with spaces between them."""
    return value.split() if isinstance(value, str) else value


def _wrap_string(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _get_lists(info: ValidationInfo) -> Lists:
    return WORD_CLASSES | (info.context or {})


def _expand_words(templates: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
    lists = _get_lists(info)
    words = [
        fold_text(word).strip()
        for template in templates
        for word in expand_template(template, lists)
    ]
    for word in words:
        if not word.translate(SKELETON):
            raise ValueError(f"{word!r} has no letter, digit or character to look for")
    return tuple(dict.fromkeys(words))


def _expand_patterns(sources: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
    patterns = tuple(expand_pattern(source, _get_lists(info)) for source in sources)
    for source, pattern in zip(sources, patterns, strict=True):
        if compile_regex(pattern).search(""):
            raise ValueError(f"{source!r} matches every text, even an empty one")
    return patterns


Words = Annotated[tuple[str, ...], BeforeValidator(_split_words), AfterValidator(_expand_words)]
Patterns = Annotated[
    tuple[str, ...], BeforeValidator(_wrap_string), AfterValidator(_expand_patterns)
]
Texts = Annotated[tuple[str, ...], BeforeValidator(_wrap_string)]
Name = Annotated[str, Field(min_length=1)]


@dataclass(frozen=True)
class ModelFile:
    """The bytes of a claim model's file."""

    data: bytes = field(repr=False)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def _each_contains_keyword(texts: tuple[str, ...], keywords: tuple[str, ...]) -> bool:
    return all(any(keyword in text for keyword in keywords) for text in texts)


class _StrictModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Exemption(_StrictModel):
    """Wording that lowers a match's level. The match is kept, with the reason."""

    reason: Name
    level: Level = "exempt"
    phrases: Words = ()
    when: Patterns = ()
    small_print: bool = False

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if not (self.phrases or self.when or self.small_print):
            raise ValueError("an exemption needs phrases or when")
        return self


class Rule(_StrictModel):
    id: Name
    category: Name = "custom"
    level: Level = "prohibited"
    basis: str = ""
    severity: int = Field(
        default_factory=lambda fields: get_default_severity(fields["category"], fields["level"]),
        ge=0,
        le=MAX_SEVERITY,
    )
    advice: str = Field(default_factory=lambda fields: get_default_advice(fields["category"]))

    terms: Words = ()
    patterns: Patterns = ()
    qr_patterns: Patterns = ()
    min_probability: float | None = Field(default=None, gt=0, le=1)

    exceptions: Words = ()
    near: Words = ()
    near_distance: int = Field(default=10, ge=0, le=30)
    when: Patterns = ()
    unless: Patterns = ()
    negatable: bool = True
    fallback: bool = False
    exemptions: tuple[Exemption, ...] = ()
    exempt_platform_links: bool = False

    product_categories: Words = ()
    except_product_categories: Words = ()
    effective_from: date | None = None
    effective_until: date | None = None

    examples: Texts = ()
    counterexamples: Texts = ()

    # `configure_rules` sets these two from the settings.
    claim_model: InstanceOf[ModelFile] | None = Field(default=None, exclude=True)
    platform_domains: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if not (self.terms or self.patterns or self.qr_patterns or self.min_probability):
            raise ValueError("a rule needs a term or a pattern")
        if (self.effective_from or date.min) > (self.effective_until or date.max):
            raise ValueError("effective_from is after effective_until")
        return self

    @cached_property
    def version(self) -> str:
        """A hash of the fields that a stored match depends on."""
        content = self.model_dump_json(exclude=_FIELDS_OUTSIDE_VERSION)
        content += self.claim_model.digest if self.claim_model else ""
        return hashlib.sha256(content.encode()).hexdigest()[:12]

    def is_in_force(self, day: date) -> bool:
        return scope.is_in_force(self.effective_from, self.effective_until, day)

    def covers_product_category(self, product_category: str | None) -> bool:
        """A missing or blank `product_category` is in every rule's scope."""
        if not (category := fold_text(product_category or "").strip()):
            return True
        is_included = any(keyword in category for keyword in self.product_categories or ("",))
        return is_included and not any(word in category for word in self.except_product_categories)

    def covers_scope(self, other: Rule) -> bool:
        """Whether this rule applies on every date and to every category that `other` does."""
        included, other_included = (rule.product_categories or ("",) for rule in (self, other))
        return (
            (self.effective_from or date.min) <= (other.effective_from or date.min)
            and (self.effective_until or date.max) >= (other.effective_until or date.max)
            and _each_contains_keyword(other_included, included)
            and _each_contains_keyword(
                self.except_product_categories, other.except_product_categories
            )
        )

    def is_applicable(self, day: date, product_category: str | None) -> bool:
        return self.is_in_force(day) and self.covers_product_category(product_category)
