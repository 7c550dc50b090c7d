"""Drafts a run's plan in SQL: what is new, changed or gone. The driver sees only counts."""

import uuid
from dataclasses import dataclass
from math import ceil

import pyarrow as pa

from mser_ocr.pipeline.extract import changes, identity, listings, memberships, shards
from mser_ocr.pipeline.extract.input import open_input
from mser_ocr.pipeline.extract.plan import ExtractPlan, InputRecord
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.pipeline.sql.engines import open_session
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.settings import Settings
from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.catalog import build_extract_catalog
from mser_ocr.tables.extract_schemas import TRANSIENT_CODES
from mser_ocr.tables.history import build_history_catalog
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.schemas import SCHEMAS

_PART_ROWS = 200_000
_ATTEMPT_SCHEMA = pa.schema({"uri": pa.string(), "status": pa.string()})
_PARTITION_KEYS = {
    "removals": "uri",
    "listings": "listing_key",
    "memberships": "member",
    "fetch_urls": "uri",
}


def draft_plan(
    registry: RunRegistry, run: int, root: str, settings: Settings, cluster: Cluster, model: str
) -> ExtractPlan:
    """Write the shard lists and staged rows under a new directory. Only the plan refers to it."""
    output = registry.output
    inputs, format_1_run_inputs = identity.load_inputs(registry, run - 1)
    had_images = identity.has_listed_images(inputs, root)
    source = open_input(root, output, settings, had_images=had_images)
    with open_session(
        output, settings, cluster, input_bytes=source.size_bytes, needs_spark=source.needs_spark
    ) as session:
        report = source.register(session, "mentions")
        plan = ExtractPlan(
            run=run,
            input=root,
            folder=f"{registry.get_directory(run)}/{uuid.uuid4().hex}",
            is_manifest=report.is_manifest,
            counts={"skipped": report.skipped, "rows_without_image": report.rows_without_image},
        )
        catalog = build_extract_catalog(output, session.dialect, through=run - 1)
        session.register_catalog(catalog | build_history_catalog(output))
        planner = _Planner(session, plan, settings)
        current = planner.compare_members(inputs, format_1_run_inputs)
        planner.stage_rows(current, is_migration=bool(format_1_run_inputs))
        attempts = _list_transient_failures(registry, current.last_run)
        session.register_files("previous_attempts", attempts, _ATTEMPT_SCHEMA)
        planner.plan_shards(cluster, model, current.run_count)
        identity.record_run(current, root, run)
        plan.inputs = inputs
    return plan


def _list_transient_failures(registry: RunRegistry, run: int) -> list[FileInfo]:
    """The `images` files of `run`, if it had failures that the `images` view can hide."""
    errors = (registry.read_summary(run) or {}).get("errors", {})
    has_transient = not errors.keys().isdisjoint(TRANSIENT_CODES)
    return registry.output.list_parquet_files(f"images/run={run}") if has_transient else []


@dataclass
class _Planner:
    session: SqlSession
    plan: ExtractPlan
    settings: Settings

    def compare_members(
        self, inputs: list[InputRecord], format_1_run_inputs: dict[int, int]
    ) -> InputRecord:
        """Identify the input, and find what it no longer names. Return its record."""
        session, plan, options = self.session, self.plan, self.settings.extract
        session.create_view("listed", changes.LISTED_IMAGES, cache=True)
        listings.summarise_listings(session)
        memberships.register_members(session, format_1_run_inputs)
        [counts] = session.fetch_rows(
            """SELECT count(*) AS listed, count(etag) AS versioned,
                (SELECT count(*) FROM named) AS named FROM listed"""
        )
        plan.counts |= {"listed": counts["listed"], "listings": counts["named"]}
        current = inputs[0]
        if plan.is_manifest:
            overlaps = memberships.measure_overlaps(
                session, inputs, counts["listed"], counts["named"]
            )
            current = identity.identify_manifest(
                inputs, overlaps, plan.input, options.input_name, plan.run
            )
        memberships.classify_members(session, inputs, current, plan.input)
        listings.assign_listing_keys(session, plan.run)
        memberships.find_released_members(
            session,
            is_complete=options.snapshot or not plan.is_manifest,
            has_links=not plan.is_manifest and counts["versioned"] < counts["listed"],
        )
        memberships.check_removal_limit(session, plan.input, options.max_removed_share)
        return current

    def stage_rows(self, current: InputRecord, *, is_migration: bool) -> None:
        session, plan = self.session, self.plan
        queries = {
            "removals": "SELECT member AS uri FROM released WHERE NOT is_listing",
            "listings": listings.CHANGED_LISTING_ROWS
            + (listings.FORMAT_1_DETACHED_ROWS if is_migration else ""),
            "memberships": memberships.build_changed_memberships(
                current.ids[0], is_migration=is_migration
            ),
            "fetch_urls": changes.CHANGED_FETCH_URLS,
        }
        for table, query in queries.items():
            session.create_view(f"staged_{table}", query, cache=True)
        subqueries = {f"n_{table}": f"staged_{table}" for table in queries} | {
            "changed_listings": "keyed WHERE is_changed",
            "ended_listings": "released WHERE is_listing",
        }
        columns = (f"(SELECT count(*) FROM {rows}) AS {name}" for name, rows in subqueries.items())
        [counts] = session.fetch_rows(f"SELECT {', '.join(columns)}")
        plan.counts["removed"] = counts["n_removals"]
        for table, key in _PARTITION_KEYS.items():
            plan.staged[table] = part_count = ceil(counts.pop(f"n_{table}") / _PART_ROWS)
            uris = [
                session.output.get_uri(plan.get_staged_path(table, i)) for i in range(part_count)
            ]
            query = f"SELECT *, {plan.run} AS run_id FROM staged_{table}"
            session.write_parts(query, key, uris, SCHEMAS[table])
        plan.counts |= counts

    def plan_shards(self, cluster: Cluster, model: str, night: int) -> None:
        session, plan = self.session, self.plan
        query = changes.select_changed_images(session, self.settings, model, night)
        session.create_view("planned", query, cache=True)
        [counts] = session.fetch_rows(
            "SELECT count(*) AS n, bool_or(startswith(uri, 'http')) AS has_urls FROM planned"
        )
        count = counts["n"]
        plan.counts |= {"planned": count, "unchanged": plan.counts["listed"] - count}
        if count:
            shard_size = self.settings.extract.shard_size or shards.choose_shard_size(
                count, cluster.count_task_slots(), has_urls=counts["has_urls"]
            )
            plan.bucket_shards = shards.write_shard_lists(
                session, plan, "planned", count, shard_size
            )
            plan.shards = sum(plan.bucket_shards)
