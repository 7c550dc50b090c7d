"""The extract job: finish any unfinished run, then plan and read a new one."""

import logging
import time
from dataclasses import dataclass
from functools import partial

from mser_ocr.pipeline.extract.plan import ExtractPlan
from mser_ocr.pipeline.extract.planner import draft_plan
from mser_ocr.pipeline.extract.summary import (
    ExtractSummary,
    format_extract_summary,
    summarise_extract,
)
from mser_ocr.pipeline.extract.task_engine import EngineProvider
from mser_ocr.pipeline.extract.worker import ShardReader
from mser_ocr.pipeline.runs import Job
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.settings import Settings
from mser_ocr.storage.stores import Stores
from mser_ocr.storage.uris import to_absolute_uri
from mser_ocr.tables.input_options import restore_input_options, save_input_options
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry

log = logging.getLogger(__name__)
# Copying more staged parts than this is worth a Spark job.
_MAX_DRIVER_COPIES = 8


def run_extract(
    source: str,
    location: str,
    settings: Settings,
    cluster: Cluster,
    engines: EngineProvider | None = None,
) -> list[ExtractSummary]:
    """Return the summaries of any runs that had to be finished first, and then the new run's."""
    engines = engines or EngineProvider.from_settings(settings)
    root = to_absolute_uri(source)
    output = Output.open(location, Stores.from_settings(settings), create=True)
    settings = restore_input_options(output, settings, root)
    output = Output(output.root, Stores.from_settings(settings))
    return ExtractJob(RunRegistry(output, "extract"), root, settings, cluster, engines).run()


@dataclass
class ExtractJob(Job[ExtractPlan, ExtractSummary]):
    registry: RunRegistry
    root: str
    settings: Settings
    cluster: Cluster
    engines: EngineProvider
    _has_drafted: bool = False
    plan_type = ExtractPlan
    summary_type = ExtractSummary

    def draft_plan(self, run: int) -> ExtractPlan:
        self._has_drafted = True
        settings, model = self.settings, self.engines.fingerprint
        plan = draft_plan(self.registry, run, self.root, settings, self.cluster, model)
        save_input_options(self.registry.output, settings, self.root)
        return plan

    def discard_plan(self, plan: ExtractPlan) -> None:
        self.registry.output.delete_directory(plan.directory)

    def resume_plan(self, plan: ExtractPlan) -> ExtractSummary:
        # The plan can be of another input, with other image hosts.
        output = open_with_all_hosts(self.registry.output, self.settings)
        # A run that another driver planned after this one started is not abandoned.
        if self.settings.extract.abandon_unfinished and not self._has_drafted:
            log.info("Abandoning its unread shards")
            publish_staged_rows(output, plan, self.cluster)
            summary = summarise_extract(output, plan, 0, 0)
        else:
            summary = execute_plan(output, plan, self.cluster, self.engines)
        log.info(format_extract_summary(summary))
        return summary

    def execute_plan(self, plan: ExtractPlan) -> ExtractSummary:
        return execute_plan(self.registry.output, plan, self.cluster, self.engines)


def open_with_all_hosts(output: Output, settings: Settings) -> Output:
    return Output(output.root, Stores.from_settings(restore_input_options(output, settings)))


def execute_plan(
    output: Output, plan: ExtractPlan, cluster: Cluster, engines: EngineProvider
) -> ExtractSummary:
    """Publish each part of the plan that does not exist."""
    list_remaining = partial(output.list_missing_parts, "images", plan.run, plan.shards)
    remaining_share = len(list_remaining()) / max(1, plan.shards)
    if remaining_share:
        engines.ship_models(cluster)
    started = time.monotonic()
    cluster.run_shards(f"Run {plan.run}", list_remaining, ShardReader(output, plan, engines))
    seconds = time.monotonic() - started
    publish_staged_rows(output, plan, cluster)
    return summarise_extract(output, plan, seconds, remaining_share)


def publish_staged_rows(output: Output, plan: ExtractPlan, cluster: Cluster) -> None:
    def copy_part(part: tuple[str, int]) -> None:
        table, index = part
        rows = output.store.get(output.get_uri(plan.get_staged_path(table, index))).data
        output.store.create(output.get_part_uri(table, plan.run, index), rows)

    parts = [
        (table, index)
        for table, count in plan.staged.items()
        for index in output.list_missing_parts(table, plan.run, count)
    ]
    if len(parts) > _MAX_DRIVER_COPIES:
        cluster.run_tasks(parts, copy_part)
    else:
        for part in parts:
            copy_part(part)
