"""`mser-ocr audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from mser_ocr.cli.options import Config, OutputArgument, open_output

if TYPE_CHECKING:
    from mser_ocr.pipeline.audit.rule_options import RuleOptions
    from mser_ocr.settings import Settings

RememberedRuleFiles = Annotated[
    list[Path] | None,
    Option(
        "--rules",
        metavar="PATH",
        help="Your own rules: TOML, a word list, CSV or xlsx. Can be repeated. "
        "Default: the files that OUTPUT remembers.",
    ),
]
RememberedDefaultRules = Annotated[
    bool | None,
    Option(
        "--default-rules/--no-default-rules",
        help="Use the default pack too. Default: as OUTPUT remembers, at first yes.",
    ),
]
ForgetRules = Annotated[
    bool,
    Option("--forget-rules", help="Ignore and replace the rule options that OUTPUT remembers."),
]
JsonFlag = Annotated[bool, Option("--json", help="Print the summary as one JSON object.")]


def audit(
    output: OutputArgument,
    rules: RememberedRuleFiles = None,
    default_rules: RememberedDefaultRules = None,
    forget_rules: ForgetRules = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the hits that the rules would add and remove.")
    ] = False,
    as_json: JsonFlag = False,
    config: Config = None,
) -> None:
    """Apply the rules to the stored text, as a Spark job, and fill the `hits` view."""
    from mser_ocr.pipeline.audit.dry_run import format_dry_run_summary, preview_audit
    from mser_ocr.pipeline.audit.job import run_audit
    from mser_ocr.pipeline.audit.rule_options import load_rule_set
    from mser_ocr.pipeline.audit.summary import format_audit_summary
    from mser_ocr.pipeline.spark import Cluster
    from mser_ocr.settings import load_settings

    settings = load_settings(config)
    options = build_rule_options(rules, default_rules, forget_rules, settings)
    with Cluster() as cluster:
        tables = open_output(output, settings)
        rule_set = load_rule_set(tables, options)
        if dry_run:
            preview = preview_audit(tables, rule_set.rules, settings, cluster)
            print(preview.model_dump_json() if as_json else format_dry_run_summary(preview))
        else:
            rule_set.save_options(tables)
            summary = run_audit(output, rule_set.rules, settings, cluster)
            print(summary.model_dump_json() if as_json else format_audit_summary(summary))


def build_rule_options(
    files: list[Path] | None, use_default_pack: bool | None, forget: bool, settings: Settings
) -> RuleOptions:
    from mser_ocr.pipeline.audit.rule_options import RuleOptions
    from mser_ocr.settings import RuleSettings

    if forget:
        return RuleOptions(files or [], use_default_pack is not False, settings.rules)
    has_settings = settings.rules != RuleSettings()
    return RuleOptions(files or None, use_default_pack, settings.rules if has_settings else None)
