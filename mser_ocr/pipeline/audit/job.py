"""The audit job: scan the stored text, update each claim's state, and store evidence."""

import logging
from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from mser_ocr.compliance.matching.matcher import Matcher
from mser_ocr.compliance.rule import Rule
from mser_ocr.errors import InputError, UserError
from mser_ocr.pipeline.audit import states
from mser_ocr.pipeline.audit.evidence import CROPS_PER_PART, MISSING_CROPS, CropWriter
from mser_ocr.pipeline.audit.plan import AuditPlan, is_same_night, plan_audit
from mser_ocr.pipeline.audit.rule_tables import (
    build_rule_table,
    compare_rules,
    find_scope_exclusions,
)
from mser_ocr.pipeline.audit.scan import ShardScanner
from mser_ocr.pipeline.audit.selection import count_images, select_listings
from mser_ocr.pipeline.audit.summary import AuditSummary, count_hits
from mser_ocr.pipeline.runs import Job
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.pipeline.sql.engines import open_session
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.pipeline.sql.writing import write_table
from mser_ocr.settings import Settings
from mser_ocr.storage.stores import Stores
from mser_ocr.tables.arrow import to_parquet
from mser_ocr.tables.audit_catalog import build_audit_catalog, read_rules
from mser_ocr.tables.audit_schemas import AUDIT_SCHEMAS
from mser_ocr.tables.audit_sources import Audit, get_latest_audit, list_audit_files
from mser_ocr.tables.catalog import Catalog
from mser_ocr.tables.input_options import restore_input_options
from mser_ocr.tables.log_files import pack_logs
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry

log = logging.getLogger(__name__)


def run_audit(
    location: str,
    rules: Sequence[Rule],
    settings: Settings,
    cluster: Cluster,
    *,
    awaits_publication: bool = False,
) -> AuditSummary:
    """Finish an interrupted audit, if any, then make a new one and return its summary."""
    settings = restore_input_options(Output.open(location, Stores(settings.s3)), settings)
    output = Output.open(location, Stores.from_settings(settings))
    require_extract_run(output)
    pack_logs(output)
    summary = AuditJob(output, rules, settings, cluster, awaits_publication).run()[-1]
    if summary.abandoned:
        raise UserError(f"audit {summary.run} was abandoned by a later one with other rules")
    return summary


def require_extract_run(output: Output) -> int:
    """The latest finished extract run."""
    if run := RunRegistry(output, "extract").get_latest_finished_run():
        return run
    raise InputError(f"no run of `mser-ocr extract` has finished in {output.root}")


class AuditJob(Job[AuditPlan, AuditSummary]):
    """Every step writes under fixed names, so repeating one adds nothing."""

    plan_type, summary_type = AuditPlan, AuditSummary

    def __init__(
        self,
        output: Output,
        rules: Sequence[Rule],
        settings: Settings,
        cluster: Cluster,
        awaits_publication: bool,
    ) -> None:
        self.registry = RunRegistry(output, "audit")
        self._output, self._rules, self._settings, self._cluster = output, rules, settings, cluster
        self._fingerprint = Matcher(rules).fingerprint
        self._awaits_publication = awaits_publication
        self._resumed_run: int | None = None

    def draft_plan(self, run: int) -> AuditPlan:
        output = self._output
        previous, extract_run = get_latest_audit(output), require_extract_run(output)
        plan = plan_audit(output, run, self._fingerprint, previous, extract_run)
        plan.awaits_publication = self._awaits_publication
        if previous.run == self._resumed_run or is_same_night(output, previous, extract_run):
            plan.night_start = previous.night_start
        return plan

    def resume_plan(self, plan: AuditPlan) -> AuditSummary:
        if plan.fingerprint == self._fingerprint and plan.previous is not None:
            self._resumed_run = plan.run
            return self.execute_plan(plan)
        log.info("Abandoning audit %d, which used other rules or an earlier release", plan.run)
        # If that audit continued a night, the next one does too.
        if plan.previous and plan.night_start < plan.run:
            self._resumed_run = plan.previous.run
        return AuditSummary(run=plan.run, abandoned=True, parts={})

    def execute_plan(self, plan: AuditPlan) -> AuditSummary:
        output, previous = self._output, plan.previous or Audit()
        rule_table = build_rule_table(self._rules, plan.run)
        self._write_small_table("rules", plan.run, rule_table)
        summary = AuditSummary(
            run=plan.run,
            extract_run=plan.extract_run,
            night_start=plan.night_start,
            full_scan_run=plan.full_scan,
            full_scan=plan.full_scan == plan.run,
            files_scanned=sum(map(len, plan.shards)),
            rule_count=len(self._rules),
        )
        if previous.run:
            summary.rule_changes = compare_rules(read_rules(output, previous.run), rule_table)
        with open_session(output, self._settings, self._cluster) as session:
            session.run_shards(
                f"Audit {plan.run}",
                partial(output.list_missing_parts, "matches", plan.run, len(plan.shards)),
                ShardScanner(output, plan, self._rules).write_matches,
            )
            self._write_hits(session, plan, previous)
            summary.images, summary.unreadable = count_images(session)
            self._register_views(session, plan)
            self._write_exclusions_and_evidence(session, plan.run)
            self._register_views(session, plan)
            night_plan = AuditPlan.model_validate(self.registry.read_plan(plan.night_start))
            session.register_table("night", pa.table({"started_at": [night_plan.started_at]}))
            count_hits(session, plan, summary)
        return summary

    def _register_views(self, session: SqlSession, plan: AuditPlan) -> None:
        """With the files that the audit has written so far."""
        session.register_catalog(
            build_audit_catalog(self._output, session.dialect, plan.to_audit(), plan.extract_run)
        )

    def _write_hits(self, session: SqlSession, plan: AuditPlan, previous: Audit) -> None:
        current_files = list_audit_files(self._output, plan.to_audit())
        catalog = build_audit_catalog(self._output, session.dialect, previous, plan.extract_run)
        catalog |= Catalog({table: current_files[table] for table in ("matches", "rules")}, {})
        new_runs = range(previous.extract_run + 1, plan.extract_run + 1)
        select_listings(session, catalog, None if plan.full_scan == plan.run else new_runs)
        matches = f"SELECT * FROM stored_matches WHERE run_id >= {plan.full_scan}"
        session.create_view("current_matches", matches, cache=True)
        states.create_found_rows(session)
        changed_rows = states.select_changed_rows(session, plan, rewrites_all=previous.is_format_1)
        directory, schema = f"listing_hits/run={plan.run}", AUDIT_SCHEMAS["listing_hits"]
        write_table(session, changed_rows, "listing_key", directory, schema)

    def _write_exclusions_and_evidence(self, session: SqlSession, run: int) -> None:
        exclusions = find_scope_exclusions(session, "audited_hits", self._rules, run)
        self._write_small_table("scope_exclusions", run, exclusions)
        write_table(
            session,
            MISSING_CROPS.format(run=run),
            "content_hash",
            f"evidence/run={run}",
            AUDIT_SCHEMAS["evidence"],
            CropWriter(self._output, run, self._settings.ocr).store_crops,
            CROPS_PER_PART,
        )

    def _write_small_table(self, table: str, run: int, rows: pa.Table) -> None:
        self._output.store.create(self._output.get_part_uri(table, run, 0), to_parquet(rows))
