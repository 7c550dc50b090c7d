"""The nightly job: extract, audit and publish in one Spark application."""

from datetime import date

from pydantic import BaseModel

from mser_ocr.errors import TooManyFailures
from mser_ocr.pipeline.audit.job import run_audit
from mser_ocr.pipeline.audit.rule_options import RuleOptions, load_rule_set
from mser_ocr.pipeline.audit.summary import AuditSummary, format_audit_summary
from mser_ocr.pipeline.extract.job import run_extract
from mser_ocr.pipeline.extract.summary import ExtractSummary, check_failures, format_extract_summary
from mser_ocr.pipeline.extract.task_engine import EngineProvider
from mser_ocr.pipeline.publish.job import PublishSummary, format_publish_summary, run_publish
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.scope import get_policy_date
from mser_ocr.settings import Settings
from mser_ocr.storage.stores import Stores
from mser_ocr.storage.uris import to_absolute_uri
from mser_ocr.tables.output import Output


class NightlySummary(BaseModel):
    extract: ExtractSummary
    # The unfinished extract runs that had to be finished first.
    resumed_extracts: list[ExtractSummary]
    audit: AuditSummary
    publish: PublishSummary
    # The message, if too many images failed. The night is audited and published regardless.
    too_many_failures: str | None = None


def run_nightly(
    source: str,
    location: str,
    rule_options: RuleOptions,
    settings: Settings,
    cluster: Cluster,
    day: date | None = None,
    engines: EngineProvider | None = None,
) -> NightlySummary:
    """`day` names the warehouse partition. By default it is the date on which the job starts."""
    day = day or get_policy_date()
    output = Output(to_absolute_uri(location), Stores.from_settings(settings))
    # An invalid rule file stops the job before hours of reading, not after.
    rule_set = load_rule_set(output, rule_options)
    *resumed, extract = run_extract(source, location, settings, cluster, engines)
    rule_set.save_options(output)
    summary = NightlySummary(
        extract=extract,
        resumed_extracts=resumed,
        audit=run_audit(location, rule_set.rules, settings, cluster, awaits_publication=True),
        publish=run_publish(output, settings, cluster, day),
    )
    try:
        check_failures([*resumed, extract], settings)
    except TooManyFailures as error:
        summary.too_many_failures = str(error)
    return summary


def format_nightly_summary(summary: NightlySummary) -> str:
    return "\n".join(
        [
            format_extract_summary(summary.extract),
            format_audit_summary(summary.audit),
            format_publish_summary(summary.publish),
        ]
    )
