"""Makes the audit's tables and the history archives readable after a file has been lost."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from mser_ocr.pipeline.audit.plan import get_rescan_path
from mser_ocr.pipeline.repair import (
    find_missing_files,
    repair_compactions,
    replace_with_empty_files,
)
from mser_ocr.tables.audit_sources import AUDIT_COMPACTIONS, SNAPSHOT_TABLES, get_latest_audit
from mser_ocr.tables.history import ARCHIVED_TABLES, ARCHIVES, list_archives
from mser_ocr.tables.inventory import Inventory
from mser_ocr.tables.output import Output


def repair_audit(output: Output, *, needs_rescan: bool) -> Iterator[str]:
    """Yields a line for each action. `needs_rescan` means that audited readings were rewritten."""
    yield from _repair_archives(output)
    audit = get_latest_audit(output)
    if not audit.run:
        return
    actions = list(repair_compactions(output, AUDIT_COMPACTIONS))
    base, inventory = AUDIT_COMPACTIONS.find_latest(output, audit.run), Inventory(output)
    for table in (*AUDIT_COMPACTIONS.queries, "hit_states", *SNAPSHOT_TABLES):
        after = audit.run - 1 if table in SNAPSHOT_TABLES else base.run if base else 0
        for run in inventory.list_runs(table, after, audit.run):
            missing = find_missing_files(partial(inventory.list_run_files, table, run))
            actions += replace_with_empty_files(output, table, missing)
    if actions or needs_rescan:
        output.create_json(get_rescan_path(audit.run), {})
        yield from actions
        yield f"Run `mser-ocr audit {output.root}`: it scans all text and restores the hits."


def _repair_archives(output: Output) -> Iterator[str]:
    """Archives that the runs' own files can replace are deleted, and written again by `compact`."""
    after = 0
    for archive in list_archives(output):
        missing = {
            t: find_missing_files(partial(archive.list_files, output, t)) for t in ARCHIVED_TABLES
        }
        if any(missing.values()) and _has_intact_runs(output, after):
            for run in reversed([r for r in output.list_runs(ARCHIVES.directory) if r > after]):
                output.store.delete(output.get_uri(ARCHIVES.get_marker_path(run)))
                output.delete_directory(f"{ARCHIVES.directory}/run={run}")
            yield f"Deleted the archives after run {after}. No rows are lost."
            return
        for table, uris in missing.items():
            yield from replace_with_empty_files(output, table, uris)
        after = archive.run
    # `history` also reads the runs that a format 1 compaction has replaced in the other views.
    inventory = Inventory(output)
    for table, run in product(ARCHIVED_TABLES.values(), inventory.list_runs("images", after)):
        uris = find_missing_files(partial(inventory.list_run_files, table, run))
        yield from replace_with_empty_files(output, table, uris)


def _has_intact_runs(output: Output, after: int) -> bool:
    list_files = Inventory(output).list_files
    sources = ARCHIVED_TABLES.values()
    return not any(find_missing_files(partial(list_files, table, after)) for table in sources)
