"""Rebuilds the missing files of finished extract runs from their plans."""

from collections.abc import Iterator
from functools import partial

from mser_ocr.pipeline.extract.job import open_with_all_hosts, publish_staged_rows
from mser_ocr.pipeline.extract.plan import ExtractPlan
from mser_ocr.pipeline.extract.task_engine import EngineProvider
from mser_ocr.pipeline.extract.worker import ShardReader
from mser_ocr.pipeline.repair import (
    find_missing_files,
    repair_compactions,
    replace_with_empty_files,
)
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.tables.extract_schemas import EXTRACT_SCHEMAS
from mser_ocr.tables.inventory import Inventory
from mser_ocr.tables.output import Output, parse_part_index
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.sources import EXTRACT_COMPACTIONS


def repair_extract(output: Output, cluster: Cluster, engines: EngineProvider) -> Iterator[str]:
    """Yield a line for each thing done."""
    output = open_with_all_hosts(output, engines.settings)
    registry, inventory = RunRegistry(output, "extract"), Inventory(output)
    runs = range(1, registry.get_latest_finished_run() + 1)

    def list_missing(table: str, run: int) -> list[str]:
        return list(find_missing_files(partial(inventory.list_run_files, table, run)))

    # Retention deletes a run's plan directory with its files, and only if they are compacted.
    for run in runs:
        if missing := {uri for table in EXTRACT_SCHEMAS for uri in list_missing(table, run)}:
            plan = ExtractPlan(**registry.read_plan(run))
            _rebuild_parts(output, plan, list_missing("images", run), cluster, engines)
            yield from (f"Rebuilt {uri}." for uri in sorted(missing) if output.store.stat(uri))
    yield from repair_compactions(output, EXTRACT_COMPACTIONS)
    compaction = EXTRACT_COMPACTIONS.find_latest(output)
    for run in runs[compaction.run if compaction else 0 :]:
        for table in EXTRACT_SCHEMAS:
            yield from replace_with_empty_files(output, table, list_missing(table, run))


def _rebuild_parts(
    output: Output, plan: ExtractPlan, uris: list[str], cluster: Cluster, engines: EngineProvider
) -> None:
    """Rebuild each part whose shard list or staged rows still exist. `uris` are of `images`."""
    planned_files = {file.uri for file in output.store.walk(output.get_uri(plan.directory))}
    indexes = {
        index
        for index in map(parse_part_index, uris)
        if index is not None and output.get_uri(plan.get_shard_path(index)) in planned_files
    }
    if indexes:
        engines.ship_models(cluster)
        cluster.run_shards(
            f"Repairing run {plan.run}",
            lambda: sorted(indexes & {*output.list_missing_parts("images", plan.run, plan.shards)}),
            ShardReader(output, plan, engines),
        )
    staged = {
        table: count
        for table, count in plan.staged.items()
        if all(
            output.get_uri(plan.get_staged_path(table, i)) in planned_files for i in range(count)
        )
    }
    publish_staged_rows(output, plan.model_copy(update={"staged": staged}), cluster)
