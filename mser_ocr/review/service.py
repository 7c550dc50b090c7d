"""The review state of one output, kept current as nightly jobs and other servers add to it."""

import logging
from datetime import datetime
from threading import Event, Lock
from typing import NamedTuple

from mser_ocr.review.database import HitDatabase
from mser_ocr.review.notice_log import NoticeLog
from mser_ocr.review.verdicts import VerdictLog
from mser_ocr.scope import get_policy_date
from mser_ocr.settings import Settings
from mser_ocr.storage.stores import Stores
from mser_ocr.tables.audit_sources import get_latest_audit
from mser_ocr.tables.input_options import restore_input_options
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry

log = logging.getLogger(__name__)
_POLL_INTERVAL_SECONDS = 60


class Snapshot(NamedTuple):
    database: HitDatabase
    audited_at: datetime | None
    unaudited_image_count: int
    image_stores: Stores


class ReviewService:
    def __init__(self, output: Output, settings: Settings) -> None:
        self.output, self.settings = output, settings
        self.verdicts, self.notices = VerdictLog(output), NoticeLog(output)
        self._load_lock = Lock()
        self._loaded_version: object = None
        self.snapshot: Snapshot
        self.refresh_runs()

    def refresh_runs(self) -> Snapshot:
        """Load the hits again if a run has finished since, then `refresh_logs`."""
        with self._load_lock:
            audit = get_latest_audit(self.output)
            extract_run = RunRegistry(self.output, "extract").get_latest_finished_run()
            # The date is part of the version because rules come into force and lapse.
            version = (audit, extract_run, get_policy_date())
            if version != self._loaded_version:
                # An unmounted volume must raise an error, not look like an output with no audit.
                Output.open(self.output.root, self.output.stores)
                database = HitDatabase(self.output, self.verdicts, self.notices)
                summary = RunRegistry(self.output, "audit").read_summary(audit.run)
                self.snapshot = Snapshot(
                    database,
                    datetime.fromisoformat(summary["finished_at"]) if summary else None,
                    database.query_count(f"FROM images WHERE run_id > {audit.extract_run}"),
                    Stores.from_settings(restore_input_options(self.output, self.settings)),
                )
                self._loaded_version = version
        return self.refresh_logs()

    def refresh_logs(self) -> Snapshot:
        """The loaded hits with every verdict and notice so far. It never waits for a load."""
        snapshot = self.snapshot
        self.verdicts.read_new_entries()
        self.notices.read_new_entries()
        snapshot.database.apply_log_changes()
        return snapshot

    def poll_runs(self, stop: Event) -> None:
        """Load each night's results when they arrive, so that no request has to wait for it."""
        while not stop.wait(_POLL_INTERVAL_SECONDS):
            try:
                self.refresh_runs()
            except Exception as error:  # a request that meets the same error reports it
                log.warning("Cannot refresh the queue: %s", error)
